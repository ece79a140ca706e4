use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

/// This many keys stay in the processor's nearest cache, and sort in microseconds.
const RUN: usize = 1024;
/// Fewer keys than this are not worth an allocation.
const SHORTEST_RUN: usize = 64;

/// Keys that were pushed at about the same time. The run with the least key is the greatest, as a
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

/// Where the least key is.
fn least_of<K: Ord>(keys: &[K]) -> Option<usize> {
    keys.iter().enumerate().min_by_key(|(_, key)| *key).map(|(index, _)| index)
}

/// A min-queue of distinct keys, many of which are withdrawn before their turn.
///
/// One large heap would miss the cache at every level. So recent keys are kept apart, and become a
/// run whenever there are enough; the runs are merged as keys are removed. Nothing is put in order
/// until its least key is removed.
///
/// Withdrawal is lazy: the owner says which keys are still live when it looks at the front.
pub(crate) struct Deadlines<K> {
    /// The last key pushed, held aside because a timeout is usually dropped before the next.
    newest: Option<K>,
    /// The recent keys, the least first, until one is removed.
    pile: Vec<K>,
    /// The recent keys from then on, if they were too few for a run. It or the pile is empty.
    heap: BinaryHeap<Reverse<K>>,
    runs: BinaryHeap<Run<K>>,
    len: usize,
    /// About how many of the keys have been withdrawn.
    dead: usize,
}

impl<K: Ord> Default for Deadlines<K> {
    fn default() -> Self {
        let (heap, runs) = Default::default();
        Self { newest: None, pile: Vec::new(), heap, runs, len: 0, dead: 0 }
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
    fn store(&mut self, mut key: K) {
        if self.heap.is_empty() {
            if let Some(least) = self.pile.first_mut().filter(|least| key < **least) {
                mem::swap(least, &mut key);
            }
            self.pile.push(key);
        } else {
            self.heap.push(Reverse(key));
            if self.heap.len() == RUN {
                self.pile_up(|_| true);
            }
        }
        if self.pile.len() == RUN {
            self.make_run();
        }
    }

    fn make_run(&mut self) {
        self.runs.push(Run {
            least: self.pile[0],
            rest: self.pile[1..].to_vec(),
            is_sorted: false,
        });
        self.pile.clear();
    }

    /// Moves the heap to the pile, and keeps only the keys that `is_live` accepts.
    fn pile_up(&mut self, is_live: impl FnMut(&K) -> bool) {
        self.pile.extend(self.heap.drain().map(|key| key.0));
        self.pile.retain(is_live);
        least_of(&self.pile).inspect(|least| self.pile.swap(0, *least));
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
        self.pile_up(|key| is_live(*key));
        self.len = usize::from(self.newest.is_some()) + self.pile.len();
        for Run { least, rest: mut keys, is_sorted } in mem::take(&mut self.runs) {
            keys.push(least);
            keys.retain(|key| is_live(*key));
            self.len += keys.len();
            if let Some(least) = least_of(&keys).map(|least| keys.remove(least)) {
                keys.shrink_to_fit();
                self.runs.push(Run { least, rest: keys, is_sorted });
            }
        }
        self.dead = 0;
    }

    /// The least key, live or not.
    #[inline(always)]
    pub(crate) fn first(&self) -> Option<K> {
        if self.len == usize::from(self.newest.is_some()) {
            return self.newest;
        }
        let recent = self.heap.peek().map(|key| &key.0).or(self.pile.first());
        let stored = match (recent, self.runs.peek()) {
            (Some(recent), Some(run)) => run.least.min(*recent),
            (recent, run) => *recent.or(run.map(|run| &run.least))?,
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
        self.remove_stored(first)
    }

    fn remove_stored(&mut self, first: K) -> Option<[K; 2]> {
        if self.pile.first() == Some(&first) {
            if self.pile.len() < SHORTEST_RUN {
                self.heap.extend(self.pile.drain(..).skip(1).map(Reverse));
                return None;
            }
            self.make_run();
        } else if self.heap.peek() == Some(&Reverse(first)) {
            self.heap.pop();
            return None;
        }
        let mut run = self.runs.peek_mut().expect("the first key is in a run");
        if !mem::replace(&mut run.is_sorted, true) {
            run.rest.sort_unstable_by(|a, b| b.cmp(a));
        }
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
        let recent = self.pile.iter().chain(self.heap.iter().map(|key| &key.0));
        self.newest.iter().chain(recent).chain(runs).copied()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn long_timers_among_short_ones_take_little_more_than_their_own_size() {
        let mut queue = Deadlines::default();
        let room = |queue: &Deadlines<u64>| {
            let runs: usize = queue.runs.iter().map(|run| run.rest.capacity()).sum();
            (runs + queue.pile.capacity() + queue.heap.capacity()) * size_of::<u64>()
                + queue.runs.capacity() * size_of::<Run<u64>>()
        };
        for short in 0..100_000 {
            queue.push(short);
            queue.push(u64::MAX - short);
            assert_eq!(queue.first(), Some(short));
            queue.remove_first(short, true);
        }
        assert!(room(&queue) < 110_000 * size_of::<u64>());
        queue.purge(|_| false);
        assert!(room(&queue) <= 2 * RUN * size_of::<u64>());
    }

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
