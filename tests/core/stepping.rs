//! Driving the loop by hand.

use std::time::Duration;

use phaseloop::time::{Instant, consume};
use phaseloop::{
    Builder, Wait, keep_alive, next_tick, set_timeout, spawn, spawn_immediate, yield_now,
};

use crate::log::{log, logged, logs, ms, paused};
use crate::support::{HOUR, Probe};

#[test]
fn enter_is_a_callback_with_a_checkpoint() {
    let event_loop = paused();
    let output = event_loop.enter(|| {
        spawn_immediate(logs("immediate"));
        spawn(logs("micro"));
        next_tick(logs("tick"));
        7
    });
    assert_eq!((output, logged().as_str()), (7, "tick micro"));
    assert!(!event_loop.turn(Wait::No));
    assert_eq!(logged(), "immediate");
}

#[test]
fn a_turn_is_one_turn() {
    let event_loop = paused();
    event_loop.enter(|| {
        spawn(async {
            for label in 1..=3 {
                yield_now().await;
                log(label);
            }
        })
    });
    for (label, alive) in [("1", true), ("2", true), ("3", false), ("", false)] {
        assert_eq!((event_loop.turn(Wait::Yes), logged().as_str()), (alive, label));
    }
}

#[test]
fn a_turn_sleeps_only_if_asked_to() {
    let event_loop = paused();
    event_loop.enter(|| set_timeout(HOUR, || log("timer")));
    assert!(event_loop.turn(Wait::No));
    assert_eq!(logged(), "");
    assert!(!event_loop.turn(Wait::Yes));
    assert_eq!(logged(), "timer");
}

#[test]
fn one_waiting_turn_reaches_a_real_timer() {
    let event_loop = Builder::new().build().unwrap();
    for _ in 0..20 {
        event_loop.enter(|| set_timeout(ms(1), || log("timer")));
        assert!(!event_loop.turn(Wait::Yes));
        assert_eq!(logged(), "timer");
    }
}

#[test]
fn a_loop_that_is_not_alive_does_not_sleep() {
    let event_loop = Builder::new().build().unwrap();
    event_loop.enter(|| set_timeout(HOUR, || ()).set_ref(false));
    assert!(!event_loop.turn(Wait::Yes));
}

#[test]
fn timeout_is_how_long_the_loop_may_sleep() {
    let event_loop = Builder::new().build().unwrap();
    let _alive = event_loop.enter(keep_alive);
    assert_eq!(event_loop.timeout(), None);
    let timer = event_loop.enter(|| set_timeout(HOUR, || ()));
    assert!((HOUR / 2..=HOUR).contains(&event_loop.timeout().unwrap()));
    event_loop.enter(|| spawn_immediate(async {}));
    assert_eq!(event_loop.timeout(), Some(Duration::ZERO));
    event_loop.turn(Wait::No);
    timer.cancel();
    assert_eq!(event_loop.timeout(), None);
}

#[test]
fn an_overdue_timer_makes_the_timeout_zero() {
    let event_loop = paused();
    event_loop.enter(|| {
        set_timeout(ms(1), || ());
        consume(ms(2));
    });
    assert_eq!(event_loop.timeout(), Some(Duration::ZERO));
}

#[test]
fn a_wake_between_turns_is_not_lost() {
    let (event_loop, probe) = (paused(), Probe::default());
    let _alive = event_loop.enter(|| (keep_alive(), spawn(probe.pending())));
    probe.waker().wake();
    assert_eq!(probe.polls_and_drops(), (1, 0));
    assert_eq!(event_loop.timeout(), Some(Duration::ZERO));
    event_loop.turn(Wait::Yes);
    assert_eq!(probe.polls_and_drops(), (2, 0));
}

#[test]
fn two_loops_on_one_thread_keep_their_own_tasks_and_clocks() {
    let (first, second, probe) = (paused(), paused(), Probe::default());
    let start = first.enter(|| {
        spawn(probe.pending());
        Instant::now()
    });
    second.run(async {
        probe.waker().wake();
        phaseloop::time::sleep(HOUR).await;
    });
    assert_eq!(probe.polls_and_drops(), (1, 0));
    first.block_on(yield_now());
    assert_eq!(probe.polls_and_drops(), (2, 0));
    assert_eq!(first.enter(Instant::now), start);
}

#[cfg(unix)]
fn is_readable(fd: std::os::fd::BorrowedFd<'_>) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&Timespec::default())).unwrap() == 1
}

#[test]
#[cfg(unix)]
fn the_fd_shows_sockets_and_foreign_wakes_and_is_quiet_otherwise() {
    use std::io::Write;

    let (event_loop, probe) = (Builder::new().build().unwrap(), Probe::default());
    let fd = event_loop.fd().unwrap();
    let (socket, mut peer) = event_loop.enter(crate::support::socket_pair);
    let _alive = event_loop.enter(|| {
        crate::support::log_after("readable", async move { socket.readable().await });
        spawn(probe.pending());
        keep_alive()
    });
    event_loop.turn(Wait::No);
    assert!(!is_readable(fd));

    peer.write_all(b"x").unwrap();
    assert!(is_readable(fd));
    event_loop.turn(Wait::No);
    assert_eq!((logged().as_str(), is_readable(fd)), ("readable", false));

    for polls in 2..5 {
        let waker = probe.waker();
        std::thread::spawn(|| waker.wake()).join().unwrap();
        assert!(is_readable(fd));
        event_loop.turn(Wait::No);
        assert_eq!((probe.polls_and_drops(), is_readable(fd)), ((polls, 0), false));
    }
}

#[test]
fn a_timer_cancelled_between_turns_is_dropped_and_its_destructor_may_spawn() {
    let event_loop = paused();
    let guard = crate::support::on_drop(|| drop(spawn(logs("spawned"))));
    event_loop.enter(|| set_timeout(HOUR, move || drop(guard))).cancel();
    assert!(!event_loop.turn(Wait::Yes));
    assert_eq!(logged(), "spawned");
}
