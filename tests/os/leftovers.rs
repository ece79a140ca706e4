//! Descriptors and threads, counted through `/proc`.

use std::process::Stdio;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use phaseloop::prelude::*;
use phaseloop::{Builder, fs, process::Command, spawn, spawn_blocking};

use crate::support::*;

fn count(what: &str) -> usize {
    std::fs::read_dir(format!("/proc/self/{what}")).unwrap().count()
}

#[test]
fn descriptors_and_threads_return_to_where_they_began() {
    let mut command = child_running(|| {
        let folder = tempfile::tempdir().unwrap();
        let before = (count("fd"), count("task"));
        phaseloop::block_on(async {
            let mut watch = fs::watch(&folder)?;
            let mut polled = fs::watch_polling(&folder, Duration::from_millis(1))?;
            fs::File::create(folder.path().join("a")).await?.write_all(b"x").await?;
            watch.recv().await.and(polled.recv().await)?;
            fs::read_dir(&folder).await?.next_entry().await?;
            Command::new("true").output().await?;
            phaseloop::io::stderr().write_all(b"x").await?;
            assert!(fs::watch(folder.path().join("missing")).is_err());
            assert!(phaseloop::signal::unix::signal(libc::SIGKILL.into()).is_err());

            // These are still waiting when the loop is dropped.
            let (master, terminal) = open_pty();
            let mut tty = phaseloop::tty::Tty::new(terminal)?;
            spawn(async move { (tty.read(&mut [0]).await, master) });
            spawn(async move { while watch.recv().await.is_ok() {} });
            spawn(phaseloop::signal::ctrl_c());
            spawn(Command::new("sleep").arg("100").kill_on_drop(true).output());
            spawn(async { phaseloop::io::stdin().read(&mut [0]).await });
            phaseloop::yield_now().await;
            assert!(count("fd") > before.0 && count("task") > before.1);
            std::io::Result::Ok(())
        })
        .unwrap();
        assert_eq!(count("fd"), before.0);
        eventually(|| count("task") == before.1);
    });
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    finish(child);
}

#[test]
fn waiting_takes_no_thread_and_listeners_share_descriptors() {
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        let before = (count("fd"), count("task"));
        phaseloop::block_on(async {
            for _ in 0..500 {
                let mut watch = fs::watch(&folder).unwrap();
                spawn(async move { watch.recv().await });
                spawn(phaseloop::signal::ctrl_c());
            }
            phaseloop::yield_now().await;
            assert!(count("fd") < before.0 + 10);
            assert_eq!(count("task"), before.1);
        });
    });
}

#[test]
fn the_pool_grows_on_demand_up_to_its_limit() {
    isolated(|| {
        let before = count("task");
        Builder::new().pool_threads(6).build().unwrap().block_on(async {
            assert_eq!(count("task"), before);
            // These end only if six run at once.
            let all_six = Arc::new(Barrier::new(6));
            let jobs =
                (0..60).map(|_| all_six.clone()).map(|all| spawn_blocking(move || all.wait()));
            futures::future::try_join_all(Vec::from_iter(jobs)).await.unwrap();
            assert_eq!(count("task"), before + 6);
        });
        eventually(|| count("task") == before);

        run(async {
            for _ in 0..2000 {
                spawn_blocking(|| ()).await?;
            }
            assert!(count("task") < before + 32, "one job at a time reuses threads");
            Ok(())
        });
    });
}

#[test]
fn running_out_of_descriptors_is_an_error_or_no_matter() {
    isolated(|| {
        let folder = tempfile::tempdir().unwrap();
        run(async {
            let mut child = Command::new("sleep").arg("0.05").spawn()?;
            let limit = libc::rlimit { rlim_cur: 64, rlim_max: 64 };
            // SAFETY: the pointer is to a live value.
            assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
            let hoard =
                Vec::from_iter(std::iter::from_fn(|| std::fs::File::open("/dev/null").ok()));
            assert!(fs::watch(&folder).is_err() && fs::File::open(&folder).await.is_err());
            assert!(phaseloop::signal::ctrl_c().await.is_err());
            assert!(in_poll(child.wait()).await?.success());
            drop(hoard);
            fs::watch(&folder).map(drop)
        });
    });
}

#[test]
fn a_request_does_not_grow_with_the_dropped_files_before_it() {
    fn resident_bytes() -> usize {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        // SAFETY: it takes no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * page
    }
    isolated(|| {
        let (path, (event_loop, release)) =
            (tempfile::NamedTempFile::new().unwrap(), with_blocked_pool());
        event_loop.run(async {
            for _ in 0..800 {
                let file = std::fs::File::options().append(true).open(&path).unwrap();
                fs::File::from(file).write_all(b"x").await.unwrap();
            }
            let before = resident_bytes();
            let sizes =
                Vec::from_iter((0..4000).map(|_| spawn(fs::metadata(path.path().to_owned()))));
            phaseloop::yield_now().await;
            assert!(resident_bytes() < before + (20 << 20));
            drop(release);
            for size in sizes {
                assert_eq!(size.await.unwrap().unwrap().len(), 800);
            }
        });
    });
}
