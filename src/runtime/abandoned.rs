//! Waits that may have been abandoned without the loop hearing of it.
//!
//! A `poll_*` method has no future of its own, so its wait lives in the socket or stream and
//! outlasts a `read()` or `next()` that is dropped. Such a wait is *loose*. When nothing else holds
//! the loop, a roll call releases each in turn and wakes its waiter. One that is still wanted is
//! polled again, and so holds the loop again.

use std::cell::{Cell, RefCell};

use super::{Core, Wait, WaitKey};

/// It names a slot that no table has.
const NO_KEY: WaitKey = WaitKey(u64::MAX);

/// What the last roll call found to hold the loop.
#[derive(Clone, Copy)]
enum Witness {
    Firm(WaitKey),
    /// It counts until the number of polls or of held waits changes.
    Loose((u32, usize)),
}

#[derive(Default)]
pub(super) struct MaybeAbandoned {
    /// By slot. Some may be stale.
    keys: RefCell<Vec<WaitKey>>,
    witness: Cell<Option<Witness>>,
}

impl Wait {
    /// Says that dropping whatever polled it last would not withdraw it.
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

impl Core {
    fn is_held_by(&self, key: WaitKey) -> bool {
        self.waits.info(key).is_some_and(|wait| wait.holds_loop)
    }

    fn activity(&self) -> (u32, usize) {
        (self.tasks.polls(), self.waits.held())
    }

    /// Whether only abandoned waits may be holding the loop.
    pub(crate) fn needs_sweep(&self) -> bool {
        !self.maybe_abandoned.keys.borrow().is_empty()
            && match self.maybe_abandoned.witness.get() {
                Some(Witness::Firm(key)) => !self.is_held_by(key),
                Some(Witness::Loose(activity)) => activity != self.activity(),
                None => true,
            }
    }

    /// Releases loose waits until something is known to hold the loop. It runs callbacks.
    pub(crate) fn sweep_abandoned(&self) {
        let loose_key = |slot: usize| self.maybe_abandoned.keys.borrow().get(slot).copied();
        if let Some(key) = self.waits.find_held(|key| loose_key(key.slot() as usize) != Some(key)) {
            return self.maybe_abandoned.witness.set(Some(Witness::Firm(key)));
        }
        for key in (0..).map_while(loose_key).filter(|key| self.is_held_by(*key)) {
            let held = self.waits.held();
            self.run_waiter(self.waits.take_waiter(key).expect("it holds the loop"));
            self.checkpoint();
            if self.waits.held() >= held {
                break;
            }
        }
        self.maybe_abandoned.witness.set(Some(Witness::Loose(self.activity())));
    }

    pub(super) fn shrink_abandoned(&self) {
        let mut keys = self.maybe_abandoned.keys.borrow_mut();
        let used = keys.iter().rposition(|key| self.waits.is_live(*key)).map_or(0, |last| last + 1);
        keys.truncate(used);
        keys.shrink_to_fit();
    }
}
