use std::cell::Cell;
use std::fs as disk;
use std::io::{self, ErrorKind, Write};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use futures::FutureExt;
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
    let cycle = folder.path().join("cycle");
    point(&cycle, "cycle");
    for start in BOTH {
        assert!(start(&cycle).is_err());
        assert!(start(Path::new("")).is_err() && start(Path::new("a\0b")).is_err());
    }
    check_is_no_real_work(fs::watch_polling(&folder, Duration::MAX).unwrap().recv());
}

/// Points a link elsewhere in one step, as a deployment does.
fn point(link: &Path, at: impl AsRef<Path>) {
    let draft = link.with_extension("draft");
    std::os::unix::fs::symlink(at, &draft).unwrap();
    disk::rename(draft, link).unwrap();
}

/// A folder in which `one/etc/app` and `two/etc/app` are files.
fn two_releases() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for release in ["one", "two"] {
        disk::create_dir_all(folder.path().join(release).join("etc")).unwrap();
        disk::write(folder.path().join(release).join("etc/app"), release).unwrap();
    }
    folder
}

/// Checks that the watch has nothing to report, by giving it something that must come next.
async fn expect_nothing(watch: &mut Watch, file: &Path) {
    let draft = file.with_extension("draft");
    disk::write(&draft, "").unwrap();
    phaseloop::time::sleep(Duration::from_millis(10)).await;
    assert!(watch.recv().now_or_never().is_none());
    disk::rename(draft, file).unwrap();
    assert_eq!(watch.recv().await.unwrap().kind, Created);
}

#[test]
fn follows_every_link_and_folder_on_the_path() {
    for start in BOTH {
        let folder = two_releases();
        let at = |name: &str| folder.path().join(name);
        // The path passes through an absolute link, a chain, and a `..` that follows a link.
        point(&at("current"), "one");
        point(&at("alias"), "./current/etc");
        point(&at("config"), at("alias/../etc/app"));
        let path = at("config");
        let move_to = |from, to| disk::rename(at(from), at(to)).unwrap();
        let steps: [(&dyn Fn(), ChangeKind); 12] = [
            (&|| point(&at("current"), "two"), Created),
            (&|| point(&at("alias"), "one/etc"), Created),
            (&|| move_to("one", "old"), Removed),
            (&|| move_to("two", "one"), Created),
            (&|| point(&at("alias"), "later/etc"), Removed),
            (&|| move_to("old", "later"), Created),
            (&|| point(&at("alias"), "alias"), Removed),
            (&|| point(&at("alias"), "later/etc"), Created),
            (&|| move_to("later/etc", "later/aside"), Removed),
            (&|| point(&at("later/etc"), "aside"), Created),
            (&|| point(&at("config"), "later/etc/app/file"), Removed),
            (&|| point(&at("config"), "one/etc/app"), Created),
        ];
        run(async {
            let mut watch = start(&path)?;
            for (step, kind) in steps {
                step();
                expect(&mut watch, kind, &path).await;
                if kind == Created {
                    disk::File::options().append(true).open(&path)?.write_all(b"more")?;
                    expect(&mut watch, Modified, &path).await;
                }
            }
            Ok(())
        });
    }
}

#[test]
fn follows_a_folder_that_is_made_again_while_the_old_one_is_held_open() {
    for start in BOTH {
        let folder = two_releases();
        let (parent, path) = (folder.path().join("one/etc"), folder.path().join("one/etc/app"));
        run(async {
            let (_held, mut watch) = (disk::File::open(&parent)?, start(&path)?);
            disk::remove_file(&path)?;
            expect(&mut watch, Removed, &path).await;
            disk::remove_dir(&parent)?;
            disk::create_dir(&parent)?;
            disk::write(&path, "")?;
            expect(&mut watch, Created, &path).await;
            Ok(())
        });
    }
}

#[test]
fn ignores_neighbours_and_what_the_path_used_to_lead_to() {
    for start in BOTH {
        let folder = two_releases();
        let at = |name: &str| folder.path().join(name);
        point(&at("current"), "one");
        let path = at("current/etc/app");
        run(async {
            let (_wider, mut watch) = ([fs::watch(&folder)?, fs::watch(at("two"))?], start(&path)?);
            point(&at("current"), "two");
            expect(&mut watch, Created, &path).await;
            for other in ["one/etc/app", "two/etc/other", "two/app", "app"] {
                disk::write(at(other), "changed")?;
            }
            disk::remove_dir_all(at("one"))?;
            point(&at("current"), "./two");
            expect_nothing(&mut watch, &path).await;
            Ok(())
        });
    }
}

