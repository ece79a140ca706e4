//! The ring buffer behind every run queue. A `RefCell<VecDeque>` here costs a third of a wake.
//!
//! # Ownership
//! `slots` is a boxed slice of `capacity` slots, which is zero or a power of two. An item's slot is
//! its position modulo that, and those from `front` up to `back` are initialised. Items are only
//! ever copied in and out, so no reference into the buffer exists when it is replaced.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

/// A queue whose items keep their position, so that any of them can be replaced in O(1).
pub(crate) struct Fifo<T: Copy> {
    slots: Cell<NonNull<T>>,
    capacity: Cell<u32>,
    /// Positions wrap.
    front: Cell<u32>,
    back: Cell<u32>,
}

impl<T: Copy> Default for Fifo<T> {
    fn default() -> Self {
        let zero = || Cell::new(0);
        Self {
            slots: Cell::new(NonNull::dangling()),
            capacity: zero(),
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
        self.len() == self.capacity.get() as usize
    }

    /// It points into the buffer, unless there is none.
    #[inline(always)]
    fn slot(&self, position: u32) -> *mut T {
        let index = position & self.capacity.get().wrapping_sub(1);
        self.slots.get().as_ptr().wrapping_add(index as usize)
    }

    /// Appends `item` and returns its position.
    #[inline(always)]
    pub(crate) fn push(&self, item: T) -> u32 {
        if self.is_full() {
            self.resize((self.len() * 2).max(8));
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
        self.resize(if self.is_empty() { 0 } else { self.len().next_power_of_two() });
    }

    /// `capacity` is zero or a power of two, and at least the length.
    #[cold]
    fn resize(&self, capacity: usize) {
        let narrow = u32::try_from(capacity).expect("a queue has room for 2^31 items");
        let mut slots = Box::new_uninit_slice(capacity);
        for (item, index) in self.iter().zip(0..) {
            slots[self.front.get().wrapping_add(index) as usize & (capacity - 1)].write(item);
        }
        self.replace_buffer(NonNull::from(Box::leak(slots)).cast(), narrow);
    }

    #[inline]
    fn replace_buffer(&self, slots: NonNull<T>, capacity: u32) {
        let old = self.slots.replace(slots).as_ptr().cast::<MaybeUninit<T>>();
        let old = ptr::slice_from_raw_parts_mut(old, self.capacity.replace(capacity) as usize);
        // SAFETY: it is the box that `resize` leaked, or else empty.
        drop(unsafe { Box::from_raw(old) });
    }
}

impl<T: Copy> Drop for Fifo<T> {
    #[inline]
    fn drop(&mut self) {
        self.replace_buffer(NonNull::dangling(), 0);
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
