use std::fs as disk;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use phaseloop::fs::{self, ChangeKind, ChangeKind::*, Watch};

use crate::support::*;

type Start = fn(&Path) -> io::Result<Watch>;

const BOTH: [Start; 2] =
    [|path| fs::watch(path), |path| fs::watch_polling(path, Duration::from_millis(2))];

/// Skips the modifications that may come with any change.
async fn expect(watch: &mut Watch, kind: ChangeKind, path: &Path) {
    loop {
        let change = in_poll(watch.recv()).await.unwrap();
        if change.kind == kind || change.kind != Modified {
            return assert_eq!((change.kind, &*change.path), (kind, path));
        }
    }
}

#[test]
fn sees_the_entries_of_a_folder() {
    for start in BOTH {
        let folder = tempfile::tempdir().unwrap();
        let (a, b) = (folder.path().join("a"), folder.path().join("b"));
        // Made outside a loop, and changed before it is awaited.
        let mut watch = start(folder.path()).unwrap();
        disk::write(&a, "").unwrap();
        run(async {
            expect(&mut watch, Created, &a).await;
            let later = a.clone();
            phaseloop::set_timeout(Duration::from_millis(10), || disk::write(later, "x").unwrap());
            expect(&mut watch, Modified, &a).await;
            disk::rename(&a, &b)?;
            expect(&mut watch, Removed, &a).await;
            expect(&mut watch, Created, &b).await;
            Ok(())
        });
    }
}

#[test]
fn follows_a_path_that_is_replaced_or_made_again() {
    for start in BOTH {
        let folder = tempfile::tempdir().unwrap();
        let (top, draft) = (folder.path().join("a"), folder.path().join("draft"));
        let path = top.join("b/file");
        let create = || disk::create_dir_all(top.join("b")).and_then(|()| disk::write(&path, ""));
        run(async {
            create()?;
            let mut watch = start(&path)?;
            for _ in 0..3 {
                disk::write(&draft, "new")?;
                disk::rename(&draft, &path)?;
                expect(&mut watch, Created, &path).await;
                disk::write(&path, "newer")?;
                expect(&mut watch, Modified, &path).await;
                disk::remove_dir_all(&top)?;
                expect(&mut watch, Removed, &path).await;
                create()?;
                expect(&mut watch, Created, &path).await;
            }
            Ok(())
        });
    }
}

#[test]
fn follows_a_link_and_its_target() {
    for start in BOTH {
        let (here, there) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (link, target) = (here.path().join("link"), there.path().join("target"));
        run(async {
            disk::write(&target, "")?;
            fs::symlink(&target, &link).await?;
            let mut watch = start(&link)?;
            disk::rename(&target, there.path().join("backup"))?;
            expect(&mut watch, Removed, &link).await;
            disk::write(&target, "")?;
            expect(&mut watch, Created, &link).await;
            disk::remove_file(&link)?;
            expect(&mut watch, Removed, &link).await;
            Ok(())
        });
    }
}

#[test]
fn many_watches_share_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (folder.path().join("old"), folder.path().join("new"));
    run(async {
        let _first = fs::watch(&folder)?;
        disk::write(&old, "")?;
        // More than a user may have inotify instances.
        let mut watches = Vec::from_iter((0..300).map(|_| fs::watch(&folder).unwrap()));
        watches.truncate(200);
        // This one asks less of the folder, which must not narrow the others.
        drop(fs::watch(&old)?);
        disk::write(&new, "")?;
        futures::future::join_all(watches.iter_mut().map(|watch| expect(watch, Created, &new)))
            .await;
        disk::write(&old, "x")?;
        expect(&mut watches[0], Modified, &old).await;
        Ok(())
    });
}

#[test]
fn loops_on_other_threads_each_see_a_change() {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("new");
    std::thread::scope(|scope| {
        for mut watch in [(); 4].map(|()| fs::watch(&folder).unwrap()) {
            scope.spawn(move || assert_eq!(run(watch.recv()).path, *path));
        }
        std::thread::sleep(Duration::from_millis(20));
        disk::write(path, "").unwrap();
    });
}

#[test]
fn a_flood_ends_in_an_overflow() {
    // Alone, since a flood may overflow every watch of the process.
    isolated(|| {
        for start in BOTH {
            let folder = tempfile::tempdir().unwrap();
            let mut watch = start(folder.path()).unwrap();
            let first = folder.path().join("first");
            disk::write(&first, "").unwrap();
            (0..5000)
                .for_each(|n| disk::hard_link(&first, folder.path().join(n.to_string())).unwrap());
            run(async {
                let mut count = 0;
                while watch.recv().await?.kind != Overflow {
                    count += 1;
                }
                assert_eq!(count, 4096);
                let late = folder.path().join("late");
                disk::write(&late, "")?;
                expect(&mut watch, Created, &late).await;
                Ok(())
            });
        }
    });
}

#[test]
fn holds_the_loop_only_while_awaited() {
    let folder = tempfile::tempdir().unwrap();
    let slow: Start = |path| fs::watch_polling(path, Duration::from_secs(1));
    for (start, name) in [(BOTH[0], "a"), (slow, "b")] {
        let never = || {
            let mut watch = start(folder.path()).unwrap();
            async move { watch.recv().await }
        };
        check_holds(never);
        check_is_no_real_work(never());

        let mut watch = start(folder.path()).unwrap();
        check_lets_go(abandon(watch.recv()));
        disk::write(folder.path().join(name), "").unwrap();
        assert_eq!(paused().block_on(watch.recv()).unwrap().kind, Created);
    }
}

#[test]
fn bad_input_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let missing = fs::watch(folder.path().join("missing")).unwrap_err();
    assert!(missing.kind() == ErrorKind::NotFound && missing.to_string().contains("missing"));
    assert_eq!(
        fs::watch_polling(&folder, Duration::ZERO).unwrap_err().kind(),
        ErrorKind::InvalidInput
    );
    for start in BOTH {
        assert!(start(Path::new("")).is_err() && start(Path::new("a\0b")).is_err());
    }
    check_is_no_real_work(fs::watch_polling(&folder, Duration::MAX).unwrap().recv());
}
