//! When an idle loop gives memory back.

use super::EventLoop;
use crate::clock::{MILLISECOND, Tick};

/// Unused memory is kept up to this many bytes.
const SPARE_BYTES: usize = 1 << 20;

/// What was so when memory was last given back.
#[derive(Clone, Copy)]
pub(super) struct LastShrink {
    real_time: Tick,
    used: usize,
    held: usize,
    /// What a burst held at its height, if it is being freed in steps and is not yet over.
    peak: usize,
}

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
        let mut peak = held;
        if let Some(last) = self.last_shrink.get() {
            // What survivors pinned last time is still pinned.
            let is_futile = used >= last.used / 2 && held <= last.held + SPARE_BYTES;
            // Bursts that follow each other closely had better share their memory.
            let is_hasty = real_now - last.real_time < 1000 * MILLISECOND
                && deadline.is_some_and(|deadline| deadline.saturating_sub(now) < 5 * MILLISECOND);
            if is_futile || is_hasty {
                return;
            }
            peak = peak.max(last.peak);
        }
        self.core.shrink();
        let (used, held) = self.core.memory();
        // What earlier steps freed has merged with what this one has, so it counts again.
        crate::sys::release_freed_memory(peak.saturating_sub(held));
        let peak = if held > SPARE_BYTES { peak } else { 0 };
        self.last_shrink.set(Some(LastShrink { real_time: real_now, used, held, peak }));
    }
}
