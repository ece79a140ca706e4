//! A single-threaded async executor that runs futures in the order of Node's event loop.
//!
//! There are three tiers: [`next_tick`], then microtasks ([`spawn`] and plain wakes), then the
//! callbacks of each [`Phase`]. The code after an `.await` is the callback of what was awaited.
//!
//! ```
//! # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
//! # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
//! # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
//! use phaseloop::{next_tick, set_timeout, spawn, spawn_immediate};
//! use std::time::Duration;
//!
//! phaseloop::run(async {
//! #   phaseloop::time::pause();
//!     set_timeout(Duration::from_millis(5), || log("timer"));
//!     spawn_immediate(async { log("immediate") });
//!     spawn(async { log("microtask") });
//!     next_tick(async { log("tick") });
//!     log("main");
//! });
//! assert_eq!(logged(), ["main", "tick", "microtask", "immediate", "timer"]);
//! ```

#![cfg_attr(
    not(feature = "testing"),
    allow(dead_code, unused_imports, reason = "the runner reaches into each layer")
)]

// What users call.
#[doc(hidden)]
pub mod facade_support;
#[cfg(feature = "fs")]
pub mod fs;
pub mod health;
pub mod hooks;
#[cfg(feature = "hyper")]
pub mod hyper;
pub mod io;
#[cfg(feature = "macros")]
#[doc(hidden)]
pub mod macro_support;
#[cfg(feature = "net")]
pub mod net;
pub mod prelude;
#[cfg(all(unix, feature = "process"))]
pub mod process;
mod schedule;
#[cfg(all(unix, feature = "signal"))]
pub mod signal;
#[cfg(feature = "sim")]
pub mod sim;
pub mod sync;
#[cfg(feature = "testing")]
pub mod testing;
pub mod time;
#[cfg(all(unix, feature = "stdio"))]
pub mod tty;
mod wakeup;

// The loop.
mod event_loop;

// What watches it.
mod diagnostics;

// Its parts.
mod runtime;

// The system.
mod sys;

// What knows nothing of the loop.
mod clock;
mod util;

#[cfg(doctest)]
mod manual;

pub use event_loop::{Builder, Checkpoint, EventLoop, Handle, Wait, block_on, run};
#[cfg(feature = "macros")]
pub use phaseloop_macros::main;
#[cfg(all(feature = "macros", feature = "testing"))]
pub use phaseloop_macros::test;
pub use runtime::observe::{Phase, TaskId};
pub use runtime::task::{AbortHandle, JoinError, JoinHandle};
pub use schedule::{
    JoinSet, KeepAlive, TaskBuilder, Tier, Timer, Unref, Yield, close, current_phase, current_task,
    keep_alive, next_tick, set_interval, set_timeout, spawn, spawn_blocking, spawn_eager,
    spawn_immediate, unref, yield_now, yield_to,
};
pub use wakeup::{WakeupSender, Wakeups, wakeup};
