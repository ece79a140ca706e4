//! Whose disk a file is on, what crashes and faults do to it, and its limits.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::{ErrorKind, Result, SeekFrom};

use phaseloop::fs::{self, File};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Faults, Host};
use phaseloop::time::{Instant, sleep};

use crate::support::*;

async fn on<T: 'static>(host: &Host, work: impl Future<Output = Result<T>> + 'static) -> Result<T> {
    host.spawn(work).await?
}

async fn sync(path: &str) -> Result<()> {
    File::open(path).await?.sync_all().await
}

async fn write_durably(path: &str, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).await?;
    sync(path).await?;
    sync(".").await
}

/// A file's text on a host, or `-` if it is missing.
async fn text_on(host: &Host, path: &'static str) -> String {
    match kind(on(host, fs::read_to_string(path)).await) {
        Err(ErrorKind::NotFound) => "-".to_owned(),
        text => text.unwrap(),
    }
}

fn power_cycle(host: &Host) {
    host.cut_power();
    host.restart();
}

/// The texts of `paths` after `work` and a power cut: in the default run, and in any run.
fn after_power_cut<F: Future<Output = Result<()>> + 'static>(
    work: impl Fn() -> F,
    paths: &[&'static str],
) -> (String, Vec<String>) {
    let seen = RefCell::new(Vec::new());
    simulation().explore(300).run(|| async {
        let (db, mut texts) = (idle_host("db"), Vec::new());
        on(&db, work()).await.unwrap();
        power_cycle(&db);
        for path in paths {
            texts.push(text_on(&db, path).await);
        }
        seen.borrow_mut().push(texts.join(" "));
    });
    let seen = seen.take();
    (seen[0].clone(), Vec::from_iter(BTreeSet::from_iter(seen)))
}

#[test]
fn each_host_has_a_disk_of_its_own_which_takes_no_time_and_is_not_real() {
    let real = tempfile::tempdir().unwrap();
    std::fs::write(real.path().join("real"), "").unwrap();
    simulate(|| async {
        let (db, began) = (idle_host("db"), Instant::now());
        assert!(fs::read_dir(".").await?.next_entry().await?.is_none());
        assert!(!fs::try_exists(real.path().join("real")).await?);
        fs::create_dir_all(real.path()).await?;
        fs::write(real.path().join("simulated"), "").await?;

        let mut theirs = on(&db, File::create("note")).await?;
        theirs.write_all(b"from the body").await?;
        assert_eq!(text_on(&db, "note").await, "from the body");
        assert_eq!(text_on(&sim::current(), "note").await, "-");
        assert_eq!(on(&db, fs::canonicalize("./../note")).await?.to_str(), Some("/note"));
        assert_eq!(began.elapsed(), ms(0));

        db.restart();
        assert!(theirs.write_all(b"x").await.unwrap_err().to_string().contains("gone down"));
        Ok(())
    });
    assert_eq!(std::fs::read_dir(real.path()).unwrap().count(), 1);
}

#[test]
fn times_come_from_the_wall_clock_of_the_disks_host() {
    simulate(|| async {
        let db = idle_host("db");
        db.step_clock(60_000);
        sleep(ms(1500)).await;
        on(&db, fs::write("note", "")).await?;
        for path in ["note", "."] {
            assert_eq!(
                on(&db, fs::metadata(path)).await?.modified()?,
                sim::system_time() + ms(60_000)
            );
        }
        Ok(())
    });
}

#[test]
fn a_kill_keeps_writes_but_leaves_them_unsynced() {
    simulate(|| async {
        let db = idle_host("db");
        on(&db, fs::write("note", "kept")).await?;
        db.restart();
        assert_eq!(text_on(&db, "note").await, "kept");
        db.kill();
        power_cycle(&db);
        assert_eq!(text_on(&db, "note").await, "-");
        Ok(())
    });
}

#[test]
fn a_dead_host_writes_nothing_more_and_gets_no_further() {
    struct Goodbye(File);
    impl Drop for Goodbye {
        fn drop(&mut self) {
            assert!(futures::FutureExt::now_or_never(self.0.write_all(b"goodbye")).is_none());
            assert!(futures::FutureExt::now_or_never(fs::write("other", "goodbye")).is_none());
        }
    }
    simulate(|| async {
        let db = idle_host("db");
        let task = db.spawn(async {
            let mut goodbye = Goodbye(File::create("note").await.unwrap());
            goodbye.0.write_all(b"alive").await.unwrap();
            sim::current().restart();
            let _ = goodbye.0.write_all(b"dead").await;
            unreachable!()
        });
        assert!(task.await.unwrap_err().is_cancelled());
        sleep(ms(1)).await;
        assert_eq!([text_on(&db, "note").await, text_on(&db, "other").await], ["alive", "-"]);
        Ok(())
    });
}

