//! What the `unsafe` code promises. These matter most under `scripts/sanitize`.

mod auto_traits;
mod fuzz;
mod memory;
mod reentry;
mod stack;
mod stale;
mod stress;
