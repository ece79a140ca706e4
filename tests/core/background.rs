//! Background tasks, which the facade's `tokio::spawn` starts, serve the program's own.

use std::future::pending;
use std::sync::mpsc;

use futures::channel::oneshot;
use phaseloop::facade_support::{spawn_background, spawn_background_on};
use phaseloop::time::sleep;
use phaseloop::{
    Handle, keep_alive, set_interval, set_timeout, spawn, spawn_blocking, unref, yield_now,
};

use crate::log::{assert_logs, log, ms, paused};

/// Logs every 10 ms, and fails rather than go on for ever.
async fn ticker() {
    for tick in 1..100 {
        sleep(ms(10)).await;
        log(tick);
    }
}

#[test]
fn alone_they_do_not_hold_the_loop() {
    assert_logs("", async { drop(spawn_background(ticker())) });
    assert_logs("", async {
        spawn_background(async {
            for _ in 0..100 {
                yield_now().await;
            }
            log("outlasted the program");
        });
    });
    assert_logs("", async {
        spawn_background(async {
            for _ in 0..100 {
                spawn_blocking(|| ()).await.unwrap();
            }
            log("outlasted the program");
        });
    });
}

#[test]
fn they_hold_it_while_a_task_of_the_program_is_unfinished() {
    assert_logs("1 2 answered", async {
        let (answer, answered) = oneshot::channel();
        spawn_background(ticker());
        spawn_background(async {
            sleep(ms(25)).await;
            answer.send(())
        });
        spawn(async { answered.await.map(|()| log("answered")) });
    });
}

#[test]
fn what_they_spawn_in_the_usual_way_is_the_programs_own() {
    assert_logs("own", async {
        spawn_background(async {
            spawn(async {
                sleep(ms(5)).await;
                log("own");
            });
        });
    });
}

#[test]
fn timers_and_guards_still_hold_the_loop() {
    assert_logs("1 timer", async {
        spawn_background(ticker());
        set_timeout(ms(15), || log("timer"));
    });
    assert_logs("1 2", async {
        spawn_background(ticker());
        let guard = keep_alive();
        spawn_background(async {
            sleep(ms(25)).await;
            drop(guard);
        });
    });
}

#[test]
fn what_is_unref_d_does_not_keep_them_going() {
    assert_logs("", async {
        spawn_background(ticker());
        spawn(unref(pending::<()>()));
        spawn(async { unref(sleep(ms(500))).await });
        set_interval(ms(7), || log("interval")).set_ref(false);
    });
}

#[test]
fn a_task_counts_again_once_it_has_left_unref() {
    assert_logs("1 2 3", async {
        let (answer, answered) = oneshot::channel();
        spawn_background(ticker());
        spawn_background(async {
            sleep(ms(35)).await;
            answer.send(())
        });
        spawn(async {
            unref(sleep(ms(1))).await;
            answered.await
        });
        sleep(ms(2)).await;
    });
}

#[test]
fn another_thread_can_start_one() {
    let (started, has_started) = mpsc::channel();
    let event_loop = paused();
    let task = event_loop.run(async {
        let handle = Handle::current();
        let work = async move {
            started.send(()).unwrap();
            sleep(ms(10)).await;
        };
        let thread = std::thread::spawn(move || Some(spawn_background_on(&handle, work)));
        thread.join().unwrap()
    });
    assert!(has_started.try_recv().is_ok() && !task.unwrap().is_finished());
}

#[test]
fn a_task_that_is_on_its_way_from_a_handle_still_runs() {
    assert_logs("sent", async {
        spawn_background(ticker());
        let handle = Handle::current();
        std::thread::spawn(move || drop(handle.spawn(async { log("sent") }))).join().unwrap();
    });
}
