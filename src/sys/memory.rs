//! Hints about memory.
//!
//! # Ownership
//! No hint changes the contents or the validity of any memory that is in use.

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

/// Asks the allocator to hand freed memory back to the system, which glibc's otherwise
/// does only for the top of its heap.
pub(crate) fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and the function accepts any argument.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
