//! The functions at the crate's root that put work on the running loop.

mod blocking;
mod join_set;
mod liveness;
mod spawn;
mod timer;
mod yielding;

#[cfg(feature = "fs")]
pub(crate) use blocking::finished_job;
pub use blocking::spawn_blocking;
#[cfg(any(feature = "fs", feature = "net", all(unix, feature = "stdio")))]
#[cfg(any(feature = "fs", feature = "net", all(unix, feature = "stdio")))]
pub(crate) use blocking::start_job;
pub use join_set::JoinSet;
pub use liveness::{KeepAlive, Unref, keep_alive, unref};
pub use spawn::{TaskBuilder, current_task, next_tick, spawn, spawn_eager, spawn_immediate};
pub use timer::{Timer, set_interval, set_timeout};
pub use yielding::{Tier, Yield, close, current_phase, yield_now, yield_to};
