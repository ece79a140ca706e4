//! Running async tests.

use crate::Builder;

/// Runs a test as `#[phaseloop::test]` does.
///
/// ```
/// phaseloop::testing::Runner::new().start_paused(true).run(|| async {
///     phaseloop::time::sleep(std::time::Duration::from_secs(3600)).await;
/// });
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Runner {
    builder: Builder,
}

impl Runner {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs on virtual time.
    pub fn start_paused(self, paused: bool) -> Self {
        Self { builder: self.builder.start_paused(paused) }
    }

    /// Runs the test until its body ends.
    #[track_caller]
    pub fn run<F: Future>(self, mut body: impl FnMut() -> F) -> F::Output {
        self.builder.build().expect("phaseloop could not create an event loop").block_on(body())
    }
}
