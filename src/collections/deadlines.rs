use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

/// This many keys stay in the processor's nearer caches, and sort in some tens of microseconds.
const RUN: usize = 2048;
/// A run's buffer of up to this many keys is not worth shrinking.
const SMALL: usize = 32;

/// Keys that were pushed one after another. The run with the least key is the greatest, as a
/// `BinaryHeap` wants.
struct Run<K> {
    least: K,
    rest: Vec<K>,
    /// Whether `rest` is in falling order.
    is_sorted: bool,
}

impl<K: Ord> Ord for Run<K> {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        other.least.cmp(&self.least)
    }
}

impl<K: Ord> PartialOrd for Run<K> {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord> PartialEq for Run<K> {
    fn eq(&self, other: &Self) -> bool {
        self.least == other.least
    }
}

impl<K: Ord> Eq for Run<K> {}

impl<K: Ord + Copy> Run<K> {
    /// What is left of it, in no more memory than that needs.
    fn retain(self, is_live: impl FnMut(&K) -> bool) -> Option<Self> {
        let Self { least, mut rest, is_sorted } = self;
        rest.push(least);
        rest.retain(is_live);
        let least = rest.remove((0..rest.len()).min_by_key(|index| rest[*index])?);
        rest.shrink_to_fit();
        Some(Self { least, rest, is_sorted })
    }
}

/// A min-queue of distinct keys, many of which are withdrawn before their turn.
///
/// One large heap would miss the cache at every level. So new keys are appended to a run, which is
/// sorted only when its least key is removed. The runs are merged as keys are removed.
///
/// Withdrawal is lazy: the owner says which keys are still live when it looks at the front.
pub(crate) struct Deadlines<K> {
    /// The last key pushed, held aside because a timeout is usually dropped before the next.
    newest: Option<K>,
    /// The run that takes new keys.
    open: Option<Run<K>>,
    runs: BinaryHeap<Run<K>>,
    /// The empty buffer of the last run that ended, for the next that opens.
    spare: Vec<K>,
    len: usize,
    /// About how many of the keys have been withdrawn.
    dead: usize,
}

impl<K: Ord> Default for Deadlines<K> {
    fn default() -> Self {
        Self {
            newest: None,
            open: None,
            runs: BinaryHeap::new(),
            spare: Vec::new(),
            len: 0,
            dead: 0,
        }
    }
}

impl<K: Ord + Copy> Deadlines<K> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, key: K) {
        self.len += 1;
        if let Some(older) = self.newest.replace(key) {
            self.store(older);
        }
    }

    #[inline(never)]
    fn store(&mut self, key: K) {
        let Some(open) = &mut self.open else {
            self.open =
                Some(Run { least: key, rest: mem::take(&mut self.spare), is_sorted: false });
            return;
        };
        open.rest.push(if key < open.least { mem::replace(&mut open.least, key) } else { key });
        if open.rest.len() == RUN {
            self.runs.extend(self.open.take());
        }
    }

    /// Notes that the key that `is_it` accepts has died. Returns whether it is time to `purge`.
    #[inline(always)]
    pub(crate) fn withdraw(&mut self, is_it: impl FnOnce(&mut K) -> bool) -> bool {
        if self.newest.take_if(is_it).is_some() {
            self.len -= 1;
            return false;
        }
        self.dead += 1;
        self.dead > 64 && self.dead * 3 > self.len * 2
    }

    /// Drops the dead keys, and the memory that they took.
    #[cold]
    pub(crate) fn purge(&mut self, mut is_live: impl FnMut(K) -> bool) {
        let mut retain = |run: Run<K>| run.retain(|key| is_live(*key));
        self.open = self.open.take().and_then(&mut retain);
        self.runs = mem::take(&mut self.runs).into_iter().filter_map(retain).collect();
        self.len = usize::from(self.newest.is_some())
            + self.all_runs().map(|run| run.rest.len() + 1).sum::<usize>();
        self.dead = 0;
    }

    /// The least key, live or not.
    #[inline(always)]
    pub(crate) fn first(&self) -> Option<K> {
        if self.len == usize::from(self.newest.is_some()) {
            return self.newest;
        }
        let stored = match (&self.open, self.runs.peek()) {
            (Some(open), Some(run)) => open.least.min(run.least),
            (open, run) => open.as_ref().or(run)?.least,
        };
        Some(self.newest.map_or(stored, |newest| newest.min(stored)))
    }

    /// Removes `first`, which must be what [`Self::first`] returned. If it led a run, returns the
    /// two keys that now do, which will leave in about as many steps as there are runs, and twice
    /// as many.
    #[inline(always)]
    pub(crate) fn remove_first(&mut self, first: K, was_live: bool) -> Option<[K; 2]> {
        self.len -= 1;
        self.dead = self.dead.saturating_sub(usize::from(!was_live));
        if self.newest == Some(first) {
            self.newest = None;
            return None;
        }
        self.advance_run(first)
    }

    fn advance_run(&mut self, first: K) -> Option<[K; 2]> {
        if let Some(open) = self.open.take_if(|open| open.least == first) {
            self.runs.push(open);
        }
        let mut run = self.runs.peek_mut().expect("the first key is in a run");
        if !mem::replace(&mut run.is_sorted, true) {
            run.rest.sort_unstable_by(|a, b| b.cmp(a));
        }
        let Some(next) = run.rest.pop() else {
            self.spare = PeekMut::pop(run).rest;
            return None;
        };
        run.least = next;
        // One far-off key must not keep a whole run's memory.
        if run.rest.capacity() > SMALL.max(run.rest.len() * 16) {
            run.rest.shrink_to_fit();
        }
        Some([next, *run.rest.last()?])
    }

    fn all_runs(&self) -> impl Iterator<Item = &Run<K>> {
        self.open.iter().chain(&self.runs)
    }

    /// Every key, live or not, in no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = K> {
        let stored = self.all_runs().flat_map(|run| run.rest.iter().chain([&run.least]));
        self.newest.iter().chain(stored).copied()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn live_keys_come_out_in_order_across_runs_and_purges() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut queue, mut live) = (Deadlines::default(), BTreeSet::new());
        for serial in 0..60_000_u32 {
            // It grows for a while, and then drains.
            let pushes = if serial / 10_000 % 2 == 0 { 7 } else { 2 };
            let key = (random.u16(..), serial);
            if random.u8(..10) < pushes {
                queue.push(key);
                live.insert(key);
            } else if let Some(&doomed) = live.range(key..).next().filter(|_| random.bool()) {
                live.remove(&doomed);
                if queue.withdraw(|newest| *newest == doomed) || serial % 5000 == 0 {
                    queue.purge(|key| live.contains(&key));
                    assert_eq!(queue.iter().count(), queue.len());
                }
            } else if let Some(first) = queue.first() {
                let was_live = live.contains(&first);
                queue.remove_first(first, was_live);
                assert!(!was_live || live.pop_first() == Some(first));
            }
        }
        assert!(live.iter().all(|key| queue.iter().any(|stored| stored == *key)));
    }
}
