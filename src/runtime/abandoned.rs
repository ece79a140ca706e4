//! Waits that may have been abandoned without the loop hearing of it.
//!
//! A `poll_*` method has no future of its own, so its wait lives in the socket or stream and
//! outlasts a `read()` or `next()` that is dropped. When nothing else holds the loop, a sweep
//! releases each such wait in turn and wakes its waiter. A wait that is still wanted is polled
//! again, and so holds the loop again.

use std::cell::{Cell, RefCell};

use super::{Core, Wait, WaitKey};

/// Names a slot that no table has.
const NO_KEY: WaitKey = WaitKey(u64::MAX);

/// What the last sweep found to hold the loop.
#[derive(Clone, Copy)]
enum KnownHolder {
    Unmarked(WaitKey),
    /// A marked wait, which counts until the number of polls or of held waits changes.
    Marked((u32, usize)),
}

#[derive(Default)]
pub(crate) struct MaybeAbandoned {
    /// The marked waits, by slot. Some may be stale.
    keys: RefCell<Vec<WaitKey>>,
    known_holder: Cell<Option<KnownHolder>>,
}

impl Wait {
    /// Says that dropping whatever polled this wait last would not withdraw the wait.
    #[inline]
    pub(crate) fn mark_maybe_abandoned(&self, core: &Core) {
        if !self.is_of(core) {
            return;
        }
        let slot = self.slot(core);
        let mut keys = core.maybe_abandoned.keys.borrow_mut();
        if keys.len() <= slot as usize {
            keys.resize(slot as usize + 1, NO_KEY);
        }
        keys[slot as usize] = core.waits.key_of(slot);
    }

    /// [`Self::mark_maybe_abandoned`] on the running loop.
    #[inline]
    pub(crate) fn mark_maybe_abandoned_here(&self) {
        super::current::with(|core| core.map(|core| self.mark_maybe_abandoned(core)));
    }
}

impl MaybeAbandoned {
    fn is_held_by(core: &Core, key: WaitKey) -> bool {
        core.waits.info(key).is_some_and(|wait| wait.holds_loop)
    }

    fn activity(core: &Core) -> (u32, usize) {
        (core.tasks.polls(), core.waits.held())
    }

    /// Whether only abandoned waits may be holding the loop.
    pub(crate) fn needs_sweep(&self, core: &Core) -> bool {
        !self.keys.borrow().is_empty()
            && match self.known_holder.get() {
                Some(KnownHolder::Unmarked(key)) => !Self::is_held_by(core, key),
                Some(KnownHolder::Marked(activity)) => activity != Self::activity(core),
                None => true,
            }
    }

    /// Releases marked waits until something is known to hold the loop. This runs callbacks.
    pub(crate) fn sweep(&self, core: &Core) {
        let marked_key = |slot: usize| self.keys.borrow().get(slot).copied();
        if let Some(key) = core.waits.find_held(|key| marked_key(key.slot() as usize) != Some(key))
        {
            return self.known_holder.set(Some(KnownHolder::Unmarked(key)));
        }
        for key in (0..).map_while(marked_key).filter(|key| Self::is_held_by(core, *key)) {
            let held = core.waits.held();
            core.run_waiter(core.waits.take_waiter(key).expect("it holds the loop"));
            core.checkpoint();
            if core.waits.held() >= held {
                break;
            }
        }
        self.known_holder.set(Some(KnownHolder::Marked(Self::activity(core))));
    }

    pub(super) fn shrink(&self, core: &Core) {
        let mut keys = self.keys.borrow_mut();
        let used = keys.iter().rposition(|key| core.waits.is_live(*key)).map_or(0, |last| last + 1);
        keys.truncate(used);
        keys.shrink_to_fit();
    }
}
