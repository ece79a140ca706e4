//! An `Rc` for exactly two owners, which reuses the block that the thread freed last.
//!
//! A client drops one reply channel just before it makes the next, and the allocator would take a
//! quarter of each request's time.
//!
//! # Ownership
//! A block belongs to its twins, which stay on one thread and share its value. The second to be
//! dropped drops the value and frees the block, or gives it to the thread's [`Spare`].

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::ptr::NonNull;

/// A larger block is not worth keeping.
const MOST_SPARE_BYTES: usize = 1024;

thread_local! {
    static SPARE: Spare =
        const { Spare { block: Cell::new(None), layout: Cell::new(Layout::new::<()>()) } };
}

/// At most one empty block from the global allocator. Moving both fields as one value is slower.
struct Spare {
    block: Cell<Option<NonNull<u8>>>,
    layout: Cell<Layout>,
}

impl Spare {
    #[inline(always)]
    fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        if self.layout.get() == layout { self.block.take() } else { None }
    }

    #[inline(always)]
    fn clear(&self) {
        if let Some(block) = self.block.take() {
            // SAFETY: the block was allocated with this layout, and nothing else refers to it.
            unsafe { alloc::dealloc(block.as_ptr(), self.layout.get()) };
        }
    }
}

impl Drop for Spare {
    fn drop(&mut self) {
        self.clear();
    }
}

struct Block<T> {
    /// Also keeps the size above zero.
    has_both: Cell<bool>,
    value: T,
}

pub(super) struct Twin<T>(NonNull<Block<T>>, PhantomData<T>);

impl<T> Twin<T> {
    const LAYOUT: Layout = Layout::new::<Block<T>>();

    /// The value is made last, so that it is written in place and not copied.
    #[inline(always)]
    pub(super) fn pair(value: impl FnOnce() -> T) -> (Self, Self) {
        let block = match SPARE.try_with(|spare| spare.take(Self::LAYOUT)) {
            Ok(Some(block)) => block.cast(),
            _ => NonNull::from(Box::leak(Box::new(MaybeUninit::<Block<T>>::uninit()))).cast(),
        };
        // SAFETY: the block has the layout of a `Block<T>`, and nothing else refers to it.
        unsafe { block.write(Block { has_both: Cell::new(true), value: value() }) };
        (Self(block, PhantomData), Self(block, PhantomData))
    }

    #[inline(always)]
    fn block(&self) -> &Block<T> {
        // SAFETY: the block lives until both twins are dropped, and is only ever shared.
        unsafe { self.0.as_ref() }
    }
}

/// Moving a twin does not move the value.
impl<T> Unpin for Twin<T> {}

impl<T> Deref for Twin<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.block().value
    }
}

impl<T> Drop for Twin<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.block().has_both.replace(false) {
            return;
        }
        // Also if the value's destructor panics.
        let _free = Vacated(self.0);
        // SAFETY: the other twin is gone, so nothing else refers to the value.
        unsafe { self.0.drop_in_place() };
    }
}

/// Frees a block whose value is gone, or keeps it as the spare.
struct Vacated<T>(NonNull<Block<T>>);

impl<T> Drop for Vacated<T> {
    #[inline(always)]
    fn drop(&mut self) {
        let block = self.0.cast();
        let keep = move |spare: &Spare| {
            spare.clear();
            spare.layout.set(Twin::<T>::LAYOUT);
            spare.block.set(Some(block));
        };
        if Twin::<T>::LAYOUT.size() > MOST_SPARE_BYTES || SPARE.try_with(keep).is_err() {
            // SAFETY: the block was allocated with this layout, and nothing else refers to it.
            unsafe { alloc::dealloc(block.as_ptr(), Twin::<T>::LAYOUT) };
        }
    }
}
