//! The order holds through other people's combinators, and their channels work unchanged.

use std::future::pending;
use std::thread;

use futures::future::{join_all, select};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, SinkExt, StreamExt};
use phaseloop::time::{consume, sleep, timeout};
use phaseloop::{block_on, close, next_tick, spawn, spawn_immediate, yield_now};

use crate::log::{assert_logs, log, logs, ms};
use crate::order::{SOURCES, Source};
use crate::support::{HOUR, io, log_phase};

#[test]
fn every_source_keeps_its_phase_inside_every_wrapper() {
    let wrappers: [fn(Source) -> Source; 7] = [
        |source| async { futures::join!(source, async {}).0 }.boxed_local(),
        |source| select(pending::<()>(), source).map(drop).boxed_local(),
        |source| {
            async {
                tokio::select! { () = source => {}, () = sleep(HOUR) => {} }
            }
            .boxed_local()
        },
        |source| FuturesUnordered::from_iter([source]).count().map(drop).boxed_local(),
        |source| timeout(HOUR, source).map(Result::unwrap).boxed_local(),
        |source| source.shared().boxed_local(),
        |source| {
            timeout(HOUR, FuturesUnordered::from_iter([source.shared()]).count())
                .map(drop)
                .boxed_local()
        },
    ];
    for (phase, source) in SOURCES {
        for wrap in wrappers {
            assert_logs(&format!("{phase} tick micro"), async {
                wrap(source()).await;
                log_phase();
                // Only a callback, not a microtask, has its tick run first.
                spawn(logs("micro"));
                next_tick(logs("tick"));
            });
        }
    }
}

async fn step(label: &'static str, wait: impl Future) {
    wait.await;
    log(label);
    next_tick(logs("tick"));
}

fn steps() -> [Source; 6] {
    [
        step("late", sleep(ms(2))).boxed_local(),
        step("first", sleep(ms(1))).boxed_local(),
        step("second", sleep(ms(1))).boxed_local(),
        step("close", close(()).map(|()| consume(ms(2)))).boxed_local(),
        step("check", yield_now()).boxed_local(),
        step("poll", io()).boxed_local(),
    ]
}

#[test]
fn each_branch_of_one_task_is_a_callback_of_its_own() {
    const ORDER: &str = "poll tick check tick close tick first tick second tick late tick";
    assert_logs(ORDER, async { drop(join_all(steps()).await) });
    assert_logs(ORDER, async { FuturesUnordered::from_iter(steps()).collect().await });
    assert_logs(ORDER, async {
        let [a, b, c, d, e, f] = steps();
        tokio::join!(a, b, c, d, e, f);
    });
}

#[test]
fn select_takes_the_source_that_is_first_in_the_order() {
    assert_logs("early poll", async {
        let (late, early) = (sleep(ms(2)), sleep(ms(1)));
        consume(ms(5));
        tokio::select! {
            biased;
            () = late => log("late"),
            () = early => log("early"),
        }
        tokio::select! {
            biased;
            () = close(()) => log("close"),
            () = yield_now() => log("check"),
            () = io() => log("poll"),
        }
    });
}

#[test]
fn a_source_runs_its_task_through_a_wrapper_that_has_already_passed_on_a_wake() {
    assert_logs("tick micro", async {
        let (sender, receiver) = futures::channel::oneshot::channel();
        let tick = phaseloop::yield_to(phaseloop::Tier::NextTick).then(|()| logs("tick"));
        let both =
            FuturesUnordered::from_iter([receiver.map(drop).boxed_local(), tick.boxed_local()]);
        spawn(logs("micro"));
        phaseloop::spawn_eager(both.count());
        sender.send(()).unwrap();
    });
}

const MESSAGES: u32 = 5_000;

/// Tests a bounded channel between tasks, to another thread and from another thread.
macro_rules! channel_test {
    ($name:ident, $channel:expr, |$receiver:ident| $receive:expr) => {
        #[test]
        #[allow(unused_mut)]
        fn $name() {
            let ends = || {
                let (mut sender, mut $receiver) = $channel;
                let send = async move {
                    for message in 0..MESSAGES {
                        sender.send(message).await.unwrap();
                    }
                };
                let receive = async move {
                    for message in 0..MESSAGES {
                        assert_eq!($receive, Some(message));
                    }
                    assert_eq!($receive, None);
                };
                (send.boxed(), receive.boxed())
            };
            let (send, receive) = ends();
            block_on(async {
                spawn_immediate(send);
                receive.await;
            });
            let ((send, receive), (send_back, receive_back)) = (ends(), ends());
            for (here, there) in [(receive, send), (send_back, receive_back)] {
                let thread = thread::spawn(|| block_on(there));
                block_on(here);
                thread.join().unwrap();
            }
        }
    };
}

channel_test!(tokio_channel, tokio::sync::mpsc::channel(2), |receiver| { receiver.recv().await });
channel_test!(futures_channel, futures::channel::mpsc::channel(2), |receiver| receiver
    .next()
    .await);
channel_test!(async_channel, async_channel::bounded(2), |receiver| { receiver.recv().await.ok() });
