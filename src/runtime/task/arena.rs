//! The memory of a loop's tasks: chunks of equal blocks, with a free list for each size.
//!
//! # Ownership
//! - Every block of a chunk always starts with a valid [`Header`], so a [`TaskKey`] from anywhere
//!   can be checked against it. A vacant block's body holds the next on its free list.
//! - Only the loop's thread uses the arena. Other threads free a block by sending [`Freed`].
//! - A chunk is released only when all its blocks are vacant. If handles outlive the loop, their
//!   chunks go to the loop's `Remote` as [`Orphans`]. It keeps the loop's index until all are freed.

use std::alloc::{self, Layout};
use std::cell::{Cell, OnceCell, RefCell};
use std::future::Pending;
use std::panic::Location;
use std::ptr::NonNull;
use std::{mem, slice};

use super::cell::{Header, Home, Place, Task, Vtables};
use super::{TaskKey, poison};
use crate::runtime::current;
use crate::runtime::remote::{LoopId, Message};
use crate::sys::{discard_pages, prefault};
use crate::util::Map;

/// Sizes rise in steps of 8 bytes up to this, and from there in four steps to each doubling.
const FINE_LIMIT: usize = 256;
const FINE_CLASSES: usize = FINE_LIMIT / 8 + 1;
const CLASSES: usize = FINE_CLASSES + 4 * (31 - FINE_LIMIT.ilog2() as usize);

/// Chunks start small, for the sake of short-lived loops, and grow to this.
const CHUNK_BYTES: usize = 32 * 1024;

/// Beyond this the arena is growing fast, and most likely into pages that have never been used.
const BURST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Class {
    index: usize,
    size: usize,
}

impl Class {
    /// The size is rounded up to a power-of-two step, so it stays a multiple of the alignment.
    pub(super) const fn of(layout: Layout) -> Self {
        let size = layout.size().next_multiple_of(8);
        if size <= FINE_LIMIT {
            return Self { index: size / 8, size };
        }
        let doubling = (size - 1).ilog2();
        let step = 1 << (doubling - 2);
        let steps = size.div_ceil(step);
        let index = FINE_LIMIT / 8 + 4 * (doubling - FINE_LIMIT.ilog2()) as usize + steps - 4;
        assert!(index < CLASSES, "a future of over 2 GiB cannot be spawned");
        Self { index, size: steps * step }
    }
}

struct Chunk {
    /// Dangling if there are no blocks.
    start: NonNull<u8>,
    blocks: usize,
    class: Class,
}

// SAFETY: a chunk leaves its thread only to be freed, when no future or result is left in it.
unsafe impl Send for Chunk {}

impl Chunk {
    const EMPTY: Self =
        Self { start: NonNull::dangling(), blocks: 0, class: Class { index: 0, size: 0 } };

    /// Aligned for anything whose size could be the class's.
    fn layout(class: Class, blocks: usize) -> Layout {
        Layout::from_size_align(class.size * blocks, 1 << class.size.trailing_zeros())
            .expect("a chunk fits in memory")
    }

    #[inline(always)]
    fn get(&self, block: usize) -> Option<Task> {
        // SAFETY: the block lies within the chunk.
        (block < self.blocks)
            .then(|| Task(unsafe { self.start.add(block * self.class.size) }.cast()))
    }

    fn tasks(&self) -> impl DoubleEndedIterator<Item = Task> {
        (0..self.blocks).filter_map(|block| self.get(block))
    }

    /// Frees a vacant chunk, and has the system take its pages, which the allocator would keep.
    fn release(self) {
        if !crate::util::shim::MODEL {
            let bytes = self.blocks * self.class.size;
            // SAFETY: the memory is this chunk's, and nothing reads it again.
            discard_pages(unsafe { slice::from_raw_parts_mut(self.start.as_ptr().cast(), bytes) });
        }
    }
}

/// The chunks that handles still point into after their loop has gone: by number, each with how
/// many of its blocks are taken.
pub(crate) struct Orphans(Map<usize, (Chunk, usize)>);

