//! The shapes that a project may have.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{ON_THE_LOOP, Printed, Project, TOKIO, checkout, package};

fn workspace() -> Project {
    let root = format!(
        "[workspace]\nmembers = [\"crates/*\"]\nresolver = \"2\"\n\n[workspace.dependencies]\n{TOKIO}\n\n\
         [patch.crates-io]\nitoa = {{ path = \"../my itoa\" }}\n"
    );
    let app = "tokio.workspace = true\nitoa = \"0.1\"\noutside.path = \"../../../outside\"\n\n\
               [features]\nextra = []";
    let tests = r#"
        /// ```
        /// # #[tokio::main] async fn main() { assert!(outside::sleep().starts_with("phaseloop")) }
        /// ```
        pub fn documented() {}
        #[test] fn patched() { assert!(itoa::IS_PATCHED) }
        #[test] fn outside_too() { assert!(outside::sleep().starts_with("phaseloop")) }
        #[cfg(feature = "extra")] #[test] fn with_the_feature() {}
    "#;
    let sleep = "pub fn sleep() -> &'static str { std::any::type_name::<tokio::time::Sleep>() }";
    let project = Project::new(&[
        ("Cargo.toml", &root),
        ("crates/app/Cargo.toml", &package("app", app)),
        ("crates/app/src/lib.rs", tests),
        ("crates/other/src/lib.rs", ON_THE_LOOP),
        ("../outside/Cargo.toml", &package("outside", TOKIO)),
        ("../outside/src/lib.rs", sleep),
        ("../my itoa/Cargo.toml", &package("itoa", "")),
        ("../my itoa/src/lib.rs", "pub const IS_PATCHED: bool = true;"),
    ]);
    let by_absolute_path =
        format!("tokio.workspace = true\napp.path = {:?}", project.path("crates/app"));
    project.write("crates/other/Cargo.toml", &package("other", &by_absolute_path));
    project.plain_cargo("generate-lockfile");
    project
}

#[test]
fn a_workspace_runs_unchanged_and_is_built_once() {
    let project = workspace();
    let before = project.files();
    let all = ["outside_too ... ok", "on_the_loop ... ok", "documented (line 2) ... ok"];
    project
        .run("test --locked")
        .exits(0)
        .says(&all)
        .says(&["patched ... ok"])
        .never_says("warning");
    project.run("test --frozen").exits(0).never_says("Compiling");
    project.run("test -p app --lib --features extra").exits(0).says(&["with_the_feature ... ok"]);
    let other = ["on_the_loop ... ok"];
    project
        .run("test --lib --manifest-path crates/other/Cargo.toml")
        .says(&other)
        .never_says("patched");
    let inside = project.path("crates/other/src");
    Printed::of(project.tool("test --lib").current_dir(inside)).says(&other).never_says("patched");
    assert!(project.files() == before);
}

#[test]
fn edits_to_sources_and_manifests_are_seen() {
    let project = Project::library("edited", "");
    project.run("test --lib").exits(0);
    project.write("tests/new.rs", ON_THE_LOOP);
    project.run("test --tests").exits(0).says(&["on_the_loop ... ok"]);
    project.write("Cargo.toml", &package("renamed", TOKIO));
    std::fs::remove_dir_all(project.path("tests")).unwrap();
    project.run("test --tests").exits(0).says(&["renamed"]).never_says("on_the_loop");
    assert!(!project.path("Cargo.lock").exists());
}

