//! Running a loop inside another program's, and a script engine inside this one.

use std::cell::RefCell;
use std::time::Duration;

use super::EventLoop;
use crate::clock::{self, NEVER};

impl EventLoop {
    /// How long an embedder may sleep on [`fd`](Self::fd) before the next [`turn`](Self::turn).
    /// `None` means for ever. If work is added afterwards, the descriptor becomes readable.
    /// Read it again after each turn, and round it up.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// let event_loop = phaseloop::Builder::new().start_paused(true).build()?;
    /// assert_eq!(event_loop.timeout(), None);
    /// event_loop.enter(|| phaseloop::set_timeout(Duration::from_secs(3), || ()));
    /// assert_eq!(event_loop.timeout(), Some(Duration::from_secs(3)));
    /// # std::io::Result::Ok(())
    /// ```
    pub fn timeout(&self) -> Option<Duration> {
        let next = self.core.embedder.promise_next_turn(&self.core);
        (next != NEVER).then(|| clock::between(self.core.clock.now(), next))
    }

    /// A descriptor that is readable when the loop needs a [`turn`](Self::turn) before its
    /// [`timeout`](Self::timeout). It is the same one for the life of the loop. Only watch it:
    /// the next turn clears its readiness.
    ///
    /// # Errors
    /// If the process has no descriptor to spare.
    #[cfg(unix)]
    pub fn fd(&self) -> std::io::Result<std::os::fd::BorrowedFd<'_>> {
        crate::util::shim::allow_real_io()?;
        let poller = self.core.poller()?;
        if !self.core.embedder.is_attached() {
            self.core.embedder.attach(&self.core);
        }
        Ok(std::os::fd::AsFd::as_fd(&**poller))
    }

    /// Makes a script engine's job queue part of the microtask tier.
    ///
    /// In every checkpoint, `hook` is called each time that the loop's own microtasks run out.
    /// It runs some or all of the engine's jobs, and returns whether it ran any. Next ticks wait
    /// until it returns `false`. It may spawn and start timers. A panic in it is printed, and
    /// counts as `false`.
    ///
    /// ```
    /// use std::{cell::RefCell, rc::Rc};
    ///
    /// let jobs = Rc::new(RefCell::new(vec!["then"]));
    /// let event_loop = phaseloop::Builder::new().build()?;
    /// let queue = jobs.clone();
    /// event_loop.set_checkpoint_hook(move || queue.borrow_mut().pop().is_some());
    /// event_loop.run(async {
    ///     phaseloop::yield_now().await;
    ///     assert!(jobs.borrow().is_empty());
    /// });
    /// # std::io::Result::Ok(())
    /// ```
    ///
    /// # Panics
    /// If the loop has a hook already.
    #[track_caller]
    pub fn set_checkpoint_hook(&self, hook: impl FnMut() -> bool + 'static) {
        // Checkpoints do not nest.
        let hook = RefCell::new(hook);
        assert!(
            self.core.set_checkpoint_hook(Box::new(move || hook.borrow_mut()())),
            "this loop has a checkpoint hook already: drain every engine's queue in one hook"
        );
    }
}
