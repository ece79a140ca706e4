//! The options that test attributes take from the environment.
//!
//! Each test runs this binary again for one of the ignored tests in `fixtures`.

use std::process::Command;

/// Returns whether the fixture passed, and all that it printed.
fn run(fixture: &str, variables: &[(&str, &str)]) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--exact", &format!("environment::fixtures::{fixture}")])
        .envs(variables.iter().map(|(name, value)| (format!("PHASELOOP_{name}"), value)))
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn a_plain_test_is_explored_and_then_replayed_with_no_other_variable() {
    assert!(run("plain", &[("EXPLORE", "")]).0 && run("plain", &[("EXPLORE", "50")]).0);
    let (passed, output) = run("plain", &[("EXPLORE", " 50 "), ("ORDER", "Any\n"), ("SEED", "9")]);
    assert!(!passed && output.contains("(seed 9)"), "{output}");

    let value = output.split("PHASELOOP_REPLAY=").nth(1).unwrap().lines().next().unwrap();
    let (_, output) = run("plain", &[("REPLAY", value)]);
    assert!(output.contains("the replayed run failed"), "{output}");
}

#[test]
fn a_tests_own_options_win() {
    let (passed, output) = run("with_options", &[("EXPLORE", "500"), ("ORDER", "any")]);
    assert!(passed, "{output}");
    assert!(output.matches("one run").count() <= 3, "{output}");
}

#[test]
fn a_bad_value_fails_the_test_by_name() {
    for variable in [("EXPLORE", "0"), ("SEED", "x"), ("ORDER", "fifo"), ("ALLOW_TASK_PANICS", "?")]
    {
        let (passed, output) = run("plain", &[variable]);
        assert!(
            !passed && output.contains(&format!("PHASELOOP_{} must be", variable.0)),
            "{output}"
        );
    }
}

#[test]
fn a_detached_panic_says_how_to_allow_it() {
    let (passed, output) = run("detaches_a_panic", &[]);
    assert!(!passed && output.contains("--allow-task-panics"), "{output}");
    assert!(run("detaches_a_panic", &[("ALLOW_TASK_PANICS", "TRUE")]).0);
}

#[phaseloop::test(allow_task_panics = true)]
async fn a_test_can_allow_that_itself() {
    let task = phaseloop::spawn(async { panic!("on purpose") }).abort_handle();
    phaseloop::yield_now().await;
    assert!(task.is_finished());
}

mod fixtures {
    use std::{cell::Cell, rc::Rc};

    async fn needs_nodes_order() {
        let ready = Rc::new(Cell::new(false));
        let flag = ready.clone();
        phaseloop::spawn(async move { flag.set(true) });
        phaseloop::spawn(async move { assert!(ready.get()) }).await.unwrap();
    }

    #[phaseloop::test]
    #[ignore = "a fixture"]
    async fn plain() {
        needs_nodes_order().await;
    }

    #[phaseloop::test(explore = 3, order = "node")]
    #[ignore = "a fixture"]
    async fn with_options() {
        println!("one run");
        needs_nodes_order().await;
    }

    #[phaseloop::test]
    #[ignore = "a fixture"]
    async fn detaches_a_panic() {
        phaseloop::spawn(async { panic!("on purpose") });
        phaseloop::yield_now().await;
    }
}
