//! Misuse names its cause, at the caller's line.

use std::time::Duration;

use phaseloop::time::{self, Instant};
use phaseloop::{Builder, Wait, block_on, run};

use crate::log::{assert_logs, logs, ms, paused};
use crate::support::assert_misuse;

#[test]
fn starting_work_outside_a_loop() {
    let words = |name| [name, "loop", "block_on"];
    assert_misuse(&words("spawn"), || phaseloop::spawn(async {}));
    assert_misuse(&words("next_tick"), || phaseloop::next_tick(async {}));
    assert_misuse(&words("spawn_immediate"), || phaseloop::spawn_immediate(async {}));
    assert_misuse(&words("spawn_eager"), || phaseloop::spawn_eager(async {}));
    assert_misuse(&words("spawn_blocking"), || phaseloop::spawn_blocking(|| ()));
    assert_misuse(&words("set_timeout"), || phaseloop::set_timeout(ms(1), || ()));
    assert_misuse(&words("set_interval"), || phaseloop::set_interval(ms(1), || ()));
    assert_misuse(&words("keep_alive"), || drop(phaseloop::keep_alive()));
    assert_misuse(&words("pause"), || {
        time::pause();
    });
}

#[test]
fn spawning_between_two_runs() {
    let event_loop = paused();
    event_loop.run(async {});
    assert_misuse(&["spawn"], || phaseloop::spawn(async {}));
}

#[test]
fn running_a_loop_inside_a_loop() {
    let (event_loop, other) = (paused(), paused());
    event_loop.run(async {
        assert_misuse(&["block_on", "await"], || block_on(async {}));
        assert_misuse(&["run", "await"], || run(async {}));
        for inner in [&event_loop, &other] {
            assert_misuse(&["block_on"], || inner.block_on(async {}));
            assert_misuse(&["run"], || inner.run(async {}));
            assert_misuse(&["turn"], || inner.turn(Wait::No));
        }
    });
}

#[test]
fn the_outer_loop_survives_a_nested_block_on() {
    assert_logs("spawned", async {
        assert_misuse(&["block_on"], || block_on(async {}));
        phaseloop::spawn_immediate(logs("spawned"));
    });
}

#[test]
fn a_zero_period() {
    assert_misuse(&["period", "zero"], || time::interval(Duration::ZERO));
    assert_misuse(&["period", "zero"], || time::interval_at(Instant::now(), Duration::ZERO));
}

#[test]
fn a_zero_limit() {
    for (name, result) in [
        ("immediates_per_turn", Builder::new().immediates_per_turn(0).build()),
        ("io_callbacks_per_turn", Builder::new().io_callbacks_per_turn(0).build()),
        ("pool_threads", Builder::new().pool_threads(0).build()),
    ] {
        let error = result.unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::InvalidInput);
        assert!(error.to_string().contains(name), "{error}");
    }
}

#[test]
fn the_largest_limits_mean_no_limit() {
    let builder = Builder::new()
        .immediates_per_turn(usize::MAX)
        .io_callbacks_per_turn(usize::MAX)
        .pool_threads(usize::MAX)
        .build();
    builder.unwrap().run(async {
        futures::join!(phaseloop::yield_now(), crate::support::io());
        assert_eq!(phaseloop::spawn_blocking(|| 7).await.unwrap(), 7);
    });
}

#[test]
fn polling_a_join_handle_after_it_finished() {
    run(async {
        let mut task = phaseloop::spawn(async { String::from("once") });
        (&mut task).await.unwrap();
        let message = crate::support::panic_message(|| futures::FutureExt::now_or_never(task));
        assert!(message.contains("JoinHandle"), "{message}");
    });
}
