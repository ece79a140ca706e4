//! tokio's module tree, made of phaseloop's parts and of those of tokio's that need no runtime.

// What users call.
pub mod io;
#[cfg(unix)]
pub mod process;
pub mod runtime;
#[cfg(unix)]
pub mod signal;
pub mod task;
pub mod time;

// What that stands on.
mod budget;
mod context;
mod expansions;
mod group;
mod real;
mod scoped;

#[doc(hidden)]
pub use expansions::{__main, __root, __select};
#[doc(hidden)]
pub use phaseloop as __phaseloop;
pub use phaseloop::{fs, net};
pub use phaseloop_macros::{tokio_main as main, tokio_test as test};
#[doc(hidden)]
pub use real_tokio::macros;
pub use real_tokio::{join, pin, sync, task_local, try_join};
#[cfg(not(unix))]
pub use real_tokio::{process, signal};
pub use task::spawn;

/// Methods of a wrapper that are those of its one field.
macro_rules! delegate {
    ($(fn $name:ident($self:ident: $receiver:ty $(, $argument:ident: $type:ty)*) $(-> $output:ty)?;)*) => {$(
        #[doc = concat!("As tokio's `", stringify!($name), "`.")]
        pub fn $name($self: $receiver $(, $argument: $type)*) $(-> $output)? {
            $self.0.$name($($argument),*)
        }
    )*};
}
use delegate;
