//! The simulation: its likeness to the real system, its faults, and the search for them.
#![cfg(feature = "sim")]

mod bugs;
mod chaos;
mod disks;
#[cfg(target_os = "linux")]
mod files;
mod hosts;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod libc_calls;
mod links;
mod misuse;
#[cfg(target_os = "linux")]
mod random_files;
#[cfg(target_os = "linux")]
mod random_sockets;
mod reports;
#[cfg(target_os = "linux")]
mod sockets;
mod support;
