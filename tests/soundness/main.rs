//! What the `unsafe` code promises. These matter most under `scripts/sanitize`.

mod auto_traits;
mod stale;
mod stress;
