//! Finds a loop from the index in a waker or a wait.

use std::io;
use std::sync::{Arc, RwLock};

use super::Remote;
use crate::util::shim::{Access, note_entry, per_process, unpoison};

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
    /// Sorted by index.
    loops: Vec<(u16, Arc<Remote>)>,
}

impl Registry {
    /// Where the loop with this index is, or else where it would go.
    fn position(&self, index: u16) -> Result<usize, usize> {
        self.loops.binary_search_by_key(&index, |(index, _)| *index)
    }
}

per_process! {
    fn with_registry: RwLock<Registry> =
        RwLock::new(Registry { last_serial: 0, loops: Vec::new() });
}

/// Has a thread that forks hold the lock meanwhile, so that the copy is not locked for good. The
/// child cannot start with an empty registry: the wakers that it inherits would name its new loops.
#[cfg(all(unix, not(any(loom, phaseloop_loom))))]
fn lock_across_forks() {
    use std::cell::Cell;
    use std::mem::ManuallyDrop;
    use std::sync::RwLockWriteGuard;
    use std::sync::atomic::{AtomicBool, Ordering};

    thread_local! {
        static HELD: Cell<Option<ManuallyDrop<RwLockWriteGuard<'static, Registry>>>> = const { Cell::new(None) };
    }
    extern "C" fn lock() {
        let take_lock = || ManuallyDrop::new(with_registry(|registry| unpoison(registry.write())));
        HELD.set(Some(HELD.take().unwrap_or_else(take_lock)));
    }
    extern "C" fn unlock() {
        drop(HELD.take().map(ManuallyDrop::into_inner));
    }
    // Threads that race here each add the handlers, which may run twice. A `Once` could be copied locked.
    static IS_ARRANGED: AtomicBool = AtomicBool::new(false);
    if !IS_ARRANGED.load(Ordering::Acquire) {
        crate::sys::pthread_atfork(Some(lock), Some(unlock), Some(unlock));
        IS_ARRANGED.store(true, Ordering::Release);
    }
}

pub(super) fn register(create: impl FnOnce(LoopId) -> Remote) -> io::Result<Arc<Remote>> {
    #[cfg(all(unix, not(any(loom, phaseloop_loom))))]
    lock_across_forks();
    with_registry(|registry| {
        let mut registry = unpoison(registry.write());
        if registry.loops.len() >= LoopId::MAX_LOOPS {
            return Err(io::Error::other(format!(
                "at most {} event loops can exist at once, counting any whose JoinHandles are kept",
                LoopId::MAX_LOOPS
            )));
        }
        let (id, position) = (registry.last_serial + 1..)
            .map(LoopId)
            .filter(|id| id.index() != 0)
            .find_map(|id| Some((id, registry.position(id.index()).err()?)))
            .expect("an index is free");
        let remote = Arc::new(create(id));
        registry.last_serial = id.0;
        registry.loops.insert(position, (id.index(), remote.clone()));
        Ok(remote)
    })
    .inspect(|remote| note_entry(remote.id.index(), Access::Inserted))
}

pub(super) fn unregister(id: LoopId) {
    note_entry(id.index(), Access::AboutToBeUsed);
    drop(with_registry(|registry| {
        let mut registry = unpoison(registry.write());
        registry.position(id.index()).map(|position| registry.loops.remove(position))
    }));
}

pub(crate) fn find(index: u16) -> Option<Arc<Remote>> {
    note_entry(index, Access::AboutToBeUsed);
    with_registry(|registry| {
        let registry = unpoison(registry.read());
        Some(registry.loops[registry.position(index).ok()?].1.clone())
    })
}
