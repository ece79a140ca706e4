//! Stands in for the poller in a loom model: a sleep that only a ring or a timeout ends.

use std::io;
use std::time::Duration;

use super::Process;
use crate::util::shim::{self, Condvar, Mutex, lock};

pub(crate) struct Poller {
    /// No descriptor ever enters it.
    pub(super) inner: polling::Poller,
    pub(super) process: Process,
    /// As with the real one, a ring is kept until a wait has seen it.
    has_rung: Mutex<bool>,
    bell: Condvar,
}

#[derive(Default)]
pub(crate) struct Events(());

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let inner = polling::Poller::new()?;
        Ok(Self {
            process: Process::current(),
            inner,
            has_rung: Mutex::new(false),
            bell: Condvar::new(),
        })
    }

    pub(crate) fn notify(&self) {
        *lock(&self.has_rung) = true;
        self.bell.notify_one();
    }

    pub(crate) fn wait(
        &self,
        _: &mut Events,
        _: usize,
        timeout: Option<Duration>,
        _: impl FnMut(super::Report),
    ) -> io::Result<()> {
        *shim::sleep(&self.bell, lock(&self.has_rung), timeout, |has_rung| !*has_rung) = false;
        Ok(())
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Poller {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.inner.as_fd()
    }
}
