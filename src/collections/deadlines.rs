use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

/// A min-queue for keys that mostly arrive in rising order and are often withdrawn at once.
///
/// Withdrawal is lazy: the owner says which keys are still live when it looks at the front.
pub(crate) struct Deadlines<K> {
    /// The last key pushed, held aside because a timeout is usually dropped before the next.
    newest: Option<K>,
    /// Keys that arrived in order.
    sorted: VecDeque<K>,
    /// The others.
    stragglers: BinaryHeap<Reverse<K>>,
    /// About how many of the stored keys have been withdrawn.
    dead: usize,
}

impl<K: Ord> Default for Deadlines<K> {
    fn default() -> Self {
        Self { newest: None, sorted: VecDeque::new(), stragglers: BinaryHeap::new(), dead: 0 }
    }
}

impl<K: Ord + Copy> Deadlines<K> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        usize::from(self.newest.is_some()) + self.sorted.len() + self.stragglers.len()
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, key: K) {
        if let Some(older) = self.newest.replace(key) {
            self.store(older);
        }
    }

    #[inline(never)]
    fn store(&mut self, key: K) {
        if self.sorted.back().is_none_or(|last| *last <= key) {
            self.sorted.push_back(key);
        } else {
            self.stragglers.push(Reverse(key));
        }
    }

    /// Notes that the key that `is_it` accepts has died. Returns whether it is time to `purge`.
    #[inline(always)]
    pub(crate) fn withdraw(&mut self, is_it: impl FnOnce(&mut K) -> bool) -> bool {
        if self.newest.take_if(is_it).is_some() {
            return false;
        }
        self.dead += 1;
        self.dead > 64 && self.dead * 3 > self.len() * 2
    }

    #[cold]
    pub(crate) fn purge(&mut self, mut is_live: impl FnMut(K) -> bool) {
        self.sorted.retain(|key| is_live(*key));
        self.stragglers.retain(|key| is_live(key.0));
        self.dead = 0;
    }

    /// The least key, live or not.
    #[inline]
    pub(crate) fn first(&self) -> Option<K> {
        let least = |a: Option<K>, b: Option<K>| match (a, b) {
            (Some(a), Some(b)) => Some(a.min(b)),
            _ => a.or(b),
        };
        let stored = least(self.sorted.front().copied(), self.stragglers.peek().map(|key| key.0));
        least(stored, self.newest)
    }

    /// Removes `first`, which must be what [`Self::first`] returned.
    #[inline]
    pub(crate) fn remove_first(&mut self, first: K, was_live: bool) {
        self.dead = self.dead.saturating_sub(usize::from(!was_live));
        if self.sorted.front() == Some(&first) {
            self.sorted.pop_front();
        } else if self.newest == Some(first) {
            self.newest = None;
        } else {
            self.stragglers.pop();
        }
    }

    /// Every key, live or not, in no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = K> {
        let stragglers = self.stragglers.iter().map(|key| &key.0);
        self.newest.iter().chain(&self.sorted).chain(stragglers).copied()
    }

    pub(crate) fn shrink(&mut self) {
        self.sorted.shrink_to_fit();
        self.stragglers.shrink_to_fit();
    }
}
