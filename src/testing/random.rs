//! The seeded random source.

use std::cell::Cell;

thread_local!(static STATE: Cell<u64> = const { Cell::new(0) });

/// A number from 0 to `bound - 1`.
///
/// ```
/// assert!(phaseloop::testing::below(6) < 6);
/// ```
#[track_caller]
pub fn below(bound: u32) -> u32 {
    STATE.set(STATE.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
    let mixed = (STATE.get() ^ STATE.get() >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (((mixed >> 32) * u64::from(bound)) >> 32) as u32
}
