//! Long runs and long searches.

use std::cell::Cell;

use phaseloop::testing::{Order, Runner, Search};
use phaseloop::time::{sleep, timeout};
use phaseloop::{spawn, yield_now};

use crate::{Log, assert_fails, ms};

#[test]
fn a_race_after_many_polls_among_many_timers_is_found() {
    let runner = Runner::new().explore(50).search(Search::Random);
    let outcome = runner.check(|| async {
        let _timers = Vec::from_iter((0..2_000).map(|hours| sleep(ms(3_600_000 * (hours + 1)))));
        let start = phaseloop::time::Instant::now();
        for _ in 0..2_500 {
            phaseloop::yield_to(phaseloop::Tier::Microtask).await;
        }
        // An earlier delay would use up what the long timers allow.
        let is_undisturbed = start.elapsed().is_zero();
        let reply = timeout(ms(10), spawn(async { sleep(ms(9)).await })).await;
        assert!(reply.is_ok() || !is_undisturbed);
    });
    assert_fails(&outcome, &["It takes 1 departure"]);
}

#[test]
fn the_end_of_a_long_run_is_shuffled_as_much_as_its_start() {
    const STEPS: usize = 15_000;

    let most_swaps = Cell::new(0);
    Runner::new().explore(8).order(Order::Any).search(Search::Random).run(|| async {
        let log = Log::new();
        let worker = |name: u8| {
            let log = log.share();
            spawn(async move {
                for _ in 0..STEPS / 3 {
                    log.push(name);
                    yield_now().await;
                }
            })
        };
        futures::future::join_all([0, 1, 2].map(worker)).await;
        let last = &log.take()[STEPS - 1_500..];
        let swaps = last.windows(4).filter(|steps| steps[0] != steps[3]).count();
        most_swaps.set(most_swaps.get().max(swaps));
    });
    assert!(most_swaps.get() > 300, "{most_swaps:?}");
}

#[cfg(feature = "net")]
#[test]
fn a_search_takes_few_ports_and_no_two_listeners_share_one() {
    use std::collections::BTreeSet;

    use phaseloop::net::TcpListener;

    let ports = Log::new();
    Runner::new().explore(200).run(|| async {
        let listen = || TcpListener::bind("127.0.0.1:0");
        let listeners = [listen().await.unwrap(), listen().await.unwrap()];
        let [first, second] = listeners.each_ref().map(|it| it.local_addr().unwrap().port());
        assert_ne!(first, second);
        ports.push(first);
    });
    let ports = ports.take();
    assert!(ports.len() == 200 && BTreeSet::from_iter(ports).len() < 20);

    // A port that is still in use is passed over.
    let kept = Log::new();
    Runner::new().explore(5).run(|| async {
        kept.push(TcpListener::bind("127.0.0.1:0").await.unwrap().into_std().unwrap());
    });
    assert_eq!(kept.take().len(), 5);
}
