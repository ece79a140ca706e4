use std::cell::Cell;
use std::panic::Location;

use super::waiting::wait_until;
use crate::runtime::waiters::{Awaited, Label, WaitList};

/// Holds tasks back until a number of them have arrived, and then starts over.
///
/// ```
/// use std::rc::Rc;
///
/// phaseloop::run(async {
///     let barrier = Rc::new(phaseloop::sync::Barrier::new(2));
///     let shared = barrier.clone();
///     let other = phaseloop::spawn(async move { shared.wait().await });
///     assert!(!barrier.wait().await.is_leader());
///     assert!(other.await.unwrap().is_leader());
/// });
/// ```
pub struct Barrier {
    size: u64,
    /// Counts the arrivals of all rounds.
    arrivals: Cell<u64>,
    waiters: WaitList,
}

/// What [`Barrier::wait`] returns.
#[derive(Clone, Debug)]
pub struct BarrierWaitResult(bool);

impl BarrierWaitResult {
    /// True for one task in each round: the last to arrive.
    pub fn is_leader(&self) -> bool {
        self.0
    }
}

impl Barrier {
    /// A barrier for `n` tasks. Zero counts as one.
    pub fn new(n: usize) -> Self {
        Self { size: n.max(1) as u64, arrivals: Cell::new(0), waiters: WaitList::new() }
    }

    /// Waits for the others. This is not cancel safe: once polled, it counts as an arrival.
    #[track_caller]
    pub fn wait(&self) -> impl Future<Output = BarrierWaitResult> {
        let label = Label::new(Awaited::Barrier, Location::caller());
        async move {
            let arrival = self.arrivals.get() + 1;
            self.arrivals.set(arrival);
            let last = arrival.next_multiple_of(self.size);
            if arrival == last {
                self.waiters.wake_all();
            }
            wait_until(&self.waiters, label, || self.arrivals.get() >= last).await;
            BarrierWaitResult(arrival == last)
        }
    }
}

debug_by_name!(Barrier);
