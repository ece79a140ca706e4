//! `#[phaseloop::main]`, `#[phaseloop::test]`, and the pair that stands in for tokio's.
#![cfg(feature = "macros")]

mod endings;
mod entry;
mod errors;
mod test_attribute;
