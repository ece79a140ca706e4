//! Finds a loop from the index in a waker or ticket.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::Remote;

/// A serial number whose low bits, the index, are not zero and are no other live loop's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoopId(u64);

impl LoopId {
    pub(crate) const INDEX_BITS: u32 = 14;
    const MAX_LOOPS: usize = (1 << Self::INDEX_BITS) - 1;

    #[inline(always)]
    pub(crate) fn index_of(serial: u64) -> u16 {
        serial as u16 & Self::MAX_LOOPS as u16
    }

    #[inline(always)]
    pub(crate) fn index(self) -> u16 {
        Self::index_of(self.0)
    }

    #[inline(always)]
    pub(crate) fn serial(self) -> u64 {
        self.0
    }
}

struct Registry {
    last_serial: u64,
    loops: BTreeMap<u16, Arc<Remote>>,
}

impl Registry {
    const EMPTY: Self = Self { last_serial: 0, loops: BTreeMap::new() };
}

#[cfg(not(any(loom, phaseloop_loom)))]
mod global {
    use std::sync::RwLock;

    use super::Registry;
    use crate::shim::unpoison;

    static REGISTRY: RwLock<Registry> = RwLock::new(Registry::EMPTY);

    pub(super) fn prepare() {}

    pub(super) fn read<R>(f: impl FnOnce(&Registry) -> R) -> R {
        let registry = unpoison(REGISTRY.read());
        f(&registry)
    }

    pub(super) fn write<R>(f: impl FnOnce(&mut Registry) -> R) -> R {
        let mut registry = unpoison(REGISTRY.write());
        f(&mut registry)
    }
}

/// Each run of a model needs a lock of its own. `loom::lazy_static` cannot hold it, because
/// threads may wake tasks after the model's first thread has ended.
#[cfg(any(loom, phaseloop_loom))]
mod global {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::Registry;
    use crate::shim::{Mutex, lock};

    std::thread_local!(static REGISTRY: RefCell<Option<Rc<Mutex<Registry>>>> = const { RefCell::new(None) });

    pub(super) fn prepare() {
        loom::lazy_static! {
            static ref ONCE_A_RUN: () = REGISTRY.set(Some(Rc::new(Mutex::new(Registry::EMPTY))));
        }
        *ONCE_A_RUN
    }

    pub(super) fn read<R>(f: impl FnOnce(&Registry) -> R) -> R {
        write(|registry| f(registry))
    }

    pub(super) fn write<R>(f: impl FnOnce(&mut Registry) -> R) -> R {
        let registry = REGISTRY.with_borrow(Clone::clone).expect("a loop was created in this run");
        f(&mut lock(&registry))
    }
}

pub(super) fn register(create: impl FnOnce(LoopId) -> Remote) -> io::Result<Arc<Remote>> {
    global::prepare();
    global::write(|registry| {
        if registry.loops.len() >= LoopId::MAX_LOOPS {
            return Err(io::Error::other(format!(
                "at most {} event loops can exist at once, counting any whose JoinHandles are kept",
                LoopId::MAX_LOOPS
            )));
        }
        let id = (registry.last_serial + 1..)
            .map(LoopId)
            .find(|id| id.index() != 0 && !registry.loops.contains_key(&id.index()))
            .expect("an index is free");
        let remote = Arc::new(create(id));
        registry.last_serial = id.0;
        registry.loops.insert(id.index(), remote.clone());
        Ok(remote)
    })
}

pub(super) fn unregister(id: LoopId) {
    drop(global::write(|registry| registry.loops.remove(&id.index())));
}

pub(crate) fn find(index: u16) -> Option<Arc<Remote>> {
    global::read(|registry| registry.loops.get(&index).cloned())
}
