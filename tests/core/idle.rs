//! A loop with nothing to do costs nothing.
#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;
use std::thread;

use futures::StreamExt;
use futures::channel::oneshot;
use phaseloop::time::sleep;
use phaseloop::{Builder, block_on, hooks, spawn, spawn_blocking, unref, yield_now};

use crate::log::ms;
use crate::support::{HOUR, Probe, in_own_process, socket_pair};

/// The CPU time of this thread, in hundredths of a second.
fn cpu_time() -> u64 {
    let stat = fs::read_to_string("/proc/thread-self/stat").unwrap();
    let fields = stat.rsplit_once(") ").unwrap().1.split(' ');
    fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// Asserts that `wait`, which takes 300 ms, takes few turns and next to no CPU.
async fn assert_idle(wait: impl Future) {
    let (turns, before) = (Probe::default(), cpu_time());
    let counter = spawn(turns.wrap(hooks::prepare().count()));
    wait.await;
    counter.abort();
    assert!(turns.polls_and_drops().0 < 10, "{} turns", turns.polls_and_drops().0);
    assert!(cpu_time() - before < 5);
}

async fn foreign_wake() {
    let (sender, receiver) = oneshot::channel();
    thread::spawn(|| {
        thread::sleep(ms(300));
        sender.send(())
    });
    receiver.await.unwrap();
}

#[test]
fn waiting_for_a_timer() {
    block_on(assert_idle(sleep(ms(300))));
}

#[test]
fn waiting_for_a_thread_with_distant_and_unrefd_work() {
    block_on(async {
        spawn(sleep(HOUR));
        spawn(unref(async {
            loop {
                yield_now().await
            }
        }));
        assert_idle(foreign_wake()).await;
    });
}

#[test]
fn waiting_for_a_job_on_a_paused_clock() {
    let event_loop = Builder::new().start_paused(true).build().unwrap();
    event_loop.block_on(assert_idle(async { spawn_blocking(|| thread::sleep(ms(300))).await }));
}

#[test]
fn waiting_beside_sockets_that_are_ready_but_not_awaited() {
    block_on(async {
        let ((unread, mut peer), (hung_up, _), (silent, _silent_peer)) =
            (socket_pair(), socket_pair(), socket_pair());
        peer.write_all(b"x").unwrap();
        unread.readable().await.unwrap();
        hung_up.readable().await.unwrap();
        silent.writable().await.unwrap();
        spawn(async move { silent.readable().await });
        assert_idle(sleep(ms(300))).await;
        assert_idle(foreign_wake()).await;
    });
}

#[test]
fn a_loop_that_never_sleeps_opens_nothing() {
    in_own_process("idle::a_loop_that_never_sleeps_opens_nothing", || {
        let resources = || {
            ["fd", "task"].map(|kind| fs::read_dir(format!("/proc/self/{kind}")).unwrap().count())
        };
        let before = resources();
        block_on(async {
            spawn(sleep(HOUR));
            spawn(yield_now()).await.unwrap();
            assert_eq!(resources(), before);
        });
    });
}
