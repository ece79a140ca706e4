//! tokio's runtimes, made of phaseloop's loops.
//!
//! | Runtime | Its tasks run on | The future of `block_on` runs on |
//! | --- | --- | --- |
//! | `#[tokio::main]`, `#[tokio::test]` | the one loop | the same loop |
//! | `Builder::new_current_thread` | the loop of the thread in `block_on` | the same loop |
//! | `Builder::new_multi_thread` | one worker thread's loop | a loop on the calling thread |

mod builder;
mod handle;
mod owned;
mod roaming;
mod spawn;
mod worker;

pub use builder::{Builder, LocalOptions, RuntimeFlavor};
pub use handle::{EnterGuard, Handle, Id, RuntimeMetrics, TryCurrentError, worker_index};
pub use owned::{LocalRuntime, Runtime};
// Whatever else this version of tokio has, such as `is_rt_shutdown_err`.
#[allow(unused_imports, reason = "an older tokio has nothing else")]
pub use real_tokio::runtime::*;
