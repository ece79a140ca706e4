//! Maps, sorting and threads in forms that are quick to compile. std compiles thousands of lines
//! for each type of `BTreeMap`, each `sort` call and each thread's closure, and every user's build
//! pays for them.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};
use std::{io, thread};

/// A hash map for keys that no outsider chooses. Unlike std's default, making one needs no system
/// call.
pub(crate) type Map<K, V> = HashMap<K, V, BuildHasherDefault<Multiply>>;
pub(crate) type Set<T> = HashSet<T, BuildHasherDefault<Multiply>>;

/// Hashes with one multiplication for each word.
#[derive(Default)]
pub(crate) struct Multiply(u64);

impl Hasher for Multiply {
    #[inline]
    fn write_u64(&mut self, word: u64) {
        // Both halves count, since a table uses a hash's lowest bits and its highest.
        let product = u128::from(self.0 ^ word) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    #[inline]
    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            self.write_u64(chunk.iter().fold(1, |word, byte| word << 8 | u64::from(*byte)));
        }
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

/// A stable sort for paths that are not hot.
pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (a, b) in sorting_swaps(items.len(), &|a, b| compare(&items[a], &items[b])) {
        items.swap(a, b);
    }
}

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

pub(crate) fn ascending<'a>(numbers: impl Iterator<Item = &'a u64>) -> Vec<u64> {
    let mut numbers = Vec::from_iter(numbers.copied());
    sort_by(&mut numbers, Ord::cmp);
    numbers
}

fn sorting_swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut swaps = Vec::new();
    if (1..count).all(|at| compare(at - 1, at).is_le()) {
        return swaps;
    }
    // For each place, where its item is now.
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|a, b| compare(*a, *b));
    for start in 0..count {
        let mut place = start;
        while sources[place] != start && sources[place] != place {
            swaps.push((place, sources[place]));
            place = std::mem::replace(&mut sources[place], place);
        }
        sources[place] = place;
    }
    swaps
}

/// Starts a detached thread.
pub(crate) fn spawn_thread(
    name: &str,
    stack_size: Option<usize>,
    work: Box<dyn FnOnce() + Send>,
) -> io::Result<()> {
    let mut builder = thread::Builder::new().name(name.into());
    if let Some(size) = stack_size {
        builder = builder.stack_size(size);
    }
    builder.spawn(work).map(drop)
}

#[cfg(test)]
mod tests {
    use std::hash::BuildHasher;

    use super::*;

    #[test]
    fn sorts_as_std_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 0..200 {
            let mut ours = Vec::from_iter((0..length).map(|place| (random.u8(..20), place)));
            let mut theirs = ours.clone();
            sort_by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }

    #[test]
    fn keys_that_differ_in_any_bits_are_spread() {
        for shift in 0..54 {
            let hash = |key: u64| BuildHasherDefault::<Multiply>::new().hash_one(key << shift);
            let buckets = Set::from_iter((0..1024).map(|key| hash(key) % 1024));
            assert!(buckets.len() > 256, "{shift}: {}", buckets.len());
        }
    }
}
