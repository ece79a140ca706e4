//! Stands in for the poller in a loom model: a sleep that only a notification or a timeout ends.

use std::io;
use std::time::Duration;

use super::Process;
use crate::util::shim::{self, Condvar, Mutex, lock};

pub(crate) struct Poller {
    /// No descriptor ever enters it.
    pub(super) inner: polling::Poller,
    pub(super) process: Process,
    /// As with the real one, a notification is kept until a wait has seen it.
    is_notified: Mutex<bool>,
    notified: Condvar,
}

#[derive(Default)]
pub(crate) struct Events(());

impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        let inner = polling::Poller::new()?;
        Ok(Self {
            process: Process::current(),
            inner,
            is_notified: Mutex::new(false),
            notified: Condvar::new(),
        })
    }

    pub(crate) fn notify(&self) {
        *lock(&self.is_notified) = true;
        self.notified.notify_one();
    }

    pub(crate) fn wait(
        &self,
        _: &mut Events,
        _: usize,
        timeout: Option<Duration>,
        _: impl FnMut(super::Report),
    ) -> io::Result<()> {
        *shim::sleep(&self.notified, lock(&self.is_notified), timeout, |is_notified| {
            !*is_notified
        }) = false;
        Ok(())
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Poller {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.inner.as_fd()
    }
}
