//! A small seeded generator, and a hash of two numbers.

/// SplitMix64. The code is ours so that a seed means the same in every build.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rng(pub(crate) u64);

impl Rng {
    #[inline]
    pub(crate) fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    #[inline]
    pub(crate) fn up_to(&mut self, most: u64) -> u64 {
        ((u128::from(self.next()) * (u128::from(most) + 1)) >> 64) as u64
    }

    pub(crate) fn chance(&mut self, probability: f64) -> bool {
        ((self.next() >> 11) as f64) < probability * (1u64 << 53) as f64
    }

    /// `items` must not be empty.
    pub(crate) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.up_to(items.len() as u64 - 1) as usize]
    }

    /// [`Self::pick`] for items that are in no slice.
    pub(crate) fn pick_from<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> T {
        let at = self.up_to(items.clone().count() as u64 - 1);
        items.nth(at as usize).expect("they were counted just now")
    }
}

/// Hashes two numbers into one.
#[inline]
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    Rng(Rng(a).next() ^ b).next()
}
