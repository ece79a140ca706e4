//! Futures that are started, polled and cancelled at random, with a log of all that can be seen.

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

/// A result, which may be a guard or a permit, and is kept for a while.
pub(crate) trait Kept {}
impl<T> Kept for T {}

type Operation<'a> = Pin<Box<dyn Future<Output = (String, Box<dyn Kept + 'a>)> + 'a>>;

struct Reporter(usize, Arc<Mutex<Vec<usize>>>);

impl Wake for Reporter {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().push(self.0);
    }
}

pub(crate) struct World<'a> {
    random: fastrand::Rng,
    /// Each with the number of its latest waker.
    pending: Vec<(usize, Operation<'a>)>,
    kept: Vec<Box<dyn Kept + 'a>>,
    woken: Arc<Mutex<Vec<usize>>>,
    log: Vec<String>,
    /// tokio's `watch` wakes its receivers in a random order.
    pub(crate) sorts_wakes: bool,
}

impl<'a> World<'a> {
    pub(crate) fn new(seed: u64) -> Self {
        let (pending, kept, woken, log) = Default::default();
        Self {
            random: fastrand::Rng::with_seed(seed),
            pending,
            kept,
            woken,
            log,
            sorts_wakes: false,
        }
    }

    pub(crate) fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    pub(crate) fn note(&mut self, seen: impl Debug) {
        self.log.push(format!("{seen:?}"));
    }

    pub(crate) fn keep<T: 'a, E: Debug>(&mut self, result: Result<T, E>) {
        self.note(result.as_ref().map(|_| ()));
        self.kept.extend(result.ok().map(|value| Box::new(value) as _));
    }

    /// Adds a future, whose output is shown by `show` and then kept.
    pub(crate) fn start<T: 'a>(
        &mut self,
        future: impl Future<Output = T> + 'a,
        show: fn(&T) -> String,
    ) {
        let operation = async move {
            let output = future.await;
            (show(&output), Box::new(output) as _)
        };
        self.pending.push((usize::MAX, Box::pin(operation)));
        if self.below(4) > 0 {
            self.poll(self.pending.len() - 1);
        }
    }

    fn poll(&mut self, index: usize) {
        let number = self.log.len();
        let waker = Waker::from(Arc::new(Reporter(number, self.woken.clone())));
        self.pending[index].0 = number;
        let polled = self.pending[index].1.as_mut().poll(&mut Context::from_waker(&waker));
        self.note((index, polled.is_ready()));
        if let Poll::Ready((shown, output)) = polled {
            drop(self.pending.remove(index));
            self.log.push(shown);
            self.kept.push(output);
        }
    }

    /// Mixes calls of `act` with polls, cancellations and drops, and logs `state` after each.
    pub(crate) fn run<S: Debug>(
        mut self,
        mut act: impl FnMut(&mut Self),
        state: impl Fn() -> S,
    ) -> Vec<String> {
        for _ in 0..150 {
            let (choice, any) = (self.below(10), self.below(1 << 16));
            match (choice, self.pending.len(), self.kept.len()) {
                (0..3, count @ 1.., _) => self.poll(any % count),
                (3, count @ 1.., _) => drop(self.pending.remove(any % count)),
                (4..6, _, count @ 1..) => drop(self.kept.remove(any % count)),
                _ => act(&mut self),
            }
            let mut woken = std::mem::take(&mut *self.woken.lock().unwrap());
            // Only the first wake of a future's latest waker means anything.
            woken.retain(|number| {
                let future = self.pending.iter_mut().find(|(latest, _)| latest == number);
                future.map(|(latest, _)| *latest = usize::MAX).is_some()
            });
            if self.sorts_wakes {
                woken.sort_unstable();
            }
            self.note(("woken", woken, state()));
        }
        self.log
    }
}
