//! Tiers can starve the loop; plain wakes cannot.

use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;

use phaseloop::time::{Instant, consume, sleep};
use phaseloop::{
    Builder, Phase, Tier, Wait, current_phase, next_tick, spawn, spawn_immediate, yield_now,
    yield_to,
};

use crate::log::{assert_logs, log, logged, logs, ms, paused};
use crate::support::{Probe, log_after, log_phase, self_wake, socket_pair};

const ALLOWANCE: usize = 1024;

/// Wakes itself until that takes it to another phase; returns how many wakes did not.
async fn spin_out() -> usize {
    let phase = current_phase();
    for granted in 0..100_000 {
        self_wake().await;
        if current_phase() != phase {
            return granted;
        }
    }
    panic!("plain wakes starve the loop");
}

#[test]
fn a_checkpoint_allows_a_first_wake_and_1024_repeats() {
    assert_logs("1025 Check", async {
        log(spin_out().await);
        log_phase();
    });
}

#[test]
fn the_allowance_is_shared_by_all_tasks() {
    paused().run(async {
        let tasks = [(); 4].map(|()| spawn(spin_out()));
        let granted: usize =
            futures::future::join_all(tasks).await.into_iter().map(Result::unwrap).sum();
        assert_eq!(granted, 4 + ALLOWANCE);
    });
}

#[test]
fn each_checkpoint_has_a_new_allowance() {
    assert_logs("1025 1025 1025", async {
        for _ in 0..3 {
            sleep(ms(1)).await;
            log(spin_out().await);
        }
    });
}

#[test]
fn first_wakes_are_free_even_when_the_allowance_is_spent() {
    paused().run(async {
        let probes: Vec<_> = (0..3 * ALLOWANCE).map(|_| Probe::default()).collect();
        for probe in &probes {
            spawn(probe.pending());
        }
        sleep(ms(1)).await;
        for _ in 0..=ALLOWANCE {
            self_wake().await;
        }
        probes.iter().for_each(|probe| probe.waker().wake());
        yield_to(Tier::Microtask).await;
        assert_eq!(current_phase(), Some(Phase::Timers));
        assert!(probes.iter().all(|probe| probe.polls_and_drops() == (2, 0)));
    });
}

#[test]
fn tiers_can_starve_the_loop() {
    fn chain(left: usize, tick: bool) {
        let next = async move { if left == 0 { log_phase() } else { chain(left - 1, tick) } };
        drop(if tick { next_tick(next) } else { spawn(next) });
    }
    assert_logs("None None None immediate", async {
        spawn_immediate(logs("immediate"));
        chain(10 * ALLOWANCE, true);
        chain(10 * ALLOWANCE, false);
        for tier in [Tier::NextTick, Tier::Microtask] {
            for _ in 0..10 * ALLOWANCE {
                yield_to(tier).await;
            }
        }
        log_phase();
    });
}

#[test]
fn deferred_wakes_hold_the_loop_and_resume_as_one_callback() {
    assert_logs("a b tick tick", async {
        for label in ["a", "b"] {
            spawn(async move {
                spin_out().await;
                log(label);
                next_tick(logs("tick"));
            });
        }
    });
}

#[test]
fn steady_spinning_gets_a_smaller_allowance() {
    let event_loop = paused();
    let probe = Probe::default();
    event_loop.enter(|| {
        spawn(probe.wrap(async {
            loop {
                self_wake().await
            }
        }))
    });
    for _ in 0..5 {
        let before = probe.polls_and_drops().0;
        assert_eq!(event_loop.timeout(), Some(ms(0)));
        assert!(event_loop.turn(Wait::Yes));
        assert!((1..ALLOWANCE / 4).contains(&(probe.polls_and_drops().0 - before)));
    }
}

#[test]
fn spinning_does_not_let_a_timer_overtake_io_after_a_slow_callback() {
    for _ in 0..20 {
        phaseloop::block_on(async {
            let (socket, mut peer) = socket_pair();
            log_after("io", async move { socket.readable().await });
            // The loop has then just looked for I/O.
            for _ in 0..3 {
                sleep(ms(0)).await;
            }
            spawn(async {
                loop {
                    self_wake().await
                }
            });
            peer.write_all(b"x").unwrap();
            let timer = sleep(ms(1) / 10);
            std::thread::sleep(ms(1));
            timer.await;
            assert_eq!(logged(), "io");
        });
    }
}

#[test]
fn two_tasks_in_ping_pong_let_a_timer_fire() {
    paused().block_on(async {
        let ((ping, pinged), (pong, ponged)) =
            (async_channel::bounded(1), async_channel::bounded(1));
        ping.try_send(()).unwrap();
        for (from, to) in [(pinged, pong), (ponged, ping)] {
            spawn(async move {
                while from.recv().await.is_ok() && to.send(()).await.is_ok() {
                    consume(ms(1) / 1000);
                }
            });
        }
        let start = Instant::now();
        sleep(ms(10)).await;
        assert!(start.elapsed() < ms(11));
    });
}

#[test]
fn a_loop_of_spawn_and_join_lets_an_immediate_run() {
    paused().run(async {
        let done = Rc::new(Cell::new(false));
        let flag = done.clone();
        spawn_immediate(async move { flag.set(true) });
        for _ in 0..2 * ALLOWANCE {
            spawn(async {}).await.unwrap();
        }
        assert!(done.get());
    });
}

#[test]
fn a_deferred_task_still_runs_at_its_source() {
    assert_logs("Timers", async {
        let timer = sleep(ms(0));
        tokio::select! {
            biased;
            () = timer => log_phase(),
            _ = spin_out() => log("spun"),
        }
    });
}

#[test]
fn a_deferred_task_can_be_aborted() {
    paused().run(async {
        let probe = Probe::default();
        let task = spawn(probe.wrap(spin_out()));
        sleep(ms(0)).await;
        task.abort();
        yield_now().await;
        assert_eq!(probe.polls_and_drops(), (2 + ALLOWANCE, 1));
    });
}

#[test]
fn without_fairness_plain_wakes_starve_the_loop() {
    Builder::new().fairness(false).build().unwrap().run(async {
        spawn_immediate(logs("immediate"));
        for _ in 0..10 * ALLOWANCE {
            self_wake().await;
        }
        log_phase();
    });
    assert_eq!(logged(), "None immediate");
}

#[test]
fn io_that_is_always_ready_yields_after_a_budget_unless_fairness_is_off() {
    for (fairness, expected) in [(true, "immediate done"), (false, "done immediate")] {
        Builder::new().fairness(fairness).build().unwrap().run(async {
            let (socket, _peer) = crate::support::socket_pair();
            spawn_immediate(logs("immediate"));
            for _ in 0..10_000 {
                socket.read_with(|_| Ok(())).await.unwrap();
            }
            log("done");
        });
        assert_eq!(logged(), expected);
    }
}

#[test]
fn a_task_that_catches_up_on_missed_ticks_lets_the_loop_turn() {
    paused().block_on(async {
        let mut ticks = phaseloop::time::interval(ms(1));
        let immediate = spawn(async {
            sleep(ms(5)).await;
            yield_now().await;
        });
        // Each tick takes longer than the period, so it never catches up.
        for _ in 0..100 {
            ticks.tick().await;
            consume(ms(2));
        }
        assert!(immediate.is_finished());
    });
}
