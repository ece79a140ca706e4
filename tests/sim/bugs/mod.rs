//! Programs with a bug that only a fault brings out, each with a twin that has the fix.
//!
//! Every fault comes from `chaos`. The ignored test runs the twins at length:
//! `cargo test --release --features sim --test sim twins -- --ignored`.

mod disks;
mod messages;
mod replicas;
mod support;

use phaseloop::testing::Runner;

use crate::support::simulation;

const MOST_RUNS: usize = 2000;
const MOST_DEPARTURES: usize = 4;

fn assert_found<F: Future<Output = ()>>(seed: u64, program: impl Fn(bool) -> F) {
    // Departures may name the line of this call.
    let check = |runner: Runner| runner.check(|| program(false));
    assert!(check(simulation()).passed(), "the bug needs no fault");
    let outcome = check(simulation().explore(MOST_RUNS).seed(seed));
    assert!((1..=MOST_DEPARTURES).contains(&outcome.departures().len()), "seed {seed}: {outcome}");
    println!("seed {seed}, run {}: {:#?}", outcome.runs(), outcome.departures());
    let replayed = check(simulation().replay(outcome.replay().unwrap()));
    assert_eq!(replayed.departures(), outcome.departures());
}

macro_rules! collection {
    ($($module:ident::$name:ident,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn is_found_and_shrunk() {
                assert_found(0, $module::$name);
            }

            #[test]
            fn has_a_twin_that_passes() {
                simulation().explore(100).run(|| $module::$name(true));
            }

            #[test]
            #[ignore = "it takes a release build"]
            fn is_found_at_other_seeds_and_twins_pass_at_length() {
                (1..=10).for_each(|seed| assert_found(seed, $module::$name));
                simulation().explore(20_000).run(|| $module::$name(true));
            }
        }
    )*};
}

collection! {
    disks::crash_during_recovery,
    disks::failed_sync_is_retried,
    disks::folder_is_not_synced,
    disks::ids_restart_with_the_host,
    disks::log_has_a_torn_tail,
    disks::rename_before_its_sync,
    disks::vote_is_not_persisted,
    messages::duplicate_is_applied_twice,
    messages::half_open_connection_is_awaited,
    messages::late_reply_answers_the_next_request,
    messages::old_update_overwrites_a_new_one,
    messages::one_read_is_taken_for_a_frame,
    messages::retry_is_applied_twice,
    messages::third_failure_counts_as_success,
    replicas::deposed_leader_serves_reads,
    replicas::hints_are_kept_in_memory,
    replicas::last_write_wins_by_wall_clock,
    replicas::lock_has_no_fencing_token,
    replicas::write_is_acknowledged_before_it_is_replicated,
}
