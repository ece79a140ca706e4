//! When an idle loop gives memory back.

use std::cell::Cell;

use super::EventLoop;
use crate::clock::{MILLISECOND, Tick};

/// Unused memory is kept up to this many bytes.
const SPARE_BYTES: usize = 1 << 20;

/// The real time at which memory was last given back, and the bytes that were then used and held.
pub(super) type LastShrink = Cell<Option<(Tick, usize, usize)>>;

impl EventLoop {
    /// Frees what a burst took, once three quarters of it is unused.
    #[inline]
    pub(super) fn give_back_memory(&self, deadline: Option<Tick>) {
        let (used, held) = self.core.memory();
        if held - used > SPARE_BYTES && used < held / 4 {
            self.shrink_if_worthwhile(deadline, used, held);
        }
    }

    #[cold]
    fn shrink_if_worthwhile(&self, deadline: Option<Tick>, used: usize, held: usize) {
        let (now, real_now) = (self.core.clock.now(), crate::sys::monotonic_nanos());
        if let Some((at, then_used, then_held)) = self.last_shrink.get() {
            // What survivors pinned last time is still pinned.
            let is_futile = used >= then_used / 2 && held <= then_held + SPARE_BYTES;
            // Bursts that follow each other closely had better share their memory.
            let is_hasty = real_now - at < 1000 * MILLISECOND
                && deadline.is_some_and(|deadline| deadline.saturating_sub(now) < 5 * MILLISECOND);
            if is_futile || is_hasty {
                return;
            }
        }
        self.core.shrink();
        let (used, held) = self.core.memory();
        self.last_shrink.set(Some((real_now, used, held)));
    }
}