impl Orphans {
    /// Releases the block's chunk if that was its last.
    pub(crate) fn free(&mut self, Freed(key): Freed) {
        let (_, taken) = self.0.get_mut(&key.chunk()).expect("a taken block keeps its chunk");
        *taken -= 1;
        if *taken == 0 {
            self.0.remove(&key.chunk());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if crate::util::shim::MODEL {
            self.tasks().for_each(|task| task.header().body.write());
        }
        if self.blocks > 0 {
            // SAFETY: `Arena::grow` allocated it with this layout.
            unsafe { alloc::dealloc(self.start.as_ptr(), Self::layout(self.class, self.blocks)) };
        }
    }
}

/// Proof that the last reference to the block at this key is gone.
pub(crate) struct Freed(TaskKey);

/// [`free`] for a block of the running loop. Returns false for any other.
#[inline(always)]
pub(super) fn free_quickly(task: Task) -> bool {
    current::with(
        #[inline(always)]
        |core| {
            let (Some(core), Home::Arena(class)) = (core, task.header().vtable.home) else {
                return false;
            };
            let arena = &core.tasks.arena;
            // The index is this loop's for as long as the block is taken.
            let is_ours = task.header().key().loop_index() == arena.loop_index;
            if is_ours {
                arena.put_back(task, class);
            }
            is_ours
        },
    )
}

/// Gives a block back to its loop, from any thread.
pub(super) fn free(task: Task) {
    let key = task.header().key();
    current::send(key.loop_index(), Message::Free(Freed(key)));
}

pub(super) struct Arena {
    loop_index: u16,
    /// Seeds each chunk's generations, so that they are unlikely to be those of an earlier chunk.
    chunks_made: Cell<u64>,
    chunks: RefCell<Vec<Chunk>>,
    /// The indices of the chunks that were released.
    gaps: RefCell<Vec<usize>>,
    used_bytes: Cell<usize>,
    held_bytes: Cell<usize>,
    /// The bytes that may be held before those of idle classes should make way.
    allowed_bytes: Cell<usize>,
    fine: [FreeList; FINE_CLASSES],
    /// The lists of the larger classes, which would double the cost of creating a loop.
    coarse: OnceCell<Box<[FreeList; CLASSES]>>,
}

type FreeList = Cell<Option<Task>>;

impl Arena {
    pub(super) fn new(id: LoopId) -> Self {
        Self {
            loop_index: id.index(),
            chunks_made: Cell::new(id.serial()),
            chunks: RefCell::default(),
            gaps: RefCell::default(),
            used_bytes: Cell::new(0),
            held_bytes: Cell::new(0),
            allowed_bytes: Cell::new(BURST_BYTES),
            fine: [const { Cell::new(None) }; FINE_CLASSES],
            coarse: OnceCell::new(),
        }
    }

    /// `None` only for a class that has never had a chunk.
    #[inline(always)]
    fn list(&self, class: Class) -> Option<&FreeList> {
        self.fine.get(class.index).or_else(|| self.coarse.get()?.get(class.index))
    }

    fn clear_lists(&self) {
        let coarse = self.coarse.get().into_iter().flat_map(|lists| lists.iter());
        self.fine.iter().chain(coarse).for_each(|list| list.set(None));
    }

    /// Takes a block, unless that would allocate. The caller must overwrite its header with one of
    /// this class.
    #[inline(always)]
    pub(super) fn take_if_at_hand(&self, class: Class) -> Option<Task> {
        let list = self.list(class)?;
        let task = list.get()?;
        poison::reveal(task, class.size);
        // SAFETY: `push_vacant` wrote the link.
        list.set(unsafe { task.body::<Option<Task>>().read() });
        self.used_bytes.set(self.used_bytes.get() + class.size);
        Some(task)
    }

    /// Whether to shrink before growing, as when one burst of tasks has followed others of other
    /// sizes. Two sizes may take turns without that.
    pub(super) fn is_bloated(&self, class: Class) -> bool {
        let (used, held) = self.usage();
        self.allowed_bytes
            .set(self.allowed_bytes.get().max((used + class.size).saturating_mul(5) / 2));
        held > self.allowed_bytes.get()
    }

    pub(super) fn grow_and_take(&self, class: Class) -> Task {
        self.grow(class);
        self.take_if_at_hand(class).expect("a new chunk has a block")
    }

    #[inline(always)]
    fn push_vacant(&self, task: Task, class: Class) {
        poison::reveal(task, class.size);
        task.header().place.set(Place::Vacant);
        let next = self.list(class).expect("the block has a chunk").replace(Some(task));
        // SAFETY: the body is unused, and always has room for a pointer.
        unsafe { task.body::<Option<Task>>().write(next) };
        poison::hide(task, class.size);
    }

    #[inline(always)]
    fn put_back(&self, task: Task, class: Class) {
        self.used_bytes.set(self.used_bytes.get() - class.size);
        self.push_vacant(task, class);
    }

    #[inline(never)]
    pub(super) fn reclaim(&self, freed: Freed) {
        let task = self.find(freed.0).expect("a taken block keeps its chunk");
        let Home::Arena(class) = task.header().vtable.home else { unreachable!("not in an arena") };
        self.put_back(task, class);
    }

