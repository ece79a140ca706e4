//! What knows nothing of the loop: containers, a scoped thread-local, and the loom shim.

mod compact;
mod deadlines;
mod fifo;
mod pages;
mod rng;
pub(crate) mod scoped;
pub(crate) mod shim;
#[cfg(any(feature = "macros", feature = "testing"))]
#[cfg_attr(
    not(all(feature = "macros", feature = "testing")),
    allow(
        dead_code,
        unreachable_pub,
        reason = "`#[main]`, `#[test]` and `Runner` each use a part"
    )
)]
pub(crate) mod verdict;

pub(crate) use compact::{Map, Set, ascending, sort_by, sort_by_key, spawn_thread};
pub(crate) use deadlines::Deadlines;
pub(crate) use fifo::Fifo;
pub(crate) use pages::Pages;
pub(crate) use rng::{Rng, mix};

/// Appends the first `limit` bytes of a vectored write.
#[cfg(any(feature = "fs", all(unix, feature = "stdio")))]
#[inline]
pub(crate) fn append_slices<'a>(
    bytes: &mut impl Extend<&'a u8>,
    data: &'a [std::io::IoSlice<'_>],
    mut limit: usize,
) {
    for slice in data {
        let taken = &slice[..slice.len().min(limit)];
        bytes.extend(taken);
        limit -= taken.len();
    }
}

/// Runs a closure when dropped, also during a panic.
pub(crate) struct Defer<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Defer<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Whether a future should be boxed before it is passed on. Without optimization, each call that
/// takes it by value leaves a copy on the stack.
pub(crate) const fn is_large<F>() -> bool {
    size_of::<F>() > if cfg!(debug_assertions) { 2 << 10 } else { 64 << 10 }
}

/// Evaluates an expression that consumes the future in a variable, which is boxed if it
/// [`is_large`]. Every public function that runs or spawns a future starts with this.
macro_rules! box_if_large {
    ($future:ident: $type:ty => $consume:expr) => {
        if const { $crate::util::is_large::<$type>() } {
            let $future = Box::pin($future);
            $consume
        } else {
            $consume
        }
    };
}
pub(crate) use box_if_large;
