//! Containers that know nothing of the loop.

mod deadlines;
mod pages;

pub(crate) use deadlines::Deadlines;
pub(crate) use pages::Pages;

/// Runs a closure when dropped, also during a panic.
pub(crate) struct Defer<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Defer<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}
