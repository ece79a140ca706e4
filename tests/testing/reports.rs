//! What the report of an exploration says, and what it leaves out.

#[path = "vendor/server/src/lib.rs"]
mod library;

use phaseloop::testing::{Leaks, Order, Runner, below, buggify};
use phaseloop::time::sleep;
use phaseloop::{spawn, spawn_blocking, yield_now};

use crate::{assert_fails, ms};

#[test]
fn a_departure_in_a_library_has_a_short_path_and_the_users_nearest_line() {
    let line = format!(", from {}:{}:", file!(), line!() + 2);
    let outcome = Runner::new().explore(100).check(|| async {
        let request = library::request();
        assert!(request.await.unwrap());
    });
    let [words] = outcome.departures() else { panic!("{outcome}") };
    assert_eq!(words.matches("(server/src/lib.rs:").count(), 3, "{words}");
    assert_eq!(words.matches(&line).count(), 3, "{words}");
    assert!(!outcome.report().contains("vendor"), "{outcome}");
}

#[test]
fn a_stuck_task_with_no_code_of_the_users_shows_the_librarys_line() {
    let outcome = Runner::new().leaks(Leaks::Deny).check(|| async {
        spawn(library::wait_for(Default::default()));
        yield_now().await;
    });
    assert_fails(&outcome, &["awaits a `Notify` at server/src/lib.rs:17:"]);
}

#[test]
fn the_timeline_shows_the_departures_and_the_end() {
    let outcome = Runner::new().explore(100).delay_ms(0).check(|| async {
        let mut is_broken = false;
        for second in 0..100 {
            sleep(ms(1_000)).await;
            is_broken |= second == 49 && buggify();
        }
        assert!(!is_broken);
    });
    assert_fails(&outcome, &["50000.000 ms      run task 0", ">>>  departure 1", "100000.000 ms"]);
    assert_eq!(outcome.report().matches("lines left out").count(), 2, "{outcome}");
    assert!(outcome.report().lines().count() < 50, "{outcome}");
}

#[test]
fn coverage_is_not_claimed_for_what_was_never_varied() {
    let runner = || Runner::new().explore(300);
    assert!(runner().check(|| spawn_blocking(|| 1)).is_exhaustive());
    let draws_in_a_job = runner().check(|| spawn_blocking(|| below(2)));
    assert!(draws_in_a_job.passed() && !draws_in_a_job.report().contains("covered all"));

    let without_facade = runner().order(Order::Any).check(yield_now);
    assert!(without_facade.report().ends_with("tokio's under the facade"), "{without_facade}");
}

#[cfg(all(unix, feature = "net"))]
#[test]
fn coverage_is_not_claimed_for_a_socket_even_if_it_never_waits() {
    use phaseloop::prelude::*;

    let outcome = Runner::new().explore(50).check(|| async {
        let (mut writer, mut reader) = phaseloop::net::UnixStream::pair().unwrap();
        writer.write_all(b"ab").await.unwrap();
        assert_eq!(reader.read(&mut [0; 2]).await.unwrap(), 2);
    });
    assert!(outcome.passed() && !outcome.report().contains("covered all"), "{outcome}");
}
