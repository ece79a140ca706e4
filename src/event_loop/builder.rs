use std::cell::Cell;
use std::io;
use std::path::Path;

use super::{EventLoop, Main};
use crate::diagnostics::Trace;
use crate::runtime::{Core, Settings};

/// A model may start only four threads in all.
const POOL_THREADS: usize = if crate::util::shim::MODEL { 2 } else { 512 };

/// When ticks and microtasks run among timers and immediates.
///
/// ```
/// # static LOG: std::sync::Mutex<Vec<&str>> = std::sync::Mutex::new(Vec::new());
/// # fn log(entry: &'static str) { LOG.lock().unwrap().push(entry) }
/// # fn logged() -> Vec<&'static str> { LOG.lock().unwrap().clone() }
/// use phaseloop::{Builder, Checkpoint};
///
/// let node_10 = Builder::new().checkpoint(Checkpoint::AfterBatch).build()?;
/// node_10.run(async {
///     phaseloop::spawn_immediate(async { phaseloop::next_tick(async { log("tick") }) });
///     phaseloop::spawn_immediate(async { log("second immediate") });
/// });
/// assert_eq!(logged(), ["second immediate", "tick"]);
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checkpoint {
    /// After every callback, as in browsers and in Node 11 and later.
    #[default]
    AfterCallback,
    /// As in Node 10: after the last immediate of a phase, and after the last due timer of each
    /// duration.
    AfterBatch,
}

/// The settings of an [`EventLoop`]. The defaults give the order of today's Node.
///
/// ```
/// use phaseloop::time::{Duration, Instant, sleep};
///
/// let event_loop = phaseloop::Builder::new().start_paused(true).pool_threads(4).build()?;
/// event_loop.block_on(async {
///     let began = Instant::now();
///     sleep(Duration::from_secs(3600)).await;
///     assert_eq!(began.elapsed(), Duration::from_secs(3600));
/// });
/// # std::io::Result::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    settings: Settings,
    start_paused: bool,
    immediates_per_turn: usize,
    io_callbacks_per_turn: usize,
    /// `None` leaves it to the environment.
    trace: Option<Trace>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// The default settings.
    pub fn new() -> Self {
        Self {
            settings: Settings { fairness: true, batches: false, pool_threads: POOL_THREADS },
            start_paused: false,
            immediates_per_turn: usize::MAX,
            io_callbacks_per_turn: usize::MAX,
            trace: None,
        }
    }

    /// Starts on virtual time, as if by [`time::pause`](crate::time::pause).
    pub fn start_paused(mut self, paused: bool) -> Self {
        self.start_paused = paused;
        self
    }

    /// Chooses between today's checkpoints and Node 10's.
    pub fn checkpoint(mut self, checkpoint: Checkpoint) -> Self {
        self.settings.batches = checkpoint == Checkpoint::AfterBatch;
        self
    }

    /// Runs at most this many immediates in a check phase. Node 0.10 ran one. The default is all.
    pub fn immediates_per_turn(mut self, limit: usize) -> Self {
        self.immediates_per_turn = limit;
        self
    }

    /// Runs at most this many callbacks in a poll phase, and the rest first in the next. The
    /// default is all.
    pub fn io_callbacks_per_turn(mut self, limit: usize) -> Self {
        self.io_callbacks_per_turn = limit;
        self
    }

    /// With `false`, plain wakes and I/O that is always ready can starve the loop, as in Node.
    ///
    /// By default a checkpoint allows 1,024 repeat wakes and leaves later ones for the check
    /// phase, and a task yields after 128 I/O operations in one poll.
    pub fn fairness(mut self, fair: bool) -> Self {
        self.settings.fairness = fair;
        self
    }

    /// The most threads that blocking jobs may use. The default is 512. A thread starts only when
    /// a job finds the others busy, and ends after ten idle seconds.
    pub fn pool_threads(mut self, limit: usize) -> Self {
        self.settings.pool_threads = limit;
        self
    }

    /// Traces the loop, whatever `PHASELOOP_TRACE` says. It takes the same values: the path of a
    /// file for Perfetto or Chrome, `"stderr"` for a readable timeline, or `"off"`.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("trace.json");
    /// phaseloop::Builder::new().trace(&path).build()?.run(phaseloop::yield_now());
    /// assert!(std::fs::read_to_string(&path)?.contains("main"));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn trace(mut self, target: impl AsRef<Path>) -> Self {
        self.trace = Some(Trace::parse(target.as_ref()));
        self
    }

    /// `trace("off")`, with nothing to parse.
    pub(crate) fn untraced(self) -> Self {
        Self { trace: Some(Trace::Off), ..self }
    }

    /// Creates the loop, which makes no system call until it sleeps or watches a descriptor.
    ///
    /// # Errors
    /// If a limit is zero, if the trace file cannot be written, or if 16,383 loops already exist.
    pub fn build(&self) -> io::Result<EventLoop> {
        let limits = [
            ("immediates_per_turn", self.immediates_per_turn),
            ("io_callbacks_per_turn", self.io_callbacks_per_turn),
            ("pool_threads", self.settings.pool_threads),
        ];
        if let Some((name, _)) = limits.into_iter().find(|(_, limit)| *limit == 0) {
            let message =
                format!("`{name}` must be at least 1: with zero that work would never run");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let core = Core::new(self.settings)?;
        if self.start_paused || crate::util::shim::MODEL {
            core.clock.pause();
        }
        let event_loop = EventLoop {
            core,
            immediates_per_turn: self.immediates_per_turn,
            io_callbacks_per_turn: self.io_callbacks_per_turn,
            main: Cell::new(Main::Absent),
            started: Cell::new(false),
            sleeper: Default::default(),
            last_shrink: Cell::new(None),
            #[cfg(feature = "tracing")]
            spans: Default::default(),
        };
        self.trace
            .as_ref()
            .unwrap_or_else(|| Trace::from_environment())
            .attach(&event_loop.core)?;
        Ok(event_loop)
    }
}