#[test]
fn tests_and_build_scripts_work_in_the_packages_own_folder() {
    let script = r#"fn main() {
        println!("cargo::rerun-if-changed=build.rs");
        std::fs::copy("../beside.txt", "generated.rs").unwrap();
    }"#;
    let tests = r#"
        include!("../generated.rs");
        /// ```
        /// std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/from-doctest"), "").unwrap();
        /// ```
        #[allow(dead_code)] pub struct Documented;
        #[test] fn writes() {
            let folders = [env!("CARGO_MANIFEST_DIR").into(), std::env::var("CARGO_MANIFEST_DIR").unwrap()];
            std::fs::write("from-test", folders.join("\n")).unwrap();
            let _ = std::fs::remove_file("stale");
            assert_eq!(GENERATED, 1);
        }
    "#;
    let project = Project::library("writer", tests);
    project.write("build.rs", script);
    project.write("../beside.txt", "pub const GENERATED: u8 = 1;");
    project.write("stale", "");
    project.run("test").exits(0);
    let folder = project.path("src").parent().unwrap().display().to_string();
    assert_eq!(project.read("from-test"), format!("{folder}\n{folder}"));
    assert!(project.path("from-doctest").exists() && !project.path("stale").exists());
    project.run("test --lib").exits(0).never_says("Compiling");
}

#[test]
fn a_build_script_that_watches_every_file_runs_once_in_a_repository() {
    let project = Project::library("watchful", "");
    project.write("build.rs", "fn main() {}");
    project.write(".gitignore", "target");
    for line in ["init -q", "add ."] {
        Printed::of(Command::new("git").args(line.split(' ')).current_dir(project.path("")))
            .exits(0);
    }
    project.run("test --lib").exits(0);
    project.write("target/output", "");
    project.run("test --lib").exits(0).never_says("Compiling");
    project.write("src/data.txt", "");
    project.run("test --lib").exits(0).says(&["Compiling watchful"]);
}

#[test]
fn a_runner_of_the_projects_own_is_kept() {
    let source = r#"#[test] fn writes() { std::fs::write("out", env!("CARGO_PKG_NAME")).unwrap();
        assert!(std::env::var("BY_RUNNER").is_ok()) }"#;
    let project = Project::library("with-runner", source);
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = \"env BY_RUNNER=1\"");
    project.run("test --lib").exits(0);
    assert_eq!(project.read("out"), "with-runner");
}

