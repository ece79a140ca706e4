//! Sockets and pipes, through the public API.
#![cfg(feature = "net")]

mod api;
mod arrived;
mod bad_input;
mod false_alarms;
#[cfg(target_os = "linux")]
mod limits;
#[cfg(target_os = "linux")]
mod load;
mod pairs;
#[cfg(target_os = "linux")]
mod paused;
mod phases;
mod readiness;
mod select_loops;
mod threads;
#[cfg(feature = "tokio")]
mod tokio_traits;
#[cfg(target_os = "linux")]
mod unwilling;

#[allow(dead_code, reason = "shared with the core's tests")]
#[path = "../core/log.rs"]
mod log;
#[allow(dead_code, reason = "shared with the core's tests")]
#[path = "../core/support.rs"]
mod support;
