//! What shows a loop at work: traces, metrics, the watchdog and the task dump.
//!
//! All but the dump are [observers](crate::observe::Observer), which a loop has only if asked.

mod dump;
mod timeline;
mod words;

pub use dump::Dump;
pub(crate) use timeline::{Excerpt, Timeline};