#[test]
fn syncing_a_file_does_not_sync_its_name_nor_a_folder_its_files() {
    let after_syncing = |paths: &'static [&str]| {
        let work = move || async move {
            fs::write("note", "text").await?;
            for path in paths {
                sync(path).await?;
            }
            Ok(())
        };
        let (usual, all) = after_power_cut(work, &["note"]);
        format!("{usual:?} of {all:?}")
    };
    assert_eq!(after_syncing(&[]), r#""-" of ["", "-", "text"]"#);
    assert_eq!(after_syncing(&["note"]), r#""-" of ["-", "text"]"#);
    assert_eq!(after_syncing(&["."]), r#""" of ["", "text"]"#);
    assert_eq!(after_syncing(&["note", "."]), r#""text" of ["text"]"#);
}

#[test]
fn a_rename_is_atomic_but_may_get_ahead_of_the_data() {
    let replace = |syncs: bool| async move {
        write_durably("state", "old").await?;
        fs::write("draft", "new").await?;
        if syncs {
            sync("draft").await?;
        }
        fs::rename("draft", "state").await
    };
    assert_eq!(after_power_cut(|| replace(false), &["state"]).1, ["", "new", "old"]);
    assert_eq!(
        after_power_cut(|| replace(true), &["state", "draft"]).1,
        ["new -", "old -", "old new"]
    );
}

#[test]
fn a_synced_file_is_never_lost_by_moving_it() {
    let rotate = || async {
        write_durably("log", "old").await?;
        fs::create_dir("archive").await?;
        fs::rename("log", "archive/log").await?;
        fs::write("log", "").await
    };
    assert_eq!(after_power_cut(rotate, &["log", "archive/log"]).1, [" old", "- old", "old -"]);
    let remove = || async {
        write_durably("log", "old").await?;
        fs::remove_file("log").await
    };
    let (usual, all) = after_power_cut(remove, &["log"]);
    assert!(usual == "old" && all == ["-", "old"]);
}

#[test]
fn any_subset_of_writes_survives() {
    let overwrite = || async {
        write_durably("note", "...").await?;
        let mut file = File::options().write(true).open("note").await?;
        for letter in [b"a", b"b", b"c"] {
            file.write_all(letter).await?;
        }
        Ok(())
    };
    assert_eq!(after_power_cut(overwrite, &["note"]).1.len(), 8);
}

#[test]
fn a_write_tears_only_at_the_bounds_of_sectors() {
    let append = || async {
        write_durably("log", [b'a'; 500]).await?;
        File::options().append(true).open("log").await?.write_all(&[b'b'; 600]).await
    };
    let texts = after_power_cut(append, &["log"]).1;
    assert!(texts.iter().all(|text| text.starts_with(&"a".repeat(500))));
    let shapes = BTreeSet::from_iter(texts.iter().map(|it| (it.len(), it.find('b'))));
    let whole_or_head = [(500, None), (512, Some(500)), (1024, Some(500)), (1100, Some(500))];
    let tail = [(1100, Some(512)), (1100, Some(1024))];
    assert_eq!(Vec::from_iter(shapes), [&whole_or_head[..], &tail].concat());
}

#[cfg(unix)]
#[test]
fn a_file_opened_for_synchronous_writes_needs_no_sync() {
    let write = || async {
        write_durably("log", "").await?;
        let mut log = File::options().write(true).custom_flags(libc::O_DSYNC).open("log").await?;
        log.write_all(b"text").await
    };
    assert_eq!(after_power_cut(write, &["log"]).1, ["text"]);
}

/// The departures that make `body` fail, which must replay.
#[track_caller]
fn departures<F: Future<Output = ()>>(mut body: impl FnMut() -> F) -> Vec<String> {
    assert!(simulation().check(&mut body).passed(), "the default run has no fault");
    let outcome = simulation().explore(2000).check(&mut body);
    let Some(replay) = outcome.replay() else { panic!("{outcome}") };
    let replayed = simulation().replay(replay).check(&mut body);
    assert_eq!(replayed.departures(), outcome.departures());
    outcome.departures().to_vec()
}

/// Replaces a file under chaos, with the syncs of these paths, and checks what a restart finds.
async fn replace_under_chaos(faults: Faults, before_rename: &'static str, after: &'static str) {
    let db = idle_host("db");
    on(&db, write_durably("state", "old")).await.unwrap();
    on(&db, write_durably("other", "")).await.unwrap();
    let chaos = sim::chaos(std::slice::from_ref(&db), faults);
    let replaced = on(&db, async move {
        fs::write("draft", "new").await?;
        sync(before_rename).await?;
        fs::rename("draft", "state").await?;
        sync(after).await
    })
    .await;
    sleep(ms(1)).await;
    drop(chaos);
    let state = text_on(&db, "state").await;
    assert!(state == "new" || state == "old" && replaced.is_err(), "{state:?}");
}

#[test]
fn a_power_cut_is_told_with_what_was_unsynced_and_what_survived() {
    let [cut] = &*departures(|| replace_under_chaos(Faults::POWER, "draft", "other")) else {
        panic!("it takes one departure")
    };
    assert!(cut.starts_with("db lost power at "), "{cut}");
    assert!(
        cut.contains(", before its rename of /draft to /state and creation of /draft were synced")
    );

    let told = departures(|| async {
        let db = idle_host("db");
        on(&db, fs::write("my note", "text")).await.unwrap();
        power_cycle(&db);
        assert_ne!(text_on(&db, "my note").await, "");
    });
    let words = "when db lost power at 0ns, its unsynced creation of \"/my note\" survived, but \
                 not its write of 4 byte(s) to \"/my note\"";
    assert_eq!(told, [words]);
}

#[test]
fn a_careful_replacement_outlasts_every_fault() {
    simulation().explore(500).run(|| replace_under_chaos(Faults::ALL, "draft", "."));
}

#[test]
fn a_kill_can_land_inside_one_call_of_write() {
    let told = departures(|| async {
        let db = idle_host("db");
        on(&db, write_durably("state", "old")).await.unwrap();
        let chaos = sim::chaos(std::slice::from_ref(&db), Faults::KILL);
        let _ = on(&db, fs::write("state", "new")).await;
        drop(chaos);
        assert_ne!(text_on(&db, "state").await, "");
    });
    let words = "db was killed at 0ns, just before its write of 3 byte(s) to /state, and";
    assert!(told.len() == 1 && told[0].starts_with(words), "{told:?}");
}

#[test]
fn a_failed_write_or_sync_is_told_at_once_and_fails_every_later_flush_and_sync() {
    let seen = RefCell::new(BTreeSet::new());
    simulation().explore(500).run(|| async {
        let (mut file, spared) = (File::create("log").await.unwrap(), idle_host("spared"));
        let chaos = sim::chaos(&[sim::current()], Faults::DISK);
        on(&spared, write_durably("log", "ab")).await.unwrap();
        let other = File::open("log").await.unwrap();
        let verdict = match file.write_all(b"ab").await {
            Ok(()) => file.sync_all().await.map_or("sync failed", |()| "synced"),
            Err(_) => "write failed",
        };
        drop(chaos);
        let text = fs::read_to_string("log").await.unwrap();
        assert_eq!(file.flush().await.is_ok(), verdict == "synced");
        assert_eq!(file.sync_data().await.is_ok(), verdict == "synced");
        assert_eq!(other.sync_all().await.is_err(), verdict == "sync failed" && text.is_empty());
        seen.borrow_mut().insert(format!("{verdict}: {text}"));
    });
    let all =
        ["sync failed: ", "sync failed: ab", "synced: ab", "write failed: ", "write failed: a"];
    assert_eq!(Vec::from_iter(seen.take()), all);
}

#[test]
fn retrying_a_failed_sync_on_a_new_handle_is_found_to_lose_data() {
    let told = departures(|| async {
        fs::write("log", "text").await.unwrap();
        let _chaos = sim::chaos(&[sim::current()], Faults::DISK);
        while sync("log").await.is_err() {}
        assert_eq!(fs::read("log").await.unwrap(), b"text");
    });
    let words =
        "on test, the sync of /log failed at 0ns, and the file's unsynced writes were dropped";
    assert_eq!(told, [words]);
}

#[test]
fn only_a_lost_write_that_the_program_could_have_heard_of_fails_the_test() {
    async fn lose_a_write() -> Result<File> {
        fs::write("note", "").await?;
        let mut read_only = File::open("note").await?;
        read_only.write_all(b"x").await.map(|()| read_only)
    }
    let outcome = simulation().check(|| async { drop(lose_a_write().await) });
    assert!(!outcome.passed() && outcome.to_string().contains("a write to a file"), "{outcome}");

    simulation().explore(300).run(|| async {
        let db = idle_host("db");
        let _chaos = sim::chaos(&[db.clone(), sim::current()], Faults::KILL);
        let _ = on(&db, async { lose_a_write().await?.flush().await }).await;
        let _chaos = sim::chaos(&[sim::current()], Faults::DISK);
        futures::FutureExt::now_or_never(fs::write("abandoned", "text"));
        sleep(ms(100)).await;
        futures::FutureExt::now_or_never(fs::write("left at the end", "text"));
    });
}

#[test]
fn a_crash_can_come_between_the_start_of_a_sync_and_its_work() {
    simulate(|| async {
        let db = idle_host("db");
        on(&db, write_durably("note", "old")).await?;
        let file = on(&db, File::create("note")).await?;
        let _ = (db.spawn(async move {
            futures::join!(file.sync_all(), async { power_cycle(&sim::current()) }).0
        }))
        .await;
        assert_eq!(text_on(&db, "note").await, "old");
        Ok(())
    });
}

#[test]
fn a_paused_host_gets_no_further_than_its_next_write() {
    simulate(|| async {
        let (db, pause) = (idle_host("db"), Log::default());
        let kept = pause.clone();
        let task = db.spawn(async move {
            let mut file = File::create("note").await?;
            kept.borrow_mut().push(sim::current().pause());
            file.write_all(b"once").await
        });
        sleep(ms(100)).await;
        assert!(!task.is_finished());
        pause.take();
        task.await??;
        assert_eq!(text_on(&db, "note").await, "once");
        Ok(())
    });
}

#[test]
fn a_full_disk_is_an_error_until_something_is_removed() {
    simulate(|| async {
        let mut file = File::create("large").await?;
        fs::write("small", vec![1; 1 << 20]).await?;
        // One byte at the end of a page takes up the page.
        let error = loop {
            let step = async {
                file.seek(SeekFrom::Current(4095)).await?;
                file.write_all(b"x").await
            };
            if let Err(error) = step.await {
                break error;
            }
        };
        assert_eq!(error.kind(), ErrorKind::StorageFull);
        assert_eq!(file.metadata().await?.len() >> 20, 254);
        assert_eq!(kind(fs::copy("small", "copy").await), Err(ErrorKind::StorageFull));
        fs::remove_file("large").await?;
        assert_eq!(kind(fs::copy("small", "copy").await), Err(ErrorKind::StorageFull));
        drop(file);
        fs::copy("small", "copy").await?;

        let holes = File::create("holes").await?;
        assert_eq!(kind(holes.set_len(1 << 50).await), Err(ErrorKind::FileTooLarge));
        holes.set_len(1 << 40).await?;
        assert_eq!(fs::copy("holes", "copy").await?, 1 << 40);
        assert_eq!(kind(fs::read("copy").await), Err(ErrorKind::OutOfMemory));
        Ok(())
    });
}

#[test]
fn the_owners_permissions_are_enforced() {
    simulate(|| async {
        fs::create_dir("folder").await?;
        fs::write("folder/note", "").await?;
        for path in ["folder/note", "folder"] {
            let mut permissions = fs::metadata(path).await?.permissions();
            permissions.set_readonly(true);
            fs::set_permissions(path, permissions).await?;
        }
        assert_eq!(kind(fs::write("folder/note", "x").await), Err(ErrorKind::PermissionDenied));
        assert_eq!(kind(fs::remove_file("folder/note").await), Err(ErrorKind::PermissionDenied));
        fs::read("folder/note").await.map(drop)
    });
}

#[test]
fn what_would_reach_a_real_file_is_refused() {
    let real = tempfile::NamedTempFile::new().unwrap();
    simulate(|| async {
        let mut adopted = File::from_std(real.reopen()?);
        let file = File::create("note").await?.try_into_std().expect_err("it has no descriptor");
        assert!(format!("{file:?}").contains("File"));
        for error in [
            adopted.write_all(b"x").await.unwrap_err(),
            adopted.set_len(9).await.unwrap_err(),
            fs::watch(real.path()).unwrap_err(),
            fs::watch_polling(real.path(), ms(1)).unwrap_err(),
            phaseloop::spawn(file.into_std()).await.unwrap_err().into(),
        ] {
            assert!(error.to_string().contains("simulation"), "{error}");
        }
        Ok(())
    });
    assert_eq!(real.as_file().metadata().unwrap().len(), 0);
}
