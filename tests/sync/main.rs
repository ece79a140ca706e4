//! `phaseloop::sync`.

#![cfg(not(any(loom, phaseloop_loom)))]

mod dumps;
mod edges;
#[cfg(feature = "testing")]
mod explored;
mod fairness;
mod like_tokio;
mod world;
