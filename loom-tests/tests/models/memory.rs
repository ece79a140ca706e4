//! Counts and scrubs the memory of tasks that hold a [`Value`](crate::support::Value), which is
//! told from all other memory by its alignment.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

pub const ALIGNMENT: usize = 256;

thread_local! {
    /// The allocations and counted objects of this thread's model.
    pub static LIVE: Cell<isize> = const { Cell::new(0) };
}

struct Watchful;

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Watchful {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() >= ALIGNMENT {
            LIVE.set(LIVE.get() + 1);
        }
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        if layout.align() >= ALIGNMENT {
            LIVE.set(LIVE.get() - 1);
            for offset in 0..layout.size() {
                // SAFETY: the memory is ours until it is handed back below.
                unsafe { start.add(offset).write_volatile(0xee) };
            }
        }
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(start, layout) }
    }
}
