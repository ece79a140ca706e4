use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

/// A heap of this many keys stays in the processor's nearest cache, and sorts in microseconds.
const RUN: usize = 512;

/// Sorted keys. The run with the least key is the greatest, as a `BinaryHeap` wants.
struct Run<K> {
    least: K,
    /// In falling order.
    rest: Vec<K>,
}

impl<K: Ord> Ord for Run<K> {
    #[inline]
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        other.least.cmp(&self.least)
    }
}

impl<K: Ord> PartialOrd for Run<K> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord> PartialEq for Run<K> {
    fn eq(&self, other: &Self) -> bool {
        self.least == other.least
    }
}

impl<K: Ord> Eq for Run<K> {}

/// A min-queue of distinct keys, many of which are withdrawn before their turn.
///
/// One large heap would miss the cache at every level. So a small heap takes new keys, and is
/// sorted into a run whenever it is full; the runs are merged as keys are removed.
///
/// Withdrawal is lazy: the owner says which keys are still live when it looks at the front.
pub(crate) struct Deadlines<K> {
    /// The last key pushed, held aside because a timeout is usually dropped before the next.
    newest: Option<K>,
    recent: BinaryHeap<Reverse<K>>,
    runs: BinaryHeap<Run<K>>,
    len: usize,
    /// About how many of the keys have been withdrawn.
    dead: usize,
}

impl<K: Ord> Default for Deadlines<K> {
    fn default() -> Self {
        Self { newest: None, recent: BinaryHeap::new(), runs: BinaryHeap::new(), len: 0, dead: 0 }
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
        self.recent.push(Reverse(key));
        if self.recent.len() == RUN {
            let mut keys: Vec<_> = self.recent.drain().map(|key| key.0).collect();
            keys.sort_unstable_by_key(|key| Reverse(*key));
            self.add_run(keys);
        }
    }

    fn add_run(&mut self, mut keys: Vec<K>) {
        self.runs.extend(keys.pop().map(|least| Run { least, rest: keys }));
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
        self.recent.retain(|key| is_live(key.0));
        self.len = usize::from(self.newest.is_some()) + self.recent.len();
        self.dead = 0;
        for Run { least, rest: mut keys } in std::mem::take(&mut self.runs) {
            keys.push(least);
            keys.retain(|key| is_live(*key));
            keys.shrink_to_fit();
            self.len += keys.len();
            self.add_run(keys);
        }
    }

    /// The least key, live or not.
    #[inline(always)]
    pub(crate) fn first(&self) -> Option<K> {
        let least = |a: Option<K>, b: Option<K>| match (a, b) {
            (Some(a), Some(b)) => Some(a.min(b)),
            _ => a.or(b),
        };
        let stored =
            least(self.recent.peek().map(|key| key.0), self.runs.peek().map(|run| run.least));
        least(stored, self.newest)
    }

    /// Removes `first`, which must be what [`Self::first`] returned. If it led a run, returns the
    /// two keys that now do, which will leave in as many steps as there are runs, or twice that.
    #[inline(always)]
    pub(crate) fn remove_first(&mut self, first: K, was_live: bool) -> Option<[K; 2]> {
        self.len -= 1;
        self.dead = self.dead.saturating_sub(usize::from(!was_live));
        if self.newest == Some(first) {
            self.newest = None;
        } else if self.recent.peek() == Some(&Reverse(first)) {
            self.recent.pop();
        } else {
            return self.advance_first_run();
        }
        None
    }

    fn advance_first_run(&mut self) -> Option<[K; 2]> {
        let mut run = self.runs.peek_mut().expect("the first key is in a run");
        let Some(next) = run.rest.pop() else {
            PeekMut::pop(run);
            return None;
        };
        run.least = next;
        // One far-off key must not keep a whole run's memory.
        if run.rest.len() * 16 < run.rest.capacity() {
            run.rest.shrink_to_fit();
        }
        Some([next, *run.rest.last()?])
    }

    /// Every key, live or not, in no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = K> {
        let runs = self.runs.iter().flat_map(|run| run.rest.iter().chain([&run.least]));
        self.newest.iter().chain(self.recent.iter().map(|key| &key.0)).chain(runs).copied()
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
