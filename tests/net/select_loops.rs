//! A `select!` loop whose other branch never waits still sees a source that is due.

use std::pin::pin;

use futures::FutureExt;
use phaseloop::prelude::AsyncReadExt;
use phaseloop::time::{Instant, consume, interval_at, sleep, sleep_until, timeout_at};
use phaseloop::{Builder, set_timeout};

use crate::log::{ms, paused};
use crate::pairs::*;

/// How many passes of 1 ms a loop makes, without ever yielding, until `is_ready` says yes.
fn passes_until(mut is_ready: impl FnMut(u32) -> bool) -> Option<u32> {
    (0..1000).find(|pass| {
        consume(ms(1));
        is_ready(*pass)
    })
}

#[track_caller]
fn assert_seen_soon_after_100(is_ready: impl FnMut(u32) -> bool) {
    let passes = passes_until(is_ready);
    assert!(passes.is_some_and(|passes| (99..200).contains(&passes)), "{passes:?}");
}

#[test]
fn a_deadline_is_seen_whether_its_timer_is_kept_or_made_anew() {
    paused().block_on(async {
        let mut kept = pin!(sleep(ms(100)));
        assert_seen_soon_after_100(|_| (&mut kept).now_or_never().is_some());

        let end = Instant::now() + ms(100);
        assert_seen_soon_after_100(|_| sleep_until(end).now_or_never().is_some());

        let mut ticks = interval_at(Instant::now() + ms(100), ms(100));
        assert_seen_soon_after_100(|_| ticks.tick().now_or_never().is_some());

        let end = Instant::now() + ms(100);
        assert_seen_soon_after_100(|_| timeout_at(end, sleep(ms(9999))).now_or_never().is_some());

        let end = Instant::now() + ms(100);
        assert_seen_soon_after_100(|_| {
            let (mut idle, mut last) = (pin!(sleep(ms(50))), pin!(sleep_until(end)));
            set_timeout(ms(9999), || ());
            futures::future::select(&mut idle, &mut last).now_or_never().is_some()
        });
    });
}

#[test]
fn a_deadline_is_seen_on_the_real_clock() {
    phaseloop::block_on(async {
        let mut kept = pin!(sleep(ms(5)));
        assert!(passes_until(|_| (&mut kept).now_or_never().is_some()).is_some());
    });
}

#[test]
fn a_socket_or_a_wakeup_is_seen() {
    paused().block_on(async {
        let listener = listener().await;
        let mut client = None;
        assert_seen_soon_after_100(|pass| {
            if pass == 100 {
                client = std::net::TcpStream::connect(listener.local_addr().unwrap()).ok();
            }
            listener.accept().now_or_never().is_some()
        });

        let (client, mut server) = tcp_pair().await;
        assert_seen_soon_after_100(|pass| {
            _ = (pass == 100).then(|| client.try_write(b"x"));
            server.read(&mut [0]).now_or_never().is_some()
        });

        let (sender, mut wakeups) = phaseloop::wakeup();
        assert_seen_soon_after_100(|pass| {
            _ = (pass == 100).then(|| sender.send());
            wakeups.recv().now_or_never().is_some()
        });
    });
}

#[test]
#[cfg(all(unix, feature = "signal"))]
fn a_signal_is_seen() {
    use phaseloop::signal::unix::{SignalKind, signal};

    paused().block_on(async {
        let mut resizes = signal(SignalKind::window_change()).unwrap();
        let (me, resize) = (rustix::process::getpid(), rustix::process::Signal::WINCH);
        assert!(resizes.recv().now_or_never().is_none());
        rustix::process::kill_process(me, resize).unwrap();
        // Any thread may take the signal, so there is no telling at which pass.
        while resizes.recv().now_or_never().is_none() {}
    });
}

#[test]
fn many_timers_that_are_each_polled_a_few_times_keep_their_turn() {
    paused().block_on(async {
        let mut sleeps = Vec::from_iter((0..1000).map(|_| Box::pin(sleep(ms(1)))));
        consume(ms(2));
        for _ in 0..50 {
            assert!(sleeps.iter_mut().all(|sleep| sleep.now_or_never().is_none()));
        }
    });
}

#[test]
fn without_fairness_nothing_completes_in_place() {
    Builder::new().start_paused(true).fairness(false).build().unwrap().block_on(async {
        let mut kept = pin!(sleep(ms(1)));
        assert_eq!(passes_until(|_| (&mut kept).now_or_never().is_some()), None);
    });
}
