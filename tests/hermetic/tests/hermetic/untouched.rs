//! Outside an explored run, randomness and clocks are the system's.

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use phaseloop::testing::Runner;
use phaseloop::time::sleep;

use crate::{assert_all_differ, draws, in_each_run, seen_alone, wall_clock};

const YEAR: Duration = Duration::from_secs(365 * 86_400);

/// Also checks the wall clock against the time of a new file, which is the kernel's.
fn say_draws() {
    let path = std::env::temp_dir().join(format!("phaseloop-hermetic-{}", std::process::id()));
    let made = std::fs::File::create(&path).unwrap().metadata().unwrap().modified().unwrap();
    std::fs::remove_file(path).unwrap();
    assert!(made.elapsed().unwrap() < Duration::from_secs(600));
    println!("saw: {} {:?}", draws().join(" "), wall_clock());
}

async fn draw_for_a_year() {
    draws();
    sleep(YEAR).await;
}

#[test]
#[ignore = "another test runs it"]
fn around_runs() {
    let began = Instant::now();
    // The generators of this thread are first used inside a run.
    Runner::new().explore(3).run(draw_for_a_year);
    say_draws();
    Runner::new().explore(3).run_on_thread(draw_for_a_year);
    say_draws();
    assert!(!Runner::new().explore(3).check(|| async { panic!("{:?}", draws()) }).passed());
    say_draws();
    Runner::new().start_paused(true).run_on_thread(|| async {
        draw_for_a_year().await;
        say_draws();
        phaseloop::spawn_blocking(say_draws).await.unwrap();
    });
    phaseloop::run(async { say_draws() });
    assert!(began.elapsed() < YEAR);
}

#[test]
#[ignore = "another test runs it"]
fn during_a_run() {
    let (ask, asked) = mpsc::channel::<mpsc::Sender<()>>();
    let bystander = thread::spawn(move || asked.iter().for_each(|_done| say_draws()));
    Runner::new().explore(1).run_on_thread(move || {
        let ask = ask.clone();
        async move {
            draw_for_a_year().await;
            let (done, wait) = mpsc::channel();
            ask.send(done).unwrap();
            wait.recv().unwrap_err();
            thread::spawn(say_draws).join().unwrap();
        }
    });
    bystander.join().unwrap();
}

#[phaseloop::main]
async fn program() {
    say_draws();
    phaseloop::spawn_blocking(say_draws).await.unwrap();
}

#[test]
#[ignore = "another test runs it"]
fn in_a_program() {
    program();
}

#[test]
fn nothing_repeats_outside_a_run_whatever_the_environment_says() {
    let variables = [
        ("PHASELOOP_EXPLORE", "5"),
        ("PHASELOOP_SEED", "1"),
        ("PHASELOOP_ORDER", "any"),
        ("PHASELOOP_HERMETIC", "1"),
    ];
    for (test, lines) in [("around_runs", 6), ("during_a_run", 2), ("in_a_program", 2)] {
        let [first, second] =
            [(); 2].map(|()| seen_alone(&format!("untouched::{test}"), &variables));
        assert_eq!(first.len(), lines);
        assert_all_differ(&first.concat(), &second.concat());
    }
}

#[test]
fn errors_of_the_replaced_functions_reach_their_callers() {
    unsafe extern "C" {
        fn clock_gettime(clock: i32, time: &mut [i64; 2]) -> i32;
        fn nanosleep(length: &[i64; 2], left: Option<&mut [i64; 2]>) -> i32;
        fn syscall(number: i64, ...) -> i64;
    }
    let errors = || async {
        let error = |result: i64| (result, std::io::Error::last_os_error().raw_os_error().unwrap());
        // SAFETY: the pointers are to locals, and no system call has that number.
        unsafe {
            let clock = error(clock_gettime(9999, &mut [0; 2]).into());
            [clock, error(nanosleep(&[0, -1], None).into()), error(syscall(99_999))]
        }
    };
    let (invalid, unknown) = ((-1, 22), (-1, 38));
    assert_eq!(phaseloop::run(errors()), [invalid, invalid, unknown]);
    assert_eq!(in_each_run(Runner::new().explore(1), errors), [[invalid, invalid, unknown]]);
}
