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
