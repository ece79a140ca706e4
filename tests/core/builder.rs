//! The `Builder` options that change the order.

use phaseloop::time::{Instant, consume, sleep, timeout};
use phaseloop::{
    Builder, Checkpoint, EventLoop, Wait, next_tick, spawn, spawn_eager, spawn_immediate, yield_now,
};

use crate::log::{log, log_time, logged, logs, ms};
use crate::support::{io, log_after};

fn logs_of_each_turn(event_loop: &EventLoop, start: impl FnOnce()) -> Vec<String> {
    event_loop.enter(start);
    let mut turns = Vec::new();
    while event_loop.is_alive() {
        event_loop.turn(Wait::Yes);
        turns.push(logged());
    }
    turns
}

#[test]
fn immediates_per_turn_leaves_the_rest_in_order() {
    for (limit, expected) in [(1, &["a", "b", "c", "nested"][..]), (2, &["a b", "c nested"])] {
        let event_loop = Builder::new().immediates_per_turn(limit).build().unwrap();
        let turns = logs_of_each_turn(&event_loop, || {
            spawn_immediate(async {
                log("a");
                spawn_immediate(logs("nested"));
            });
            spawn_immediate(logs("cancelled")).abort();
            log_after("b", yield_now());
            spawn_immediate(logs("c"));
        });
        assert_eq!(turns, expected);
    }
}

#[test]
fn io_callbacks_per_turn_leaves_the_rest_in_order() {
    let event_loop = Builder::new().io_callbacks_per_turn(2).build().unwrap();
    let turns = logs_of_each_turn(&event_loop, || (1..=5).for_each(|label| log_after(label, io())));
    assert_eq!(turns, ["1 2", "3 4", "5"]);
}

#[test]
fn a_busy_socket_cannot_starve_the_others_under_a_limit() {
    Builder::new().io_callbacks_per_turn(1).build().unwrap().block_on(async {
        let (busy, _peer) = crate::support::socket_pair();
        let hog = spawn_eager(async move {
            for _ in 0..100 {
                busy.writable().await.unwrap();
            }
        });
        io().await;
        assert!(!hog.is_finished());
    });
}

#[test]
fn a_limit_cannot_time_out_a_reply_that_has_arrived() {
    Builder::new().start_paused(true).io_callbacks_per_turn(1).build().unwrap().run(async {
        let replies = [(); 5].map(|()| spawn_eager(timeout(ms(1), io())));
        consume(ms(5));
        for reply in replies {
            assert!(reply.await.unwrap().is_ok());
        }
    });
}

#[test]
fn node10_has_a_checkpoint_after_each_duration() {
    let event_loop =
        Builder::new().start_paused(true).checkpoint(Checkpoint::AfterBatch).build().unwrap();
    event_loop.run(async {
        let start = Instant::now();
        for (label, delay) in [("a", 1), ("b", 1), ("c", 2)] {
            spawn(async move {
                sleep(ms(delay)).await;
                log(label);
                next_tick(logs("tick"));
            });
        }
        spawn(async move {
            consume(ms(5));
            log_time(start);
        });
    });
    assert_eq!(logged(), "@5 a b tick tick c tick");
}

#[test]
fn node10_finishes_the_checkpoint_in_which_main_ends() {
    let event_loop = Builder::new().checkpoint(Checkpoint::AfterBatch).build().unwrap();
    event_loop.block_on(async {
        spawn(async { drop(spawn_immediate(logs("immediate"))) });
        yield_now().await;
        next_tick(logs("tick"));
    });
    assert!(logged().ends_with("tick"));
}
