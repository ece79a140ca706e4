//! Seeded sequences of create, reset and drop, against a sorted list.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake};
use std::time::Duration;

use fastrand::Rng;
use phaseloop::Wait;
use phaseloop::time::{Instant, Sleep, consume, sleep_until};

use crate::log::paused;

thread_local! {
    static FIRED: RefCell<Vec<(usize, Instant)>> = const { RefCell::new(Vec::new()) };
}

struct Records(usize);

impl Wake for Records {
    fn wake(self: Arc<Self>) {
        FIRED.with_borrow_mut(|fired| fired.push((self.0, Instant::now())));
    }
}

/// From a nanosecond to days, often next to a power of two, where timer structures have edges.
fn duration(random: &mut Rng, max_bits: u32) -> Duration {
    let scale = 1 << random.u32(..max_bits);
    Duration::from_nanos(if random.bool() {
        random.u64(..=scale)
    } else {
        scale + random.u64(..3) - 1
    })
}

struct Timers {
    random: Rng,
    max_bits: u32,
    sleeps: Vec<Option<Pin<Box<Sleep>>>>,
    /// The model: each waiting sleep by its deadline and the count of its arming.
    armed: BTreeMap<(Instant, usize), usize>,
    armings: usize,
}

impl Timers {
    fn deadline(&mut self) -> Instant {
        let offset = duration(&mut self.random, self.max_bits);
        match self.random.u8(..8) {
            0 => Instant::now().checked_sub(offset.min(Duration::from_secs(1))).unwrap(),
            1 | 2 if !self.armed.is_empty() => {
                self.armed.keys().nth(self.random.usize(..self.armed.len())).unwrap().0
            }
            _ => Instant::now() + offset,
        }
    }

    fn change(&mut self) {
        let (slot, deadline) = (self.random.usize(..self.sleeps.len()), self.deadline());
        self.armed.retain(|_, armed| *armed != slot);
        match (self.random.u8(..5), &mut self.sleeps[slot]) {
            (0, sleep) => return *sleep = None,
            (1 | 2, Some(sleep)) => sleep.as_mut().reset(deadline),
            (_, sleep) => *sleep = Some(Box::pin(sleep_until(deadline))),
        }
        let waker = Arc::new(Records(slot)).into();
        assert!(
            self.sleeps[slot]
                .as_mut()
                .unwrap()
                .as_mut()
                .poll(&mut Context::from_waker(&waker))
                .is_pending()
        );
        self.armings += 1;
        self.armed.insert((deadline, self.armings), slot);
    }

    /// Takes from the model what is due at `now`.
    fn due(&mut self, now: Instant) -> Vec<(usize, Instant)> {
        let later = self.armed.split_off(&(now, usize::MAX));
        std::mem::replace(&mut self.armed, later).into_values().map(|slot| (slot, now)).collect()
    }
}

#[test]
fn timers_fire_exactly_on_time_and_in_order() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let sleeps = (0..random.usize(1..200)).map(|_| None).collect();
        let mut timers = Timers {
            max_bits: random.u32(4..50),
            random,
            sleeps,
            armed: BTreeMap::new(),
            armings: 0,
        };
        let event_loop = paused();
        // The first turn has two timers phases; the model has one a turn.
        event_loop.block_on(phaseloop::yield_now());
        event_loop.turn(Wait::No);
        for _ in 0..100 {
            let before = event_loop.enter(|| {
                (0..timers.random.usize(..12)).for_each(|_| timers.change());
                if timers.random.u8(..4) == 0 {
                    consume(duration(&mut timers.random, timers.max_bits));
                }
                Instant::now()
            });
            let next = timers.armed.keys().next().map(|&(deadline, _)| deadline.max(before));
            assert_eq!(event_loop.is_alive(), next.is_some(), "seed {seed}");
            event_loop.turn(Wait::Yes);
            assert_eq!(FIRED.take(), timers.due(next.unwrap_or(before)), "seed {seed}");
        }
    }
}