    /// Adds a chunk to the free list.
    fn grow(&self, class: Class) {
        if class.index >= FINE_CLASSES {
            self.coarse.get_or_init(|| Box::new([const { Cell::new(None) }; CLASSES]));
        }
        let mut chunks = self.chunks.borrow_mut();
        let number = self.gaps.borrow_mut().pop().unwrap_or(chunks.len());
        assert!(number < TaskKey::MAX_CHUNKS, "this loop has no room for another task");
        let bytes = self.held_bytes.get().min(CHUNK_BYTES);
        let blocks = (bytes / class.size).clamp(1, TaskKey::MAX_BLOCKS);
        let layout = Chunk::layout(class, blocks);
        // SAFETY: the size is not zero, since a block holds a header.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        if self.held_bytes.get() > BURST_BYTES && blocks > 1 {
            prefault(start.as_ptr(), layout.size());
        }
        let chunk = Chunk { start, blocks, class };
        let seed = self.chunks_made.replace(self.chunks_made.get() + 1);
        for (task, block) in chunk.tasks().rev().zip((0..blocks).rev()) {
            let key = TaskKey::new(self.loop_index, number, block, seed);
            let header = Header::new(&Vtables::<Pending<()>>::TASK, key, 0, Location::caller());
            // SAFETY: the block is ours, aligned and large enough.
            unsafe { task.0.write(header) };
            self.push_vacant(task, class);
        }
        self.held_bytes.set(self.held_bytes.get() + layout.size());
        match chunks.get_mut(number) {
            Some(gap) => *gap = chunk,
            None => chunks.push(chunk),
        }
    }

    /// The block that has, or last had, this key. Its `place` tells which.
    #[inline(always)]
    pub(super) fn find(&self, key: TaskKey) -> Option<Task> {
        self.locate(key).filter(|task| task.header().key() == key)
    }

    /// The block at this key's place, found without reading it.
    #[inline(always)]
    pub(super) fn locate(&self, key: TaskKey) -> Option<Task> {
        // SAFETY: the reference ends with the next line, which borrows nothing.
        let chunks = unsafe { self.chunks.try_borrow_unguarded() }.ok()?;
        chunks.get(key.chunk())?.get(key.block())
    }

    /// The tasks whose place is wanted.
    pub(super) fn select(&self, wanted: impl Fn(Place) -> bool) -> Vec<Task> {
        let chunks = self.chunks.borrow();
        chunks
            .iter()
            .flat_map(Chunk::tasks)
            .filter(|task| wanted(task.header().place.get()))
            .collect()
    }

    /// The bytes in use, and the bytes held.
    #[inline]
    pub(super) fn usage(&self) -> (usize, usize) {
        (self.used_bytes.get(), self.held_bytes.get())
    }

    /// Releases every chunk that is wholly vacant.
    pub(super) fn shrink(&self) {
        let is_vacant = |task: &Task| task.header().place.get() == Place::Vacant;
        self.clear_lists();
        for (number, chunk) in self.chunks.borrow_mut().iter_mut().enumerate().rev() {
            if chunk.blocks > 0 && chunk.tasks().all(|task| is_vacant(&task)) {
                self.held_bytes.set(self.held_bytes.get() - chunk.blocks * chunk.class.size);
                self.gaps.borrow_mut().push(number);
                mem::replace(chunk, Chunk::EMPTY).release();
            }
            for task in chunk.tasks().rev().filter(is_vacant) {
                self.push_vacant(task, chunk.class);
            }
        }
        // What survivors pin must not have each later growth search in vain.
        self.allowed_bytes.set(BURST_BYTES.max(self.held_bytes.get().saturating_mul(3) / 2));
    }

    /// Empties the arena of a loop that has no unfinished task, if handles still use any of it.
    pub(super) fn abandon(&self) -> Option<Orphans> {
        if self.used_bytes.get() == 0 {
            return None;
        }
        self.clear_lists();
        let mut orphans = Map::default();
        for (number, chunk) in self.chunks.take().into_iter().enumerate() {
            match chunk.tasks().filter(|task| task.header().place.get() != Place::Vacant).count() {
                // Chunks that stay can keep the allocator from returning those below them.
                0 if self.held_bytes.get() > BURST_BYTES => chunk.release(),
                0 => {}
                taken => _ = orphans.insert(number, (chunk, taken)),
            }
        }
        Some(Orphans(orphans))
    }
}

impl Drop for Arena {
    /// Blocks are still taken only if closing the loop unwound. Handles and pinned futures may
    /// then point into them.
    fn drop(&mut self) {
        if self.used_bytes.get() > 0 {
            self.chunks.take().into_iter().for_each(mem::forget);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_fits_its_layouts_and_an_index_has_one_size() {
        let mut sizes = [0; CLASSES];
        for align in (3..=16).map(|power| 1 << power) {
            for size in (1..600).map(|multiple| multiple * align) {
                let class = Class::of(Layout::from_size_align(size, align).unwrap());
                assert!(class.size >= size && class.size <= size + size / 4);
                assert!(Chunk::layout(class, 1).align() >= align);
                let known = std::mem::replace(&mut sizes[class.index], class.size);
                assert!(known == 0 || known == class.size);
            }
        }
    }
}
