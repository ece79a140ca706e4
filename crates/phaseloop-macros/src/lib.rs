//! The `main` and `test` attributes of phaseloop. Use them through that crate.
//!
//! They are written on the bare `proc_macro` API, so that a cold build does not wait for a parser.
//! Only the signature is read; the body passes through untouched.

mod expand;
mod function;
mod options;
mod tokens;

use proc_macro::TokenStream;

/// Which attribute is being expanded.
#[derive(Clone, Copy)]
struct Attribute {
    /// `test`, as opposed to `main`.
    is_test: bool,
    /// Stands in for tokio's attribute of the same name.
    is_tokio: bool,
}

impl Attribute {
    fn name(self) -> String {
        let library = if self.is_tokio { "tokio" } else { "phaseloop" };
        let entry = if self.is_test { "test" } else { "main" };
        format!("`#[{library}::{entry}]`")
    }
}

/// Runs an `async fn` on a new event loop.
///
/// As in Node, the program ends once the body has finished and nothing holds the loop. If the body
/// returns a failure (an `Err`, or an `ExitCode` other than `SUCCESS`, alone or inside `Ok`), it
/// ends at once. A `Termination` type of your own is not asked until the end.
///
/// If work was lost and the body has not failed, the function does not return: it prints what was
/// lost and exits the process with status 1. That is a panic that no `JoinHandle` yielded, a failed
/// write whose error no call returned, or a task that nothing is left to wake.
///
/// | Option | Meaning |
/// | --- | --- |
/// | `linger = false` | End as soon as the body does, like `block_on`. |
/// | `start_paused = true` | Run on virtual time. |
/// | `crate = path` | Where to find phaseloop, if it was renamed or re-exported. |
#[proc_macro_attribute]
pub fn main(options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = Attribute { is_test: false, is_tokio: false };
    expand::expand(attribute, options, item)
}

/// Runs an `async fn` as a test, on a loop of its own. The test ends when its body does.
///
/// Each option calls the method of the same name on `phaseloop::testing::Runner`. A flag or a
/// number may be any constant expression. An option that is not given may come from the
/// environment: `PHASELOOP_EXPLORE`, `PHASELOOP_SEED`, `PHASELOOP_ORDER`, `PHASELOOP_STALL_MS`,
/// `PHASELOOP_TIMEOUT_MS` or `PHASELOOP_ALLOW_TASK_PANICS`.
///
/// | Option | Meaning |
/// | --- | --- |
/// | `start_paused = true` | Run on virtual time. |
/// | `simulate = true` | Simulate hosts, the network and disks. It needs the feature `sim`. |
/// | `stall_ms = n` | Fail after this much real time in which only the body holds the loop. |
/// | `timeout_ms = n` | Fail after this much real time in all. |
/// | `leaks = "deny"` or `"allow"` | Whether tasks and timers may outlive the body. |
/// | `allow_task_panics = true` | A panic that nobody takes from a handle does not fail the test. |
/// | `explore = n` | Run under up to `n` schedules. |
/// | `seed = n` | With `explore`: the seed of the search. |
/// | `delay_ms = n` | With `explore`: how close a race must be to be reversed. |
/// | `order = "node"` or `"any"` | With `explore`: which orders are allowed. |
/// | `search = "random"`, `"pct"` or `"exhaustive"` | With `explore`: how schedules are chosen. |
/// | `crate = path` | Where to find phaseloop, if it was renamed or re-exported. |
#[proc_macro_attribute]
pub fn test(options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = Attribute { is_test: true, is_tokio: false };
    expand::expand(attribute, options, item)
}

/// `main` for a tokio facade, which must export phaseloop as `__phaseloop`, a function `__main`
/// that calls the closure which runs the loop, and a function
/// `__root(flavor, name, body)` that wraps the body. It never lingers, and as in tokio a function
/// that is not called `main` may have parameters.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn tokio_main(options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = Attribute { is_test: false, is_tokio: true };
    expand::expand(attribute, options, item)
}

/// `test` for a tokio facade, which must export the same.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn tokio_test(options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = Attribute { is_test: true, is_tokio: true };
    expand::expand(attribute, options, item)
}
