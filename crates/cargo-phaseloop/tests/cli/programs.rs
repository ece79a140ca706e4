//! `run` and `build`.

use crate::support::{Project, TOKIO, checkout, package};

#[test]
fn a_program_has_one_thread_and_outlives_only_its_own_tasks() {
    let source = r#"
        use std::time::Duration;
        use tokio::time::sleep;

        #[phaseloop::main]
        async fn main() -> std::process::ExitCode {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            tokio::spawn(async { loop { sleep(Duration::from_millis(5)).await } });
            tokio::spawn(std::future::pending::<()>());
            tokio::spawn(async {
                sleep(Duration::from_millis(20)).await;
                sender.send(std::fs::read_dir("/proc/self/task").map_or(1, Iterator::count))
            });
            phaseloop::spawn(async { println!("threads: {:?}", receiver.await) });
            let arguments = Vec::from_iter(std::env::args().skip(1));
            println!("{arguments:?}");
            if arguments.is_empty() { 0.into() } else { 3.into() }
        }
    "#;
    let dependencies = format!("{TOKIO}\nphaseloop.path = {:?}", checkout());
    let project = Project::new(&[
        ("Cargo.toml", &package("program", &dependencies)),
        ("src/main.rs", source),
    ]);
    project.run("run").exits(0).says(&[
        "threads: Ok(1)",
        "has one thread",
        "phaseloop/build/debug",
    ]);
    project
        .run("run -- --locked 'a b'")
        .exits(3)
        .says(&[r#"["--locked", "a b"]"#])
        .never_says("has one thread");
}
