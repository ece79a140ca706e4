use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

/// A queue whose items keep their position, so that any of them can be replaced in O(1).
pub(crate) struct Fifo<T> {
    items: RefCell<VecDeque<T>>,
    /// The position of the first item. Positions wrap.
    front: Cell<u32>,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self { items: RefCell::default(), front: Cell::new(0) }
    }
}

impl<T> Fifo<T> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.items.borrow().len()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends `item` and returns its position.
    #[inline(always)]
    pub(crate) fn push(&self, item: T) -> u32 {
        let mut items = self.items.borrow_mut();
        let position = self.front.get().wrapping_add(items.len() as u32);
        items.push_back(item);
        position
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Option<T> {
        let item = self.items.borrow_mut().pop_front()?;
        self.front.set(self.front.get().wrapping_add(1));
        Some(item)
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<T>
    where
        T: Copy,
    {
        self.items.borrow().front().copied()
    }

    pub(crate) fn all(&self, accepts: impl FnMut(&T) -> bool) -> bool {
        self.items.borrow().iter().all(accepts)
    }

    pub(crate) fn replace(&self, position: u32, item: T) {
        let index = position.wrapping_sub(self.front.get());
        self.items.borrow_mut()[index as usize] = item;
    }

    /// Reverses the first `count` items, whose positions then no longer hold.
    pub(crate) fn reverse_front(&self, count: usize) {
        self.items.borrow_mut().make_contiguous()[..count].reverse();
    }

    pub(crate) fn shrink(&self) {
        self.items.borrow_mut().shrink_to_fit();
    }
}
