//! Trace files of loops in this process.

use std::io::ErrorKind;
use std::panic::{AssertUnwindSafe, catch_unwind};

use futures::channel::oneshot;
use phaseloop::time::sleep;
use phaseloop::{Builder, EventLoop, TaskBuilder, spawn, spawn_blocking, yield_now};

use crate::ms;
use crate::trace_file::TempPath;

fn traced(path: &TempPath) -> EventLoop {
    Builder::new().start_paused(true).trace(&path.0).build().unwrap()
}

#[test]
fn slices_nest_and_arrows_lead_from_waker_to_woken() {
    let path = TempPath::new("nesting");
    traced(&path).run(async {
        let (sender, receiver) = oneshot::channel();
        spawn(async {
            sleep(ms(5)).await;
            sender.send(()).unwrap();
        });
        TaskBuilder::new("receiver").spawn(receiver).await.unwrap().unwrap();
    });
    let trace = path.read();
    let slices = [
        "event loop",
        "event loop > main",
        "event loop > checkpoint",
        "event loop > checkpoint > HERE",
        "event loop > checkpoint > receiver",
        "event loop > turn",
        "event loop > turn > timers phase",
        "event loop > turn > timers phase > a timer",
        "event loop > turn > timers phase > HERE",
        "event loop > turn > timers phase > checkpoint",
        "event loop > turn > timers phase > checkpoint > receiver",
        "event loop > turn > timers phase > checkpoint > main",
    ];
    assert_eq!(trace.slices, slices);
    let arrows = [
        "spawn: main -> HERE",
        "spawn: main -> receiver",
        "wake: a timer -> HERE",
        "wake: HERE -> receiver",
        "wake: receiver -> main",
    ];
    assert_eq!(trace.arrows, arrows);
    assert!(trace.events.iter().any(|event| event["args"]["virtual_ms"] == 0.0));
    assert_eq!(trace.unfinished, 0);
}

#[test]
fn wakes_from_outside_say_where_they_came_from() {
    let path = TempPath::new("outside");
    let event_loop = traced(&path);
    let (sender, receiver) = oneshot::channel();
    event_loop.enter(|| TaskBuilder::new("receiver").spawn(receiver));
    sender.send(()).unwrap();
    event_loop.run(async { spawn_blocking(|| ()).await.unwrap() });
    let trace = path.read();
    assert!(trace.arrows.contains(&"wake: the loop's caller -> receiver".into()));
    assert_eq!(trace.arrows.last().unwrap(), "wake: another thread -> main");
    assert_eq!(trace.unfinished, 0);
}

#[test]
fn any_name_comes_back_as_it_was() {
    let path = TempPath::new("names");
    let name: String = ('\0'..'\u{100}').chain("\"}]\n</script>\u{2028}🦀\\".chars()).collect();
    traced(&path).run(async { TaskBuilder::new(&*name).spawn(async {}).await.unwrap() });
    assert_eq!(path.read().count(&name), 1);
}

#[test]
fn panics_are_shown_and_leave_the_trace_whole() {
    let path = TempPath::new("panics");
    let event_loop = traced(&path);
    let main = async {
        spawn(async { panic!("in a \"task\"") }).await.unwrap_err();
        yield_now().await;
        panic!("in main");
    };
    catch_unwind(AssertUnwindSafe(|| event_loop.run(main))).unwrap_err();
    assert_eq!(path.read().unfinished, 0);

    event_loop.run(async {});
    let trace = path.read();
    assert_eq!(trace.slices.last().unwrap(), "event loop > main");
    assert!(trace.events.iter().any(|event| event["args"]["message"] == "in a \"task\""));
}

#[test]
fn events_reach_the_file_while_the_loop_runs() {
    let path = TempPath::new("streams");
    traced(&path).run(async {
        let size = || path.0.metadata().unwrap().len();
        for _ in 0..2000 {
            yield_now().await;
        }
        assert!(size() > 500_000, "{}", size());
    });
}

#[test]
fn loops_on_many_threads_each_have_a_track() {
    let path = TempPath::new("threads");
    std::thread::scope(|scope| {
        for number in 0..4 {
            let work = async {
                for _ in 0..500 {
                    yield_now().await;
                }
            };
            let thread = std::thread::Builder::new().name(format!("worker {number}"));
            thread.spawn_scoped(scope, || traced(&path).run(work)).unwrap();
        }
    });
    let trace = path.read();
    let mut threads: Vec<_> =
        trace.tracks.iter().map(|track| track.strip_suffix(": loop").unwrap()).collect();
    threads.sort_unstable();
    assert_eq!(threads, ["worker 0", "worker 1", "worker 2", "worker 3"]);
    assert_eq!((trace.count("turn"), trace.unfinished), (2000, 0));
}

#[test]
fn a_write_that_was_cut_short_is_mended_by_the_next() {
    let path = TempPath::new("torn");
    traced(&path).run(async {});
    let mut text = std::fs::read_to_string(&path.0).unwrap();
    text.truncate(text.len() - "]\n".len());
    std::fs::write(&path.0, text + ",{\"name\":\"" + &"x".repeat(5000)).unwrap();
    traced(&path).run(async {});
    assert_eq!(path.read().count("main"), 2);
}

#[test]
fn a_path_that_cannot_be_written_is_named_in_the_error() {
    let missing = TempPath::new("missing").0.join("trace.json");
    for (path, kind) in
        [(missing, ErrorKind::NotFound), (std::env::temp_dir(), ErrorKind::InvalidInput)]
    {
        let error = Builder::new().trace(&path).build().unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().starts_with(&format!("cannot write the trace to {path:?}: ")));
    }
}
