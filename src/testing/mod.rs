//! Running async tests: failures that explain themselves, and a search for the schedule that
//! breaks the code.
//!
//! [`Runner`] is what `#[phaseloop::test]` calls.
//!
//! ```
//! use phaseloop::testing::{Order, Runner};
//! use std::{cell::Cell, rc::Rc};
//!
//! let outcome = Runner::new().explore(100).order(Order::Any).check(|| async {
//!     let ready = Rc::new(Cell::new(false));
//!     let flag = ready.clone();
//!     phaseloop::spawn(async move { flag.set(true) });
//!     phaseloop::spawn(async move { assert!(ready.get()) }).await.unwrap();
//! });
//! assert!(!outcome.passed());
//! assert!(outcome.departures()[0].contains("overtook"));
//! ```

mod body;
mod carrier;
mod environment;
pub(crate) mod escapes;
mod explore;
mod failure;
pub(crate) mod hermetic;
mod monitor;
mod notes;
mod options;
mod outcome;
mod panic_capture;
mod progress;
mod random;
mod runner;
pub(crate) mod runtimes;
mod stalled;
mod trial;
mod watchdog;

#[doc(hidden)]
pub use carrier::{Carrier, Carry, OutputOf};
#[doc(hidden)]
pub use environment::TestAttribute;
pub use notes::sometimes;
pub use options::{Leaks, Order, Runner, Search};
pub use outcome::Outcome;
pub use random::{below, buggify, random, random_range};
pub use stalled::run_until_stalled;
