//! Hints about memory.
//!
//! # Ownership
//! No hint changes the contents or the validity of any memory that is in use.

use std::iter::repeat_n;
use std::mem::MaybeUninit;

/// About how many tasks or timers stay in the processor's caches. With more, [`prefetch`] pays.
pub(crate) const CACHED_ITEMS: usize = 2048;
/// How many places before its turn an item of a queue is prefetched.
pub(crate) const LOOKAHEAD: usize = 8;

/// Starts to load the cache line at `pointer`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(pointer: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch(pointer.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = pointer;
}

/// Maps the pages of a new allocation in one call, which takes half as long as a fault for each.
pub(crate) fn prefault(start: *mut u8, len: usize) {
    #[cfg(target_os = "linux")]
    {
        // Where pages are larger, or the kernel is older than 5.14, the call fails harmlessly.
        let page = start.map_addr(|address| address & !0xfff);
        let len = len + (start.addr() - page.addr());
        // SAFETY: see the ownership rule above.
        let _ = unsafe {
            rustix::mm::madvise(page.cast(), len, rustix::mm::Advice::LinuxPopulateWrite)
        };
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (start, len);
}

/// Has the system take back the pages that lie wholly inside `memory`, whose contents are lost.
pub(crate) fn discard_pages(memory: &mut [MaybeUninit<u8>]) {
    #[cfg(target_os = "linux")]
    {
        let page = rustix::param::page_size();
        let skipped = memory.as_ptr().addr().wrapping_neg() % page;
        let len = memory.len().saturating_sub(skipped) / page * page;
        if len > 0 {
            let start = memory[skipped..].as_mut_ptr().cast();
            // SAFETY: the pages are inside `memory`, which may hold anything.
            let _ = unsafe { rustix::mm::madvise(start, len, rustix::mm::Advice::LinuxDontNeed) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = memory;
}

/// Hands back to the system the memory of a burst whose tasks and waits, of so many `bytes`, have
/// just been freed.
///
/// glibc merges freed neighbours, and keeps their pages unless they end its heap. `malloc_trim`
/// would make a system call for every hole in the program's heap. This borrows the merged space
/// back in a few large pieces and discards their pages, so its cost depends only on the burst.
pub(crate) fn release_freed_memory(bytes: usize) {
    const LARGE: usize = 2 << 20;

    if !cfg!(all(target_os = "linux", target_env = "gnu")) || bytes < LARGE / 2 {
        return;
    }
    // The burst's queues and timers took up to half as much again.
    let large = repeat_n(LARGE, (bytes + bytes / 2) / LARGE);
    // Blocks that the allocator caches cut the space into a few dozen stretches. Halving pieces
    // take what the large ones leave of each.
    let stretches = (4 + bytes / LARGE / 2).min(64);
    let small = (1..=7).flat_map(|halvings| repeat_n(LARGE >> halvings, stretches));
    let mut pieces = Vec::with_capacity(large.len() + 7 * stretches);
    for size in large.chain(small) {
        let mut piece = Vec::<u8>::new();
        if piece.try_reserve_exact(size).is_ok() {
            discard_pages(piece.spare_capacity_mut());
            pieces.push(piece);
        }
    }
}
