//! Running async tests.

mod options;
mod random;

pub use options::{Leaks, Order, Runner, Search};
pub use random::below;

impl Runner {
    /// Runs the test until its body ends.
    #[track_caller]
    pub fn run<F: Future>(self, mut body: impl FnMut() -> F) -> F::Output
    where
        F::Output: 'static,
    {
        self.builder.build().expect("phaseloop could not create an event loop").block_on(body())
    }
}
