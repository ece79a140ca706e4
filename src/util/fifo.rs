//! The ring buffer behind every run queue. A `RefCell<VecDeque>` here costs a third of a wake.
//!
//! # Ownership
//! `slots` is a boxed slice of `mask + 1` slots, which is zero or a power of two. An item's slot is
//! its position under the mask, and those from `front` up to `back` are initialised. Items are only
//! ever copied in and out, so no reference into the buffer exists when it is replaced.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

/// A queue whose items keep their position, so that any of them can be replaced in O(1).
pub(crate) struct Fifo<T: Copy> {
    slots: Cell<NonNull<T>>,
    mask: Cell<i32>,
    /// Positions wrap.
    front: Cell<u32>,
    back: Cell<u32>,
}

impl<T: Copy> Default for Fifo<T> {
    fn default() -> Self {
        let zero = || Cell::new(0);
        Self {
            slots: Cell::new(NonNull::dangling()),
            mask: Cell::new(-1),
            front: zero(),
            back: zero(),
        }
    }
}

impl<T: Copy> Fifo<T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.back.get().wrapping_sub(self.front.get()) as usize
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.front.get() == self.back.get()
    }

    /// Whether a push would have to allocate.
    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.len() as i32 > self.mask.get()
    }

    /// The result points into the buffer, unless there is none.
    #[inline(always)]
    fn slot(&self, position: u32) -> *mut T {
        let index = position & self.mask.get() as u32;
        self.slots.get().as_ptr().wrapping_add(index as usize)
    }

    /// Appends `item` and returns its position.
    #[inline(always)]
    pub(crate) fn push(&self, item: T) -> u32 {
        if self.is_full() {
            self.grow();
        }
        let position = self.back.get();
        // SAFETY: there is a buffer, since it is not full.
        unsafe { self.slot(position).write(item) };
        self.back.set(position.wrapping_add(1));
        position
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<T> {
        let front = self.front.get();
        let item = self.first()?;
        self.front.set(front.wrapping_add(1));
        Some(item)
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<T> {
        // SAFETY: the slot is initialised.
        (!self.is_empty()).then(|| unsafe { self.slot(self.front.get()).read() })
    }

    /// The item that is so far from the front.
    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Option<T> {
        let position = self.front.get().wrapping_add(index as u32);
        // SAFETY: the slot is initialised.
        (index < self.len()).then(|| unsafe { self.slot(position).read() })
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = T> {
        (0..).map_while(|index| self.get(index))
    }

    #[inline]
    pub(crate) fn replace(&self, position: u32, item: T) -> T {
        assert!((position.wrapping_sub(self.front.get()) as usize) < self.len());
        // SAFETY: the slot is initialised.
        unsafe { self.slot(position).replace(item) }
    }

    /// Reverses the first `count` items, whose positions then no longer hold.
    pub(crate) fn reverse_front(&self, count: usize) {
        let position = |index: usize| self.front.get().wrapping_add(index as u32);
        for (index, item) in self.iter().take(count / 2).enumerate() {
            self.replace(position(index), self.replace(position(count - 1 - index), item));
        }
    }

    pub(crate) fn shrink(&self) {
        let items: Vec<T> = self.iter().collect();
        drop(self.take_buffer());
        self.back.set(self.front.get());
        items.into_iter().for_each(|item| _ = self.push(item));
    }

    /// Doubles a full buffer. The allocator can do that to a large one without touching its pages.
    #[cold]
    fn grow(&self) {
        let (old, new) = (self.len(), (self.len() * 2).max(8));
        // Nothing may unwind while the buffer is taken.
        assert!(
            new <= 1 << 30 && Layout::array::<T>(new).is_ok(),
            "a queue has room for 2^30 items"
        );
        let mut slots = self.take_buffer();
        slots.reserve_exact(new - old);
        // SAFETY: there is room, and slots need no initialising.
        unsafe { slots.set_len(new) };
        for position in (0..old).map(|index| index.wrapping_add(self.front.get() as usize)) {
            slots[position & (new - 1)] = slots[position & (old - 1)];
        }
        self.slots.set(NonNull::from(Box::leak(slots.into_boxed_slice())).cast());
        self.mask.set(new as i32 - 1);
    }

    /// The caller must put a buffer back, or else forget the items.
    #[inline]
    fn take_buffer(&self) -> Vec<MaybeUninit<T>> {
        let slots = self.slots.replace(NonNull::dangling()).as_ptr().cast();
        let len = (self.mask.replace(-1) + 1) as usize;
        // SAFETY: it is the box that `grow` leaked, or else empty.
        unsafe { Vec::from_raw_parts(slots, len, len) }
    }
}

impl<T: Copy> Drop for Fifo<T> {
    #[inline]
    fn drop(&mut self) {
        drop(self.take_buffer());
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    #[test]
    fn it_acts_as_a_deque_while_positions_wrap() {
        let mut random = fastrand::Rng::with_seed(1);
        let (fifo, mut model) = (Fifo::default(), VecDeque::new());
        fifo.front.set(u32::MAX - 1000);
        fifo.back.set(u32::MAX - 1000);
        for item in 0..20_000 {
            match random.u8(..20) {
                0..=8 => {
                    let position = fifo.push(0);
                    assert_eq!(fifo.replace(position, item), 0);
                    model.push_back(item);
                }
                9..=17 => assert_eq!(fifo.pop(), model.pop_front()),
                18 => fifo.shrink(),
                _ => {
                    let count = random.usize(..=model.len());
                    fifo.reverse_front(count);
                    model.make_contiguous()[..count].reverse();
                }
            }
            assert!(fifo.iter().eq(model.iter().copied()));
        }
    }
}
