//! What knows nothing of the loop: containers, a scoped thread-local, and the loom shim.

mod deadlines;
mod fifo;
mod pages;
pub(crate) mod scoped;
pub(crate) mod shim;

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

pub(crate) use deadlines::Deadlines;
pub(crate) use fifo::Fifo;
pub(crate) use pages::Pages;

/// A hash map for keys that no outsider chooses. Unlike std's default, making one needs no system
/// call, and unlike a `BTreeMap`, it is quick to compile.
pub(crate) type Map<K, V> = HashMap<K, V, BuildHasherDefault<DefaultHasher>>;

/// Runs a closure when dropped, also during a panic.
pub(crate) struct Defer<F: FnMut()>(pub(crate) F);

impl<F: FnMut()> Drop for Defer<F> {
    #[inline(always)]
    fn drop(&mut self) {
        (self.0)();
    }
}
