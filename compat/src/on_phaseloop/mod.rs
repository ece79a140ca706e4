//! tokio's module tree, made of phaseloop's parts and of those of tokio's that need no runtime.

// What users call.
pub mod io;
pub mod runtime;
#[cfg(unix)]
pub mod signal;
pub mod task;
pub mod time;

// What that stands on.
mod context;
mod group;
mod macros;
mod real;
mod scoped;

#[doc(hidden)]
pub use macros::{__root, __select};
#[doc(hidden)]
pub use phaseloop as __phaseloop;
#[cfg(unix)]
pub use phaseloop::process;
pub use phaseloop::{fs, net};
pub use phaseloop_macros::{tokio_main as main, tokio_test as test};
pub use real_tokio::{join, pin, sync, task_local, try_join};
#[cfg(not(unix))]
pub use real_tokio::{process, signal};
pub use task::spawn;

/// Gives a wrapper the methods of its one field, but for those that it has itself.
macro_rules! deref_to_inner {
    ($wrapper:ident $(<$parameter:ident>)? => $inner:ty) => {
        impl$(<$parameter>)? std::ops::Deref for $wrapper$(<$parameter>)? {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl$(<$parameter>)? std::ops::DerefMut for $wrapper$(<$parameter>)? {
            fn deref_mut(&mut self) -> &mut $inner {
                &mut self.0
            }
        }
    };
}
use deref_to_inner;
