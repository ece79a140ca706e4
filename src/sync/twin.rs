//! An `Rc` for exactly two owners, which reuses the block that the thread freed last.
//!
//! A client drops one reply channel just before it makes the next, and the allocator would take a
//! quarter of each request's time.
//!
//! # Ownership
//! A block belongs to its twins, which stay on one thread and share its value. The second to be
//! dropped drops the value and gives the block to a [`Spare`], which owns it from then on.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::NonNull;

/// A larger block is not worth keeping.
const MOST_SPARE_BYTES: usize = 1024;

thread_local! {
    static SPARE: Cell<Option<Spare>> = const { Cell::new(None) };
}

/// An empty block from the global allocator.
struct Spare(NonNull<u8>, Layout);

impl Drop for Spare {
    fn drop(&mut self) {
        // SAFETY: the block was allocated with this layout, and nothing else refers to it.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) };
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

    #[inline(always)]
    pub(super) fn pair(value: T) -> (Self, Self) {
        let block = match SPARE.try_with(Cell::take) {
            Ok(Some(spare)) if spare.1 == Self::LAYOUT => ManuallyDrop::new(spare).0.cast(),
            _ => NonNull::from(Box::leak(Box::new(MaybeUninit::<Block<T>>::uninit()))).cast(),
        };
        // SAFETY: the block has the layout of a `Block<T>`, and nothing else refers to it.
        unsafe { block.write(Block { has_both: Cell::new(true), value }) };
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
        let spare = Spare(self.0.cast(), Self::LAYOUT);
        // SAFETY: the other twin is gone, so nothing else refers to the value.
        unsafe { self.0.drop_in_place() };
        if Self::LAYOUT.size() <= MOST_SPARE_BYTES {
            let _ = SPARE.try_with(|slot| slot.set(Some(spare)));
        }
    }
}
