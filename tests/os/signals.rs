use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures::StreamExt;
use libc::{SIGINT, SIGUSR1, SIGUSR2};
use phaseloop::signal::ctrl_c;
use phaseloop::signal::unix::{Signal, SignalKind, signal};
use phaseloop::time::timeout;

use crate::support::*;

fn listen(number: i32) -> Signal {
    signal(SignalKind::from_raw(number)).unwrap()
}

fn install(number: i32, handler: libc::sighandler_t) -> libc::sighandler_t {
    // SAFETY: the handlers here only count.
    unsafe { libc::signal(number, handler) }
}

static CALLS: AtomicU32 = AtomicU32::new(0);

fn counting_handler() -> libc::sighandler_t {
    extern "C" fn count(_: i32) {
        CALLS.fetch_add(1, SeqCst);
    }
    count as extern "C" fn(i32) as libc::sighandler_t
}

async fn is_quiet(listener: &mut Signal) -> bool {
    timeout(Duration::from_millis(10), listener.recv()).await.is_err()
}

#[test]
fn lands_in_poll_whether_it_comes_before_or_during_the_wait() {
    isolated(|| {
        let mut listener = listen(SIGUSR1);
        raise(SIGUSR1);
        run(async {
            assert_eq!(in_poll(listener.recv()).await, Some(()));
            phaseloop::set_timeout(Duration::from_millis(5), || raise(SIGUSR1));
            assert_eq!(in_poll(listener.next()).await, Some(()));
            let interrupt = ctrl_c();
            raise(SIGINT);
            in_poll(interrupt).await
        });
    });
}

#[test]
fn a_listener_hears_only_its_own_kind_and_time() {
    isolated(|| {
        run(async {
            let (mut early, mut other) = (listen(SIGUSR1), listen(SIGUSR2));
            // Enough to fill the socket.
            (0..20_000).for_each(|_| raise(SIGUSR1));
            let mut late = listen(SIGUSR1);
            assert!(is_quiet(&mut late).await && is_quiet(&mut other).await);
            early.recv().await;
            assert!(is_quiet(&mut early).await);
            drop(early);
            raise(SIGUSR1);
            late.recv().await;
            Ok(())
        });
    });
}

#[test]
fn every_loop_on_every_thread_hears_each_signal() {
    isolated(|| {
        let (heard, all_heard) = std::sync::mpsc::channel();
        // This one is never polled, so nobody can be relying on it.
        let _asleep = listen(SIGUSR1);
        for (mut listener, heard) in [(); 4].map(|()| (listen(SIGUSR1), heard.clone())) {
            std::thread::spawn(move || {
                phaseloop::run(async { while heard.send(listener.recv().await).is_ok() {} });
            });
        }
        for _ in 0..300 {
            raise(SIGUSR1);
            assert_eq!(all_heard.iter().take(4).flatten().count(), 4);
        }
    });
}

#[test]
fn holds_the_loop_only_while_main_awaits_it() {
    isolated(|| {
        let listening = check_lets_go(async { Some(phaseloop::spawn_eager(ctrl_c())) });
        drop(listening);
        phaseloop::block_on(async {
            let mut signal = Box::pin(ctrl_c());
            assert!(futures::poll!(&mut signal).is_pending());
            assert_eq!(phaseloop::health::dump().holders(), 2);
        });
        check_is_no_real_work(ctrl_c());
        let mut listener = listen(SIGUSR1);
        check_lets_go(abandon(listener.recv()));
        raise(SIGUSR1);
        phaseloop::run(listener.recv());
    });
}

#[test]
fn ctrl_c_kills_again_once_the_last_listener_is_dropped() {
    let output = child_running(|| {
        let (first, second) = (ctrl_c(), ctrl_c());
        drop(first);
        raise(SIGINT);
        run(second);
        eprint!("survived");
        raise(SIGINT);
    })
    .output()
    .unwrap();
    assert_eq!((output.status.signal(), &*output.stderr), (Some(SIGINT), &b"survived"[..]));
}

#[test]
fn what_the_program_installed_comes_back() {
    isolated(|| {
        for before in [libc::SIG_IGN, counting_handler(), libc::SIG_DFL] {
            install(SIGUSR1, before);
            let mut listener = listen(SIGUSR1);
            raise(SIGUSR1);
            phaseloop::run(listener.recv());
            drop(listener);
            assert_eq!(install(SIGUSR1, libc::SIG_DFL), before);
        }
        assert_eq!(CALLS.load(SeqCst), 1, "a handler also runs while there is a listener");

        let listener = listen(SIGUSR2);
        install(SIGUSR2, counting_handler());
        drop(listener);
        assert_eq!(install(SIGUSR2, libc::SIG_DFL), counting_handler(), "a later handler stays");
    });
}

/// tokio and signal-hook both go through this registry, whose handler stays for good.
#[test]
fn signal_hook_hears_each_signal_once_whichever_came_first() {
    isolated(|| {
        for (number, ours_is_first) in [(SIGUSR1, true), (SIGUSR2, false)] {
            let mut listener = ours_is_first.then(|| listen(number));
            // SAFETY: the action only counts.
            unsafe { signal_hook_registry::register(number, || _ = CALLS.fetch_add(1, SeqCst)) }
                .unwrap();
            for round in 0..6 {
                raise(number);
                assert_eq!(CALLS.swap(0, SeqCst), 1, "signal {number}, round {round}");
                match listener.take() {
                    Some(mut listener) => run(async {
                        listener.recv().await;
                        assert!(is_quiet(&mut listener).await);
                        Ok(())
                    }),
                    None => listener = Some(listen(number)),
                }
            }
        }
    });
}

#[test]
fn listeners_come_and_go_under_a_storm() {
    isolated(|| {
        install(SIGUSR1, libc::SIG_IGN);
        std::thread::spawn(|| {
            loop {
                raise(SIGUSR1);
                std::thread::yield_now();
            }
        });
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..200).for_each(|_| _ = phaseloop::run(listen(SIGUSR1).recv())));
            }
        });
    });
}

#[test]
fn bad_input_is_an_error() {
    isolated(|| {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGSTOP};
        for number in [SIGKILL, SIGSTOP, SIGILL, SIGFPE, SIGSEGV, SIGBUS, 0, -1, 128, i32::MAX] {
            let error = signal(number.into()).unwrap_err();
            assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);
            assert!(error.to_string().contains(&format!("signal {number}:")), "{error}");
        }
    });
}

#[cfg(target_os = "linux")]
#[test]
fn many_signals_that_are_pending_together_do_not_overflow_the_alternate_stack() {
    isolated(|| {
        let numbers = libc::SIGRTMIN()..libc::SIGRTMIN() + 24;
        let listen = |number| signal(SignalKind::from_raw(number)).unwrap();
        let listeners = Vec::from_iter(numbers.clone().map(listen));
        // SAFETY: the pointers are to sets, and each signal has a handler.
        unsafe {
            let (mut all, mut before) = std::mem::zeroed();
            libc::sigfillset(&raw mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, &raw mut before);
            numbers.for_each(|number| _ = libc::raise(number));
            libc::pthread_sigmask(libc::SIG_SETMASK, &raw const before, std::ptr::null_mut());
        }
        phaseloop::run(async {
            for mut listener in listeners {
                assert_eq!(listener.recv().await, Some(()));
            }
        });
    });
}