#[test]
fn a_removed_file_no_longer_concerns_its_folder() {
    for start in BOTH {
        let folder = tempfile::tempdir().unwrap();
        let (log, next) = (folder.path().join("log"), folder.path().join("next"));
        run(async {
            let (mut file, mut watch) = (disk::File::create(&log)?, start(folder.path())?);
            disk::remove_file(&log)?;
            expect(&mut watch, Removed, &log).await;
            file.write_all(b"late")?;
            disk::create_dir(&next)?;
            assert_eq!(watch.recv().await?.path, next);
            Ok(())
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_overflows_only_the_watches_whose_changes_were_lost() {
    isolated(|| {
        let queue = disk::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        let folder = two_releases();
        let at = |name: &str| folder.path().join(name);
        let mut noise = ["a", "b"].map(|name| disk::File::create(at(name)).unwrap());
        let [_flooded, mut quiet, mut touched] =
            ["", "one/etc/app", "two/etc"].map(|name| fs::watch(at(name)).unwrap());
        std::thread::sleep(Duration::from_millis(20));
        for count in 0..=queue.trim().parse().unwrap() {
            noise[count % 2_usize].write_all(b"x").unwrap();
        }
        disk::write(at("two/etc/app"), "lost").unwrap();
        run(async {
            assert_eq!(touched.recv().await?.kind, Overflow);
            expect_nothing(&mut quiet, &at("one/etc/app")).await;
            Ok(())
        });
    });
}

#[test]
fn a_change_wakes_only_the_watch_that_it_concerns() {
    let folder = tempfile::tempdir().unwrap();
    let at = |number: usize| folder.path().join(number.to_string());
    let polls = Rc::new(Cell::new(0));
    run(async {
        let mut tasks = Vec::from_iter((0..50).map(|number| {
            disk::write(at(number), "").unwrap();
            let (mut watch, polls) = (fs::watch(at(number)).unwrap(), polls.clone());
            phaseloop::spawn(std::future::poll_fn(move |cx| {
                polls.set(polls.get() + 1);
                watch.poll_recv(cx)
            }))
        }));
        phaseloop::yield_now().await;
        // The first to wait is also the first to leave, and the others must still hear.
        for (number, task) in tasks.iter_mut().enumerate() {
            polls.set(0);
            disk::remove_file(at(number))?;
            assert_eq!(task.await??.kind, Removed);
            phaseloop::yield_now().await;
            assert_eq!(polls.get(), 1);
        }
        Ok(())
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_change_that_came_in_time_beats_the_timeout() {
    // Alone, so that no other loop reads the event first.
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        let (mut watch, path) = (fs::watch(&folder).unwrap(), folder.path().join("new"));
        run(async {
            phaseloop::spawn(async {
                disk::create_dir(path).unwrap();
                std::thread::sleep(Duration::from_millis(20));
            });
            phaseloop::time::timeout(Duration::from_millis(10), watch.recv()).await?.map(drop)
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_process_has_watches_of_its_own_and_takes_nothing_from_its_parent() {
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        let new = folder.path().join("new");
        let [mut ours, mut inherited] = [(); 2].map(|()| fs::watch(&folder).unwrap());
        let mut dropped = Some(fs::watch(&folder).unwrap());
        crate::forks::in_fork(|| {
            dropped = None;
            run(async {
                let mut fresh = fs::watch(&folder)?;
                abandon(inherited.recv()).await;
                disk::create_dir(&new)?;
                expect(&mut fresh, Created, &new).await;
                expect(&mut inherited, Created, &new).await;
                Ok(())
            });
        });
        run(async {
            expect(&mut ours, Created, &new).await;
            disk::remove_dir(&new)?;
            expect(&mut ours, Removed, &new).await;
            Ok(())
        });
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_select_loop_that_is_always_busy_still_sees_a_change() {
    let folder = tempfile::tempdir().unwrap();
    run(async {
        let (mut other, mut watch) = (fs::watch(&folder)?, fs::watch(&folder)?);
        let mut waiting = std::pin::pin!(other.recv());
        assert!(futures::poll!(&mut waiting).is_pending());
        abandon(watch.recv()).await;
        disk::create_dir(folder.path().join("new"))?;
        assert!((0..100_000).any(|_| watch.recv().now_or_never().is_some()));
        Ok(())
    });
}
