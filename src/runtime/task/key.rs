use crate::runtime::remote::LoopId;

/// Names a task in one word, which is all that its waker holds.
///
/// A key owns nothing and is looked up with bounds checks at each use, so a stale one is
/// harmless. The generation only makes it unlikely (1 in 2^18) to wake a later task needlessly.
///
/// From the top: generation, loop index, chunk, block, and a set bit that no pointer has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TaskKey(pub(super) u64);

const BLOCK_BITS: u32 = 9;
const CHUNK_BITS: u32 = 22;
const CHUNK_SHIFT: u32 = 1 + BLOCK_BITS;
const LOOP_SHIFT: u32 = CHUNK_SHIFT + CHUNK_BITS;
const GENERATION_SHIFT: u32 = LOOP_SHIFT + LoopId::INDEX_BITS;

impl TaskKey {
    /// No loop has index zero.
    pub(crate) const NONE: Self = Self(0);
    pub(super) const MAX_BLOCKS: usize = 1 << BLOCK_BITS;
    pub(super) const MAX_CHUNKS: usize = 1 << CHUNK_BITS;

    /// `seed` picks the first generation. Seeds that are near each other pick distant ones.
    pub(super) fn new(loop_index: u16, chunk: usize, block: usize, seed: u64) -> Self {
        let generation = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> GENERATION_SHIFT;
        let place = (chunk as u64) << CHUNK_SHIFT | (block as u64) << 1;
        Self(generation << GENERATION_SHIFT | u64::from(loop_index) << LOOP_SHIFT | place | 1)
    }

    /// The key of the block's next task.
    #[inline(always)]
    pub(super) fn successor(self) -> Self {
        Self(self.0.wrapping_add(1 << GENERATION_SHIFT))
    }

    /// What the waker of a [probe](super::Scheduler::probe) holds. It names no task.
    pub(super) fn for_probe(self) -> Self {
        Self(self.0 & !1)
    }

    #[inline(always)]
    pub(super) fn is_for_probe(self) -> bool {
        self.0 & 1 == 0
    }

    #[inline(always)]
    pub(crate) fn loop_index(self) -> u16 {
        LoopId::index_of(self.0 >> LOOP_SHIFT)
    }

    #[inline(always)]
    pub(in crate::runtime) fn chunk(self) -> usize {
        (self.0 >> CHUNK_SHIFT) as usize % Self::MAX_CHUNKS
    }

    #[inline(always)]
    pub(in crate::runtime) fn block(self) -> usize {
        (self.0 >> 1) as usize % Self::MAX_BLOCKS
    }
}
