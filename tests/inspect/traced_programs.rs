//! `PHASELOOP_TRACE` on whole processes.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::child::command;
use crate::trace_file::TempPath;
use crate::{ms, without_sites};

/// Returns the exit code and stderr.
fn finish(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn process_exit_loses_no_event() {
    let path = TempPath::new("exit");
    assert_eq!(finish(&mut command("exit", &path.0)), (7, String::new()));
    assert_eq!(path.read().slices.last().unwrap(), "event loop > checkpoint > last");
}

#[test]
fn a_killed_program_leaves_a_trace_that_shows_where_it_hung() {
    let path = TempPath::new("kill");
    let mut child = command("hang", &path.0).stdout(Stdio::null()).spawn().unwrap();
    let began = Instant::now();
    let is_there = || std::fs::read_to_string(&path.0).is_ok_and(|text| text.contains("stuck"));
    while !is_there() && began.elapsed() < ms(30_000) {
        std::thread::sleep(ms(5));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(path.read().slices.last().unwrap(), "event loop > checkpoint > stuck");
}

#[cfg(unix)]
#[test]
fn the_processes_of_one_command_share_the_file() {
    let path = TempPath::new("shared");
    let start = |name| command(name, &path.0).stdout(Stdio::null()).spawn().unwrap();
    for names in [["a", "b", "c", "d"].as_slice(), &["later"]] {
        let children: Vec<_> = names.iter().map(|name| start(name)).collect();
        children.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    }
    let trace = path.read();
    assert_eq!(["a", "b", "c", "d", "later"].map(|name| trace.count(name)), [502; 5]);
    assert_eq!((trace.tracks.len(), trace.unfinished), (5, 0));
}

#[cfg(unix)]
#[test]
fn a_new_command_replaces_the_trace_and_says_so() {
    use std::os::unix::process::CommandExt;

    let path = TempPath::new("rerun");
    let as_job = |name| finish(command(name, &path.0).process_group(0)).1;
    assert_eq!(as_job("first"), "");
    assert_eq!(as_job("second"), format!("phaseloop: replacing {:?} with a new trace\n", path.0));
    assert_eq!(["first", "second"].map(|name| path.read().count(name)), [0, 502]);

    for name in ["one", "two"] {
        finish(command(name, &path.0).process_group(0).env("NEXTEST_RUN_ID", "a \"run\""));
    }
    assert_eq!(["second", "one", "two"].map(|name| path.read().count(name)), [0, 502, 502]);
}

#[test]
fn an_unwritable_path_stops_the_program_with_the_reason() {
    let path = TempPath::new("nowhere").0.join("trace.json");
    let (code, stderr) = finish(&mut command("any", &path));
    assert_ne!(code, 0);
    assert!(stderr.contains(&format!("cannot write the trace to {path:?}: ")), "{stderr}");
}

#[test]
fn an_unwritable_path_fails_a_test_at_its_own_line() {
    let path = TempPath::new("no-folder").0.join("trace.json");
    for program in ["plain test", "explored test", "test on a thread"] {
        let (code, stderr) = finish(&mut command(program, &path));
        assert_ne!(code, 0);
        assert!(stderr.contains("cannot write the trace to "), "{stderr}");
        let places = Vec::from_iter(stderr.lines().filter(|line| line.contains("panicked at")));
        assert!(matches!(places[..], [place] if place.contains("child.rs")), "{stderr}");
    }
}

#[test]
fn stderr_gets_a_timeline() {
    let (_, stderr) = finish(&mut command("timeline", " StdErr "));
    let (first, timeline) = stderr.split_once('\n').unwrap();
    assert!(first.starts_with("[loop 1] on thread \""), "{first}");
    let expected = r#"
[loop 1]      0.000 ms  spawn task 0 "main" (HERE)
[loop 1]      0.000 ms  run task 0 "main" (HERE)
[loop 1]      0.000 ms    spawn task 1 (HERE)
[loop 1]      0.000 ms    run task 1 (HERE)
[loop 1]      0.000 ms    spawn task 2 "a\n\u{1b}[2Jb" (HERE)
[loop 1]      0.000 ms  checkpoint
[loop 1]      0.000 ms    run task 2 "a\n\u{1b}[2Jb" (HERE)
[loop 1]      5.000 ms  turn 1
[loop 1]      5.000 ms    timers phase
[loop 1]      5.000 ms      ready: a timer (HERE)
[loop 1]      5.000 ms      run task 1 (HERE)
[loop 1]      5.000 ms        wake task 2 "a\n\u{1b}[2Jb"
[loop 1]      5.000 ms        task 1 ends
[loop 1]      5.000 ms      checkpoint
[loop 1]      5.000 ms        run task 2 "a\n\u{1b}[2Jb" (HERE)
[loop 1]      5.000 ms          task 2 ends
[loop 1]      5.000 ms          wake task 0 "main"
[loop 1]      5.000 ms        run task 0 "main" (HERE)
[loop 1]      5.000 ms          task 0 ends
"#;
    assert_eq!(without_sites(timeline), expected[1..]);
}
