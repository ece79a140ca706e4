//! Work that has left the test's loop for real tokio, where exploration and virtual time cannot
//! follow it.

use std::cell::Cell;

use super::Outcome;

thread_local! {
    static PROBE: Cell<fn() -> bool> = const { Cell::new(|| false) };
}

const ADVICE: &str = "A library did some of the work on real tokio, on another thread and on real \
    time, and that may be the cause. Use `cargo phaseloop test`, which puts every library on the \
    test's loop.";

/// Names the function that tells whether work of this thread's has escaped since its last call.
pub fn watch_for_escapes(probe: fn() -> bool) {
    PROBE.set(probe);
}

pub(super) fn take() -> bool {
    PROBE.get()()
}

impl<T> Outcome<T> {
    pub(super) fn after_escape(&mut self) {
        if !self.passed() {
            self.add_advice(ADVICE);
        } else {
            self.withdraw_coverage(
                "A library's tasks, timers or sockets ran on real tokio and were not explored: use \
                 `cargo phaseloop test` to reach them",
            );
        }
    }
}
