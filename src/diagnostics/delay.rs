use std::fmt;
use std::time::Duration;

/// Each doubling of a stretch's length is split into 2 to this power of buckets.
const PRECISION: u32 = 4;

/// How long an event had to wait for the loop, had it come at a random moment.
///
/// An event that comes while the loop sleeps waits for nothing, and one that comes during a turn
/// waits for the rest of that turn. So every moment counts alike, and a million quick turns do
/// not hide a slow one. See [`Monitor`](super::Monitor) for an example.
#[derive(Clone, Default)]
pub struct Delay {
    /// The number and the total nanoseconds of the busy stretches of about one length.
    buckets: Vec<(u64, u64)>,
    longest: Duration,
    pub(super) active: Duration,
    pub(super) idle: Duration,
}

impl Delay {
    pub(super) fn add_busy(&mut self, stretch: Duration) {
        let nanos = stretch.as_nanos() as u64;
        let shift = (nanos | 1).ilog2().saturating_sub(PRECISION);
        let index = ((u64::from(shift) << PRECISION) + (nanos >> shift)) as usize;
        if self.buckets.len() <= index {
            self.buckets.resize(index + 1, (0, 0));
        }
        self.buckets[index].0 += 1;
        self.buckets[index].1 += nanos;
        self.longest = self.longest.max(stretch);
        self.active += stretch;
    }

    /// The number and the mean nanoseconds of each bucket's stretches, longest first.
    fn stretches(&self) -> impl Iterator<Item = (f64, f64)> {
        let used = self.buckets.iter().rev().filter(|(count, _)| *count > 0);
        used.map(|&(count, total)| (count as f64, total as f64 / count as f64))
    }

    fn total_nanos(&self) -> f64 {
        (self.active + self.idle).as_nanos() as f64
    }

    /// The delay that was not exceeded for `percent` of the time, to within 7%.
    ///
    /// # Panics
    /// Unless `percent` is from 0 to 100.
    #[track_caller]
    pub fn percentile(&self, percent: f64) -> Duration {
        assert!((0.0..=100.0).contains(&percent), "a percentile is from 0 to 100, not {percent}");
        if percent == 100.0 {
            return self.longest;
        }
        // A stretch of length L delays by more than D for a time of L - D. Solve for the D at
        // which those times add up to the share that may exceed it.
        let allowed = self.total_nanos() * (1.0 - percent / 100.0);
        let (mut number, mut total, mut delay) = (0.0, 0.0, 0.0);
        for (count, length) in self.stretches() {
            if delay >= length {
                break;
            }
            number += count;
            total += count * length;
            delay = (total - allowed) / number;
        }
        Duration::from_nanos(delay.round() as u64)
    }

    /// The mean delay.
    pub fn mean(&self) -> Duration {
        let area: f64 = self.stretches().map(|(count, length)| count * length * length / 2.0).sum();
        Duration::from_nanos((area / self.total_nanos().max(1.0)).round() as u64)
    }

    /// The longest that the loop went without a break between turns or a sleep.
    pub fn max(&self) -> Duration {
        self.longest
    }
}

impl fmt::Debug for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delay")
            .field("p50", &self.percentile(50.0))
            .field("p99", &self.percentile(99.0))
            .field("max", &self.max())
            .finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_looking_at_every_microsecond() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let idle = random.u64(..50_000);
            let mut delay = Delay { idle: Duration::from_micros(idle), ..Delay::default() };
            let mut samples = vec![0; idle as usize];
            for _ in 0..random.usize(1..60) {
                let scale = random.u32(4..14);
                let micros = random.u64(1..1 << scale);
                delay.add_busy(Duration::from_micros(micros));
                samples.extend(1..=micros);
            }
            samples.sort_unstable();
            let check = |found: Duration, exact: u64| {
                let found = found.as_micros() as u64;
                assert!(found.abs_diff(exact) <= exact * 7 / 100 + 2, "{seed}: {found}, {exact}");
            };
            for percent in [0.0, 10.0, 50.0, 90.0, 99.0, 99.9, 100.0] {
                let rank = ((samples.len() - 1) as f64 * percent / 100.0) as usize;
                check(delay.percentile(percent), samples[rank]);
            }
            check(delay.mean(), samples.iter().sum::<u64>() / samples.len() as u64);
        }
    }
}
