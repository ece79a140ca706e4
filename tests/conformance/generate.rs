//! Seeded random scenarios. Unlike the recorded ones, they include the left-out classes.

use fastrand::Rng;
use phaseloop::Checkpoint;

use crate::model;
use crate::scenario::{Body, Callback, Op, Scenario, Source};

/// The kinds of op that `Generator::op` numbers. Node 10 was recorded with only the first few.
const KINDS: usize = 14;
const NODE10_KINDS: usize = 4;
/// Sets of durations that make ties common, and that span the levels of a timer wheel.
const DURATIONS: [&[u64]; 4] =
    [&[0, 1], &[0, 1, 2, 3, 5], &[5, 10, 15, 20], &[1, 63, 64, 65, 4095, 4097]];

pub(crate) fn scenario(seed: u64, checkpoint: Checkpoint) -> Scenario {
    let mut random = Rng::with_seed(seed);
    let kinds = if matches!(checkpoint, Checkpoint::AfterBatch) { NODE10_KINDS } else { KINDS };
    let size = random.usize(3..60);
    let mut generator = Generator {
        // Each scenario favours a few kinds, so that they meet each other.
        menu: (0..random.usize(4..20)).map(|_| random.usize(..kinds)).collect(),
        durations: DURATIONS[random.usize(..DURATIONS.len())],
        unref_percent: if kinds == KINDS { random.u8(..40) } else { 0 },
        random,
        labels: 0,
        is_timeout: Vec::new(),
        events: 0,
    };
    let main = generator.body(size, false);
    Scenario { name: format!("random-{seed}"), expect: model::simulate(&main, checkpoint), main }
}

struct Generator {
    random: Rng,
    menu: Vec<usize>,
    durations: &'static [u64],
    unref_percent: u8,
    labels: usize,
    /// For each id given out, whether it may be refreshed.
    is_timeout: Vec<bool>,
    events: usize,
}

impl Generator {
    fn body(&mut self, mut size: usize, repeats: bool) -> Body {
        let mut ops = vec![self.log()];
        while size > 0 {
            let nested = self.random.usize(..size).min(self.random.usize(..size));
            let op = self.op(nested, repeats);
            size -= 1 + if matches!(op, Op::Schedule(_)) { nested } else { 0 };
            let suspends = matches!(op, Op::Await(_) | Op::Wait(_));
            ops.push(op);
            if suspends {
                ops.push(self.log());
            }
        }
        ops.into()
    }

    fn log(&mut self) -> Op {
        self.labels += 1;
        Op::Log(self.labels.to_string())
    }

    fn op(&mut self, nested: usize, repeats: bool) -> Op {
        let ms = self.durations[self.random.usize(..self.durations.len())];
        let once = [
            Source::Tick,
            Source::Micro,
            Source::Immediate,
            Source::Timeout { ms },
            Source::Io,
            Source::Close,
        ];
        let id = self.is_timeout.len().saturating_sub(self.random.usize(1..5));
        match self.menu[self.random.usize(..self.menu.len())] {
            kind @ 0..6 => self.schedule(once[kind], nested, repeats),
            6 if !repeats => {
                let times = self.random.u64(1..4);
                self.schedule(Source::Interval { ms, times }, nested, repeats)
            }
            7 => Op::Await(once[self.random.usize(..once.len())]),
            8 => Op::Busy(ms),
            9 => Op::Cancel(id.to_string()),
            10 if self.is_timeout.get(id) == Some(&true) => Op::Refresh(id.to_string()),
            11 if !repeats => {
                self.events += 1;
                Op::Wait(self.events.to_string())
            }
            11 | 12 => Op::Fire(self.random.usize(1..=self.events + 1).to_string()),
            _ => Op::Now,
        }
    }

    fn schedule(&mut self, source: Source, nested: usize, repeats: bool) -> Op {
        let is_interval = matches!(source, Source::Interval { .. });
        let is_timeout = matches!(source, Source::Timeout { .. });
        let has_handle = is_interval || is_timeout || matches!(source, Source::Immediate);
        let id = (has_handle && !repeats).then(|| {
            self.is_timeout.push(is_timeout);
            (self.is_timeout.len() - 1).to_string()
        });
        let unref = has_handle && self.random.u8(..100) < self.unref_percent;
        Op::Schedule(Callback {
            source,
            id,
            unref,
            body: self.body(nested, repeats || is_interval),
        })
    }
}
