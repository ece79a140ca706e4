//! The watchers under a schedule exploration, which holds jobs and messages back.

use phaseloop::prelude::*;
use phaseloop::{fs, spawn};

#[phaseloop::test(explore = 40)]
async fn writes_keep_their_order_in_every_schedule() {
    let path = tempfile::NamedTempFile::new().unwrap();
    let mut file = fs::File::create(&path).await.unwrap();
    file.write_all(b"a").await.unwrap();
    file.flush().await.unwrap();
    file.write_all(b"b").await.unwrap();
    drop(file);
    assert_eq!(fs::read(&path).await.unwrap(), b"ab");
}

#[phaseloop::test(explore = 10)]
async fn events_arrive_in_every_schedule() {
    let folder = tempfile::tempdir().unwrap();
    let (sender, mut wakeups) = phaseloop::wakeup();
    let mut watch = fs::watch(&folder).unwrap();
    let touch = phaseloop::process::Command::new("touch").arg(folder.path().join("a")).status();
    spawn(async move { touch.await.map(|_| sender.send()) });
    assert_eq!(wakeups.recv().await, Some(()));
    assert_eq!(watch.recv().await.unwrap().kind, fs::ChangeKind::Created);
}

#[cfg(feature = "testing")]
#[test]
fn requests_for_cached_files_arrive_in_either_order() {
    let (file, firsts) = (tempfile::NamedTempFile::new().unwrap(), std::sync::Mutex::new(vec![]));
    phaseloop::testing::Runner::new().explore(100).run(|| async {
        let (read, metadata) = (fs::read(&file), fs::metadata(&file));
        let (read, metadata) = (std::pin::pin!(read), std::pin::pin!(metadata));
        let first = futures::future::select(read, metadata).await;
        firsts.lock().unwrap().push(matches!(first, futures::future::Either::Left(_)));
    });
    let firsts = firsts.into_inner().unwrap();
    assert!(firsts.contains(&true) && firsts.contains(&false));
}
