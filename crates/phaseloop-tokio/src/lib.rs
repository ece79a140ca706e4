//! tokio, with a switch that runs the same source on [phaseloop](https://docs.rs/phaseloop).
//!
//! ```toml
//! [dependencies]
//! tokio = { package = "phaseloop-tokio", version = "0.1", features = ["full"] }
//!
//! [dev-dependencies]
//! tokio = { package = "phaseloop-tokio", version = "0.1", features = ["phaseloop"] }
//! ```
//!
//! That reaches your own code. `cargo phaseloop` puts this crate in tokio's place for every library
//! too, and needs no change to the manifest.
//!
//! Without the feature `phaseloop`, every item here is tokio's own. With it, tasks, timers,
//! sockets, files, children and signals are phaseloop's, and `#[tokio::test]` takes the options of
//! `#[phaseloop::test]`. The manual's page `from-tokio.md` lists the differences; for all else,
//! see [tokio's documentation](https://docs.rs/tokio).

#[cfg(not(feature = "phaseloop"))]
pub use real_tokio::*;

#[cfg(feature = "phaseloop")]
mod on_phaseloop;
#[cfg(feature = "phaseloop")]
pub use on_phaseloop::*;
