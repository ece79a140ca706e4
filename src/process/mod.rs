//! Child processes. A child's end is a callback of the poll phase.
//!
//! ```
//! phaseloop::run(async {
//!     let output = phaseloop::process::Command::new("echo").arg("hello").output().await.unwrap();
//!     assert_eq!(output.stdout, b"hello\n");
//! });
//! ```
//!
//! A running child holds the loop, awaited or not, unless it was started inside
//! [`unref`](crate::unref). One that is dropped runs on, unless
//! [`Command::kill_on_drop`] says otherwise, and leaves no zombie. Nothing here touches `SIGCHLD`
//! or waits for a child that it did not start.

mod child;
mod command;
mod exit;
mod hold;
mod pipes;

pub use child::Child;
pub use command::Command;
pub use pipes::{ChildStderr, ChildStdin, ChildStdout};
