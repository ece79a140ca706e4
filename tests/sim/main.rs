//! The simulation: its likeness to the real system, its faults, and the search for them.
#![cfg(feature = "sim")]

mod chaos;
mod hosts;
mod links;
mod misuse;
#[cfg(target_os = "linux")]
mod random_sockets;
#[cfg(target_os = "linux")]
mod sockets;
mod support;
