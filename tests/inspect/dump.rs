use std::future::pending;

use futures::future::join_all;
use phaseloop::health::dump;
use phaseloop::time::sleep;
use phaseloop::{TaskBuilder, keep_alive, set_interval, spawn, spawn_immediate, unref, yield_now};

use crate::{ms, paused, without_sites};

#[test]
fn it_lists_what_holds_the_loop_and_what_each_task_waits_for() {
    let text = paused().block_on(async {
        let sleeper = TaskBuilder::new("sleeper\n").spawn(sleep(ms(3000)));
        spawn(sleeper);
        spawn(unref(sleep(ms(20))));
        spawn(pending::<()>());
        let _held = keep_alive();
        yield_now().await;
        spawn_immediate(async {});
        dump().to_string()
    });
    let expected = r#"4 things hold the loop:
  the main future (HERE)
  a `keep_alive` guard (HERE)
  a timer (HERE, due in 3.0s), for task 1 "sleeper\n"
  task 5 (HERE), which is queued as an immediate
6 tasks are unfinished:
  task 0 "main" (HERE) is running
  task 1 "sleeper\n" (HERE) waits for a timer (HERE, due in 3.0s)
  task 2 (HERE) waits for task 1 "sleeper\n"
  task 3 (HERE) waits for a timer (HERE, due in 20.0ms, unref)
  task 4 (HERE) waits for a waker, such as a channel's, a lock's or a job's
  task 5 (HERE) is queued as an immediate"#;
    assert_eq!(without_sites(&text), expected);
}

#[test]
fn it_points_at_the_line_and_agrees_with_is_alive() {
    let event_loop = paused();
    let (timer, line) = event_loop.enter(|| (set_interval(ms(7), || ()), line!()));
    let text = event_loop.dump().to_string();
    assert!(text.contains(&format!("the loop:\n  a timer ({}:{line}:", file!())), "{text}");
    timer.set_ref(false);
    assert!(!event_loop.is_alive());
    assert!(event_loop.dump().to_string().starts_with("Nothing holds the loop.\n1 task is"));
}

#[test]
fn a_crowd_is_folded_and_does_not_hide_the_odd_one_out() {
    let dump = paused().block_on(async {
        for number in 0..50_000 {
            TaskBuilder::new(format!("worker {number}")).spawn(sleep(ms(1000)));
        }
        let name = "odd".repeat(10_000);
        TaskBuilder::new(name).spawn(join_all((0..1000).map(|_| sleep(ms(5)))));
        yield_now().await;
        dump()
    });
    assert_eq!((dump.tasks(), dump.holders()), (50_002, 51_001));
    let text = dump.to_string();
    assert!(text.len() < 3000, "{text}");
    assert_eq!(text.matches("and 49999 more like it").count(), 2, "{text}");
    assert!(text.contains("task 50001 \"oddodd") && text.ends_with(" and 992 more"), "{text}");
}

#[cfg(all(unix, feature = "process", feature = "signal"))]
#[test]
fn a_signal_or_a_child_is_one_thing() {
    use phaseloop::process::Command;
    use phaseloop::signal::unix::{SignalKind, signal};

    let text = phaseloop::block_on(async {
        spawn(async { signal(SignalKind::user_defined2()).unwrap().recv().await });
        let child = || Command::new("sleep").arg("60").kill_on_drop(true).status();
        spawn(join_all([child(), child()]));
        yield_now().await;
        without_sites(&dump().to_string())
    });
    let expected = r#"3 tasks are unfinished:
  task 0 "main" (HERE) is running
  task 1 (HERE) waits for a signal (HERE, unref)
  task 2 (HERE) waits for a child process (HERE) and a child process (HERE)"#;
    assert!(text.starts_with("3 things hold") && text.ends_with(expected), "{text}");
}