#[test]
fn two_runs_at_once_and_ctrl_c_leave_the_project_alone() {
    let source = r#"#[test] fn waits() {
        let marks = std::path::PathBuf::from(std::env::var("MARKS").unwrap());
        std::fs::write(marks.join(std::process::id().to_string()), "").unwrap();
        while marks.exists() && !marks.join("go").exists() { std::thread::sleep(std::time::Duration::from_millis(10)) }
    }"#;
    let project = Project::library("twice", source);
    project.plain_cargo("generate-lockfile");
    let (before, marks) = (project.files(), tempfile::tempdir().unwrap());
    let start = || {
        let mut tool = project.tool("test --lib");
        tool.env("MARKS", marks.path()).process_group(0).stdout(Stdio::null()).spawn().unwrap()
    };
    let (mut first, mut second) = (start(), start());
    while marks.path().read_dir().unwrap().count() < 2 {
        assert!(first.try_wait().unwrap().is_none() && second.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    }
    kill_process_group(Pid::from_child(&first), Signal::INT).unwrap();
    assert_eq!(first.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    std::fs::write(marks.path().join("go"), "").unwrap();
    assert!(second.wait().unwrap().success());
    assert!(project.files() == before);
}

#[test]
fn the_oldest_tokio_keeps_its_version_and_only_what_is_too_old_moves() {
    let source = r#"#[tokio::test]
    async fn an_overdue_timer_lets_others_run() {
        let other = tokio::spawn(tokio::time::sleep(std::time::Duration::from_millis(1)));
        while !other.is_finished() { tokio::time::sleep(std::time::Duration::ZERO).await }
    }"#;
    let project = Project::library("oldest", &format!("{source}{ON_THE_LOOP}"));
    project.plain_cargo("update tokio --precise 1.38.0");
    project.plain_cargo("update bytes --precise 1.6.0");
    let before = project.files();
    project
        .run("test --lib --locked")
        .exits(0)
        .says(&["bytes 1.6.0 ->"])
        .never_says("tokio 1.38.0 ->");
    project.run("tree --invert tokio").exits(0).says(&["tokio v1.38.0"]);
    assert!(project.files() == before);
}

#[test]
fn a_dependency_that_is_too_old_is_no_reason_to_take_another_tokio() {
    let dependencies = format!("{TOKIO}\nbytes = \"1\"\nlibc = \"0.2\"");
    let project =
        Project::new(&[("Cargo.toml", &package("aged", &dependencies)), ("src/lib.rs", "")]);
    for pin in ["tokio --precise 1.38.0", "bytes --precise 1.6.0", "libc --precise 0.2.174"] {
        project.plain_cargo(&format!("update {pin}"));
    }
    project.run("tree").exits(0).says(&["tokio v1.38.0", "phaseloop-tokio", "bytes 1.6.0 ->"]);
}

#[test]
fn a_project_may_depend_on_phaseloop_and_the_facade() {
    let dependencies = format!(
        "phaseloop.path = {:?}\nlibrary.path = \"library\"\n\
         tokio = {{ package = \"phaseloop-tokio\", path = {:?}, features = [\"full\"] }}",
        checkout(),
        checkout().join("crates/phaseloop-tokio")
    );
    let source = r#"#[phaseloop::test(start_paused = true)]
    async fn all_share_one_loop() {
        let sleep: tokio::time::Sleep = library::sleep(std::time::Duration::from_secs(3600));
        let task: phaseloop::JoinHandle<()> = tokio::spawn(sleep);
        task.await.unwrap();
    }"#;
    let project = Project::new(&[
        ("Cargo.toml", &package("mixed", &dependencies)),
        ("src/lib.rs", source),
        ("library/Cargo.toml", &package("library", TOKIO)),
        ("library/src/lib.rs", "pub use tokio::time::sleep;"),
    ]);
    project.run("test --lib").exits(0).says(&["1 passed"]).never_says("warning");
}

#[test]
fn a_project_may_import_the_io_traits_of_both_tokio_and_futures() {
    let source = r#"#[allow(unused_imports)]
    use futures_lite::prelude::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    #[tokio::test]
    async fn each_method_is_tokios() {
        let (mut near, mut far) = tokio::net::UnixStream::pair().unwrap();
        near.write_all(b"hi").await.unwrap();
        assert_eq!(far.read(&mut [0; 8]).await.unwrap(), 2);
        let echo = tokio::process::Command::new("echo").arg("hi").output();
        assert_eq!(echo.await.unwrap().stdout, b"hi\n");
    }"#;
    let manifest = package("both", &format!("{TOKIO}\nfutures-lite = \"2\""));
    let project = Project::new(&[("Cargo.toml", &manifest), ("src/lib.rs", source)]);
    project.run("test --lib").exits(0).says(&["1 passed"]);
}

#[test]
fn a_project_may_depend_on_phaseloop_alone() {
    let manifest = package("alone", &format!("phaseloop.path = {:?}", checkout()));
    let project = Project::new(&[("Cargo.toml", &manifest), ("src/lib.rs", "")]);
    project.run("tree").exits(0).says(&["phaseloop v"]).never_says("tokio").never_says("warning");
}

#[test]
fn nextest_runs_and_explores() {
    if !Command::new(env!("CARGO"))
        .args(["nextest", "--version"])
        .output()
        .unwrap()
        .status
        .success()
    {
        return eprintln!("skipped: cargo-nextest is not installed");
    }
    let writes = r#"#[test] fn writes() { std::fs::write("out", "").unwrap() }"#;
    let project = Project::library("for-nextest", &format!("{ON_THE_LOOP}{writes}"));
    project.run("nextest run --explore 5").exits(0).says(&["2 passed", "explored 1 test(s)"]);
    assert!(project.path("out").exists() && !project.path("Cargo.lock").exists());
}
