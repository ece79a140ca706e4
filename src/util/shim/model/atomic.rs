//! Loom's atomics, each beside a plain copy that serves alone once the model has failed.

use std::sync::atomic::Ordering::{self, Relaxed};

use super::failure::step;
use super::has_failed;

macro_rules! atomic {
    ($name:ident($value:ty): $($method:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {
        pub(crate) struct $name {
            modelled: Option<loom::sync::atomic::$name>,
            latest: std::sync::atomic::$name,
        }

        impl $name {
            pub(crate) fn new(value: $value) -> Self {
                Self { modelled: (!has_failed()).then(|| value.into()), latest: value.into() }
            }

            $(pub(crate) fn $method(&self, $($argument: $type),*) -> $output {
                let modelled = self.modelled.as_ref().filter(|_| !has_failed());
                // Loom switches threads before an operation, so the copy is written in its order.
                let seen = modelled.map(|atomic| step(|| atomic.$method($($argument),*)));
                let latest = self.latest.$method($($argument),*);
                seen.unwrap_or(latest)
            })*
        }
    };
}

atomic! {
    AtomicBool(bool):
    load(order: Ordering) -> bool;
    store(value: bool, order: Ordering) -> ();
}

atomic! {
    AtomicU32(u32):
    load(order: Ordering) -> u32;
    store(value: u32, order: Ordering) -> ();
    fetch_add(value: u32, order: Ordering) -> u32;
    fetch_sub(value: u32, order: Ordering) -> u32;
    fetch_or(value: u32, order: Ordering) -> u32;
}

atomic! {
    AtomicU64(u64):
    load(order: Ordering) -> u64;
    store(value: u64, order: Ordering) -> ();
    swap(value: u64, order: Ordering) -> u64;
    compare_exchange(old: u64, new: u64, success: Ordering, failure: Ordering) -> Result<u64, u64>;
}

/// It takes none of the model's branches.
pub(crate) fn load_own(atomic: &AtomicU64) -> u64 {
    atomic.latest.load(Relaxed)
}
