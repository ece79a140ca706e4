//! A forked process with a new loop shares nothing with its parent's loops.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use phaseloop::fs::{self, File};
use phaseloop::io::{stderr, stdout};
use phaseloop::prelude::*;
use phaseloop::signal::unix::{SignalKind, signal};
use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};

use crate::support::*;

static IS_FORK: AtomicBool = AtomicBool::new(false);

/// LeakSanitizer asks this at exit. A fork has lost the threads that own much of its memory.
#[cfg(phaseloop_asan)]
#[unsafe(no_mangle)]
extern "C" fn __lsan_is_turned_off() -> std::ffi::c_int {
    IS_FORK.load(Relaxed).into()
}

/// Runs `body` in a copy of this process, which then exits through the C library's hooks.
fn fork(body: impl FnOnce()) -> impl FnOnce() -> WaitStatus {
    // SAFETY: the callers' other threads hold no lock of the C library's.
    let child = unsafe { libc::fork() };
    if child == 0 {
        IS_FORK.store(true, Relaxed);
        // SAFETY: it takes no pointers.
        unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body));
        std::process::exit(result.is_err().into());
    }
    move || waitpid(Pid::from_raw(child), WaitOptions::empty()).unwrap().unwrap().1
}

#[track_caller]
fn succeeds(wait: impl FnOnce() -> WaitStatus) {
    assert_eq!(wait().exit_status(), Some(0));
}

#[track_caller]
pub(crate) fn in_fork(body: impl FnOnce()) {
    succeeds(fork(body));
}

#[test]
fn a_child_writes_its_own_bytes_and_none_of_its_parents() {
    let said = isolated(|| {
        let [kept, dropped] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let (mut file, mut errors) = (File::from(kept.reopen().unwrap()), stderr());
        let (event_loop, release) = with_blocked_pool();
        event_loop.block_on(async {
            file.write_all(b"parent").await.unwrap();
            errors.write_all(b"parent").await.unwrap();
            File::from(dropped.reopen().unwrap()).write_all(b"parent").await.unwrap();
        });
        succeeds(fork(|| {
            run(async {
                assert_eq!(fs::read(&dropped).await?, b"");
                file.write_all(b"child ").await?;
                errors.write_all(b"inherited ").await?;
                stderr().write_all(b"new ").await
            });
            let stuck = with_blocked_pool();
            stuck.0.block_on(stderr().write_all(b"at exit ")).unwrap();
            std::mem::forget(stuck);
        }));
        drop((release, event_loop));
        assert_eq!(std::fs::read(&kept).unwrap(), b"child parent");
        assert_eq!(std::fs::read(&dropped).unwrap(), b"parent");
    });
    assert_eq!(said, "inherited new at exit parent");
}

#[test]
fn a_child_writes_though_its_parent_was_in_the_middle_of_a_write() {
    let said = isolated(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        redirect(writer, 1);
        let event_loop = phaseloop::Builder::new().build().unwrap();
        event_loop.block_on(stdout().write_all(&noise(1 << 20))).unwrap();
        reader.read_exact(&mut [0]).unwrap();
        succeeds(fork(|| {
            // SAFETY: both descriptors are open. `redirect` would wait for std's copied lock.
            assert_eq!(unsafe { libc::dup2(2, 1) }, 1);
            run(stdout().write_all(b"child"));
        }));
        reader.read_exact(&mut vec![0; (1 << 20) - 1]).unwrap();
    });
    assert_eq!(said, "child");
}

#[test]
fn each_process_hears_only_its_own_signals() {
    isolated(|| {
        let mut listener = signal(SignalKind::user_defined1()).unwrap();
        let (mut ours, mut theirs) = UnixStream::pair().unwrap();
        let event_loop = phaseloop::Builder::new().build().unwrap();
        let mut arrival = Box::pin(listener.recv());
        event_loop.block_on(async { assert!(futures::poll!(&mut arrival).is_pending()) });
        raise(libc::SIGUSR1);
        // The child's loop would read the byte that has to wake the parent's.
        let child = fork(|| {
            let mut own = signal(SignalKind::user_defined2()).unwrap();
            raise(libc::SIGUSR2);
            run(async { Ok(own.recv().await) });
            theirs.write_all(b"!").unwrap();
        });
        ours.read_exact(&mut [0]).unwrap();
        event_loop.block_on(phaseloop::time::timeout(PATIENCE / 2, arrival)).unwrap();
        succeeds(child);

        // An inherited listener hears what has come since the fork, and nothing from before.
        raise(libc::SIGUSR1);
        succeeds(fork(|| check_is_no_real_work(listener.recv())));
        succeeds(fork(|| {
            for _ in 0..2 {
                raise(libc::SIGUSR1);
                run(async { Ok(listener.recv().await) });
            }
        }));

        let status = fork(|| {
            let own = signal(SignalKind::user_defined1()).unwrap();
            drop(listener);
            raise(libc::SIGUSR1);
            theirs.write_all(b"!").unwrap();
            drop(own);
            raise(libc::SIGUSR1);
        })();
        assert_eq!(status.terminating_signal(), Some(libc::SIGUSR1));
        drop(theirs);
        ours.read_exact(&mut [0]).expect("the child lived while it had a listener");
    });
}

#[test]
fn a_child_leaves_its_parents_terminal_raw() {
    isolated(|| {
        let (_master, terminal) = open_pty();
        let mut tty = Some(phaseloop::tty::Tty::new(&terminal).unwrap());
        tty.as_mut().unwrap().set_raw(true).unwrap();
        succeeds(fork(|| tty = None));
        let modes = rustix::termios::tcgetattr(&terminal).unwrap().local_modes;
        assert!(!modes.contains(rustix::termios::LocalModes::ICANON));
    });
}

#[test]
fn a_child_that_drops_a_handle_leaves_its_parent_waiting_on_it() {
    isolated(|| {
        let (mut master, terminal) = open_pty();
        let mut tty = Some(phaseloop::tty::Tty::new(terminal).unwrap());
        let event_loop = phaseloop::Builder::new().build().unwrap();
        event_loop.block_on(async {
            abandon(tty.as_mut().unwrap().read(&mut [0])).await;
            phaseloop::yield_now().await;
        });
        succeeds(fork(|| tty = None));
        master.write_all(b"line\n").unwrap();
        let read = async { tty.unwrap().read(&mut [0; 9]).await.unwrap() };
        // The deadline must not get the chance to find the line by looking.
        assert_eq!(event_loop.block_on(read), 5);
    });
}

#[test]
fn a_child_makes_a_loop_though_another_thread_was_looking_one_up() {
    isolated(|| {
        let stale = run(std::future::poll_fn(|cx| std::task::Poll::Ready(Ok(cx.waker().clone()))));
        for waker in [stale.clone(), stale] {
            std::thread::spawn(move || {
                loop {
                    waker.wake_by_ref()
                }
            });
        }
        for _ in 0..30 {
            in_fork(|| phaseloop::block_on(async {}));
        }
    });
}
