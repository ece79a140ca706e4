//! How the running loop is doing, and why it is still running.

use crate::driver::current;
pub use crate::inspect::Dump;

/// Lists what holds the running loop, and what each of its tasks waits for.
///
/// ```
/// phaseloop::block_on(async {
///     phaseloop::set_interval(std::time::Duration::from_secs(60), || ());
///     println!("{}", phaseloop::health::dump());
/// });
/// ```
///
/// # Panics
/// Outside a loop.
#[track_caller]
pub fn dump() -> Dump {
    current::expect("`health::dump`", Dump::of)
}
