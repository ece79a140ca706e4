//! Shows vacant blocks to AddressSanitizer, which otherwise sees only whole chunks.
//! `scripts/sanitize` sets `--cfg phaseloop_asan`; without it this does nothing.
//!
//! # Ownership
//! The arena's thread marks only blocks that nothing else refers to. No memory is read or written.

use std::mem::offset_of;

use super::cell::{Header, Task};

#[cfg(phaseloop_asan)]
// SAFETY: these are the runtime's signatures, and it checks the range.
unsafe extern "C" {
    #[link_name = "__asan_poison_memory_region"]
    safe fn forbid(start: *const u8, size: usize);
    #[link_name = "__asan_unpoison_memory_region"]
    safe fn allow(start: *const u8, size: usize);
}

#[cfg(not(phaseloop_asan))]
#[inline(always)]
fn forbid(_: *const u8, _: usize) {}
#[cfg(not(phaseloop_asan))]
use forbid as allow;

/// Makes any use of a block an error, except of the two fields that a stale key looks at.
#[inline(always)]
pub(super) fn hide(task: Task, size: usize) {
    let start = task.0.as_ptr().cast::<u8>();
    forbid(start, size);
    allow(start.wrapping_byte_add(offset_of!(Header, key)), size_of::<u64>());
    allow(start.wrapping_byte_add(offset_of!(Header, place)), 1);
}

#[inline(always)]
pub(super) fn reveal(task: Task, size: usize) {
    allow(task.0.as_ptr().cast(), size);
}
