//! A host that has only `poll(2)`, `fd()` and `timeout()`.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use phaseloop::io::Async;
use phaseloop::time::{sleep, timeout};
use phaseloop::{Builder, EventLoop, Wait, keep_alive, set_timeout, spawn, spawn_immediate, unref};
use rustix::event::{PollFd, PollFlags, poll};

use crate::ms;

const FOR_EVER: Duration = Duration::from_secs(30);

fn hosted() -> EventLoop {
    let event_loop = Builder::new().build().unwrap();
    event_loop.fd().unwrap();
    event_loop
}

fn is_readable_within(event_loop: &EventLoop, timeout: Duration) -> bool {
    let mut fds = [PollFd::from_borrowed_fd(event_loop.fd().unwrap(), PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut fds, Some(&timeout.try_into().unwrap()))).unwrap() == 1
}

/// Drives the loop to its end, and returns how many turns that took.
fn drive(event_loop: &EventLoop) -> usize {
    let mut turns = 0;
    while event_loop.is_alive() {
        let timeout = event_loop.timeout();
        let is_readable = is_readable_within(event_loop, timeout.unwrap_or(FOR_EVER));
        assert!(is_readable || timeout.is_some(), "the host would sleep for ever");
        event_loop.turn(Wait::No);
        turns += 1;
    }
    turns
}

fn later(action: impl FnOnce() + Send + 'static) {
    std::thread::spawn(|| {
        std::thread::sleep(ms(20));
        action();
    });
}

#[test]
fn a_timer_or_a_timeout_takes_one_turn() {
    let (event_loop, began) = (hosted(), Instant::now());
    let task = event_loop.enter(|| {
        spawn(async {
            sleep(ms(10)).await;
            timeout(ms(10), std::future::pending::<()>()).await.unwrap_err();
            sleep(ms(10)).await;
        })
    });
    assert!(drive(&event_loop) <= 3);
    assert!(task.is_finished() && began.elapsed() >= ms(30));
}

#[test]
fn a_socket_takes_one_turn_for_each_message() {
    let event_loop = hosted();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    event_loop.enter(|| {
        spawn(async {
            theirs.set_nonblocking(true).unwrap();
            let socket = Async::new(theirs).unwrap();
            while socket.read_with(|mut socket| socket.read(&mut [0])).await.unwrap() == 1 {
                socket.get_ref().write_all(b"!").unwrap();
            }
        })
    });
    for _ in 0..5 {
        assert_eq!((event_loop.timeout(), is_readable_within(&event_loop, ms(5))), (None, false));
        ours.write_all(b"?").unwrap();
        assert!(is_readable_within(&event_loop, FOR_EVER) && event_loop.turn(Wait::No));
        ours.read_exact(&mut [0]).unwrap();
    }
    drop(ours);
    assert_eq!(drive(&event_loop), 1);
}

#[test]
fn other_threads_wake_the_host() {
    let event_loop = hosted();
    let (sender, receiver) = oneshot::channel();
    let task = event_loop.enter(|| {
        spawn(async {
            let held = keep_alive();
            receiver.await.unwrap();
            phaseloop::spawn_blocking(|| std::thread::sleep(ms(20))).await.unwrap();
            let handle = phaseloop::Handle::current();
            later(move || drop(handle.spawn(async { later(|| drop(held)) })));
        })
    });
    later(|| sender.send(()).unwrap());
    // A ring may come just after the turn that it was for.
    assert!(drive(&event_loop) <= 2 * 4);
    assert!(task.is_finished());
}

#[test]
fn work_added_after_the_timeout_was_read_makes_the_descriptor_readable() {
    type Addition<'a> = Box<dyn FnOnce() + 'a>;

    let event_loop = hosted();
    let (sender, receiver) = oneshot::channel::<()>();
    let (_held, aborted, unrefed, mut sleep) = event_loop.enter(|| {
        spawn(receiver);
        let unrefed = set_timeout(FOR_EVER, || ());
        unrefed.set_ref(false);
        (keep_alive(), spawn(std::future::pending::<()>()), unrefed, Box::pin(sleep(FOR_EVER)))
    });
    let enter = |add: fn()| -> Addition<'_> {
        let event_loop = &event_loop;
        Box::new(move || event_loop.enter(add))
    };
    let additions: [Addition<'_>; 8] = [
        enter(|| drop(spawn_immediate(async {}))),
        enter(|| drop(spawn(phaseloop::close(())))),
        enter(|| drop(set_timeout(ms(1), || ()))),
        Box::new(|| drop(sender)),
        Box::new(|| aborted.abort()),
        Box::new(|| drop(event_loop.handle().spawn(async {}))),
        Box::new(|| sleep.as_mut().reset(phaseloop::time::Instant::now())),
        Box::new(|| {
            // Its poll phase takes the first ring away.
            event_loop.enter(|| set_timeout(FOR_EVER / 2, || ()));
            event_loop.block_on(phaseloop::yield_now());
        }),
    ];
    for (number, add) in additions.into_iter().enumerate() {
        assert!(event_loop.timeout() > Some(FOR_EVER / 2), "before addition {number}");
        assert!(!is_readable_within(&event_loop, ms(2)), "before addition {number}");
        add();
        assert!(is_readable_within(&event_loop, ms(0)), "after addition {number}");
        std::thread::sleep(ms(2));
        event_loop.turn(Wait::No);
    }
    unrefed.cancel();
}

#[test]
fn work_that_can_wait_for_the_timeout_wakes_nobody() {
    let event_loop = hosted();
    event_loop.enter(|| set_timeout(FOR_EVER, || ()));
    assert!(event_loop.timeout().is_some());
    event_loop.enter(|| set_timeout(FOR_EVER * 2, || ()));
    event_loop.enter(|| spawn(async {}));
    assert!(!is_readable_within(&event_loop, ms(5)));
}

#[test]
fn a_loop_that_nothing_holds_does_not_make_its_host_spin() {
    let event_loop = hosted();
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let socket = std::rc::Rc::new(event_loop.enter(|| Async::new(theirs)).unwrap());
    let shared = socket.clone();
    let task = event_loop.enter(|| spawn(unref(async move { shared.readable().await })));
    ours.write_all(b"never read").unwrap();
    let mut turns = 0;
    while event_loop.timeout().is_some() || is_readable_within(&event_loop, ms(5)) {
        event_loop.turn(Wait::No);
        turns += 1;
        assert!(turns <= 3);
    }
    assert!(task.is_finished());
}

#[test]
fn asking_for_the_descriptor_late_loses_no_wake() {
    let event_loop = Builder::new().build().unwrap();
    let held = event_loop.enter(keep_alive);
    assert_eq!(event_loop.timeout(), None);
    std::thread::spawn(|| drop(held)).join().unwrap();
    assert!(is_readable_within(&event_loop, ms(0)));
    assert!(!event_loop.turn(Wait::No));
}
