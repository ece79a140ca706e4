//! The options for tests, and the summary.

use std::process::Stdio;

use crate::support::{Printed, Project};

const RACES: &str = r#"
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{sync::Arc, time::Duration};
use tokio::time::{sleep, timeout};

async fn is_in_time(margin: u64) {
    let reply = tokio::spawn(async move { sleep(Duration::from_millis(50 - margin)).await });
    assert!(timeout(Duration::from_millis(50), reply).await.is_ok());
}

#[tokio::test(start_paused = true)] async fn a_wide() { is_in_time(20).await }
#[tokio::test(start_paused = true)] async fn b_narrow() { is_in_time(2).await }

#[tokio::test]
async fn c_unordered() {
    let (written, read) = { let flag = Arc::new(AtomicU32::new(0)); (flag.clone(), flag) };
    tokio::spawn(async move { written.store(1, SeqCst) });
    tokio::spawn(async move { assert_eq!(read.load(SeqCst), 1) }).await.unwrap();
}

#[tokio::test]
async fn counts() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    assert_eq!(RUNS.fetch_add(1, SeqCst), 0);
}

#[tokio::test] async fn sound() { tokio::task::yield_now().await }
#[tokio::test] #[should_panic = "meant"] async fn meant_to_panic() { panic!("meant") }
#[test] fn own_runtime() { tokio::runtime::Runtime::new().unwrap().block_on(async {}) }
"#;

#[test]
fn the_summary_sorts_the_races_and_each_command_replays_one() {
    let project = Project::library("races", "");
    project.write("tests/my-races.rs", RACES);
    project.write("tests/later.rs", "#[tokio::test] async fn always() { panic!(\"broken\") }");
    project.run("test --test my-races").exits(0).never_says("phaseloop:");

    let printed = project.run("test --tests --explore 300").exits(101).says(&[
        "explored 6 test(s)",
        "1 passed",
        "Races, smallest delays first:\n  c_unordered (tests/my-races.rs:",
        "overtook",
        "b_narrow",
        "a_wide",
        "Failed in the default order:\n  always",
        "broken",
        "Cannot be explored:\n  counts",
        "`static`",
        "Not explored:\n  own_runtime",
    ]);
    let commands =
        printed.text.lines().filter_map(|line| line.strip_prefix("    cargo phaseloop "));
    let commands = Vec::from_iter(commands);
    assert_eq!(commands.len(), 4);
    for command in &commands {
        project.run(command).exits(101).says(&["the replayed run failed", "0 passed; 1 failed"]);
    }
    let value = commands[0].split(' ').find(|word| word.starts_with('v')).unwrap();
    project.run(&format!("test --test my-races --replay {value}")).says(&["6 passed; 1 failed"]);
    project.run(&format!("test --lib --replay {value}")).exits(101).says(&["nothing was replayed"]);

    project.run("test --test my-races unordered --explore 300 --order node").exits(0);
    project.run("test --test my-races unordered --explore 300 --seed 7").says(&["(seed 7)"]);
}

#[test]
fn a_long_search_shows_progress_on_a_terminal_only() {
    let source = r#"#[tokio::test] async fn slow() {
        std::thread::sleep(std::time::Duration::from_millis(400));
        for _ in 0..9 { tokio::spawn(async {}); }
        tokio::task::yield_now().await;
    }"#;
    let project = Project::library("slow", source);
    project.run("test --lib --explore 4").exits(0).never_says("of 4 schedules");

    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let name = ptsname(&terminal, Vec::new()).unwrap().into_string().unwrap();
    let stderr = std::fs::File::options().write(true).open(name).unwrap();
    let mut tool = project
        .tool("test --lib --explore 4")
        .stdout(Stdio::null())
        .stderr(stderr)
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // It ends with an error, once the other side has closed.
    let _ = std::io::Read::read_to_end(&mut std::fs::File::from(terminal), &mut shown);
    assert!(tool.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&shown).contains("of 4 schedules"));
}

#[test]
fn a_runtime_of_a_plain_tests_own_is_checked() {
    let source = r#"
        use std::time::Duration;
        use tokio::runtime::{Builder, Runtime};
        async fn detach_a_panic() {
            let task = tokio::spawn(async { panic!("detached") }).abort_handle();
            while !task.is_finished() { tokio::task::yield_now().await }
        }
        #[tokio::test] async fn panic_under_the_attribute() { detach_a_panic().await }
        #[test] fn panic_on_a_worker() { Runtime::new().unwrap().block_on(detach_a_panic()) }
        #[test] fn panic_on_this_thread() {
            Builder::new_current_thread().build().unwrap().block_on(detach_a_panic())
        }
        #[test] fn stuck() {
            Runtime::new().unwrap().block_on(async { tokio::spawn(std::future::pending::<()>()).await.unwrap() })
        }
        #[test] fn sound() {
            std::thread::Builder::new().name("server".into())
                .spawn(|| Runtime::new().unwrap().block_on(std::future::pending::<()>())).unwrap();
            Runtime::new().unwrap().block_on(async {
                assert!(tokio::spawn(async { panic!("taken") }).await.is_err());
                tokio::spawn(tokio::time::sleep(Duration::from_millis(800))).await.unwrap();
                tokio::task::spawn_blocking(|| std::thread::sleep(Duration::from_millis(800))).await.unwrap();
            })
        }
    "#;
    let project = Project::library("own-runtime", source);
    let printed = project.run("test --lib panic_").exits(101).says(&["0 passed; 3 failed"]);
    assert_eq!(printed.text.matches("--allow-task-panics").count(), 3, "{}", printed.text);
    project.run("test --lib panic_ --allow-task-panics").exits(0);

    let run =
        |name| Printed::of(project.tool("test --lib").arg(name).env("PHASELOOP_STALL_MS", "400"));
    run("stuck").exits(101).says(&["the test stalled", "src/lib.rs:14"]);
    run("sound").exits(0).never_says("stalled");
}

#[test]
fn a_failed_exploration_shows_only_the_output_of_the_reported_run() {
    let source = r#"
        #[tokio::test] async fn race() {
            let flag = std::sync::Arc::new(std::sync::Mutex::new(false));
            let written = flag.clone();
            tokio::spawn(async move { *written.lock().unwrap() = true });
            let seen = tokio::spawn(async move { *flag.lock().unwrap() }).await.unwrap();
            println!("saw {seen}");
            assert!(seen);
        }
        #[test] fn plain() { println!("all of this stays"); panic!() }
        #[test] fn leaves_a_child() {
            let waits = format!("while kill -0 {}; do sleep 0.1; done", std::env::var("OUTER").unwrap());
            std::process::Command::new("sh").args(["-c", &waits])
                .stderr(std::process::Stdio::null()).spawn().unwrap();
        }
        #[test] #[ignore] fn aborts() { std::process::abort() }
    "#;
    let project = Project::library("output", source);
    // A runner for another target must not displace ours.
    project.write(".cargo/config.toml", "[target.wasm32-wasip1]\nrunner = 'wasmtime'");
    let run = |line| Printed::of(project.tool(line).env("OUTER", std::process::id().to_string()));
    let printed = run("test --lib --explore 50").exits(101).never_says("saw true");
    assert_eq!(printed.text.matches("saw false").count(), 1, "{}", printed.text);
    printed.says(&["all of this stays", "1 passed; 2 failed"]);
    run("test --lib -- --ignored").exits(101).says(&["running 1 test", "SIGABRT"]);
}
