//! Learning that a child has ended, and reaping it even if nobody asks.
//!
//! On Linux a pidfd tells the loop. Without one, a small thread waits for the child. So does one
//! if the pidfd is ready too early: the end of a traced child goes to its tracer first.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::process::{self, ExitStatus};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rustix::process::{Pid, WaitId, WaitIdOptions};

use super::hold::Hold;
use crate::io::shared_fd_wait::SharedFdWait;
use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Core, Mailbox, Registered, current};
use crate::sys::{PerProcess, Process, probe};

/// Dropped children for which no thread could be started. Each later drop looks at them.
static UNREAPED: PerProcess<Mutex<Vec<process::Child>>> = PerProcess::new();

/// A child whose status has not been handed out.
pub(super) struct Running {
    /// Only the destructor takes it.
    std: Option<process::Child>,
    parent: Process,
    kill_on_drop: bool,
    /// Whether it was started inside `unref`, so that waiting for it does not hold the loop either.
    is_unref: bool,
    has_ended: Arc<Mailbox<bool>>,
    watcher: Option<ExitWatcher>,
}

enum ExitWatcher {
    Pidfd(Arc<Registered<OwnedFd>>),
    Thread,
}

fn start_thread(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    crate::util::spawn_thread("phaseloop-child", Some(64 << 10), Box::new(work))
}

/// Whether the child has ended. An error means that it is not ours to wait for. The child is not
/// reaped, so that its id stays its own for as long as [`Running::id`] gives that out.
fn has_ended(child: Pid, options: WaitIdOptions) -> io::Result<bool> {
    let options = options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    let status = rustix::io::retry_on_intr(|| rustix::process::waitid(WaitId::Pid(child), options));
    Ok(status?.is_some())
}

impl ExitWatcher {
    /// `hold` is released when the child ends.
    fn new(
        child: Pid,
        mailbox: &Arc<Mailbox<bool>>,
        hold: Option<(&Core, Hold)>,
    ) -> io::Result<Self> {
        // If somebody else has reaped the child, a pidfd could be a stranger's.
        has_ended(child, WaitIdOptions::NOHANG)?;
        let Some(pidfd) = open_pidfd(child) else {
            return Self::thread(child, mailbox.clone(), hold.map(|(_, hold)| hold));
        };
        // Only a wait for the child is real work to a paused clock, and its cause says so.
        let pidfd = Arc::new(Registered::new(pidfd, crate::runtime::Peer::Nobody));
        match hold.and_then(|(core, hold)| hold.until_ready(core, &pidfd)) {
            None => Ok(Self::Pidfd(pidfd)),
            hold => Self::thread(child, mailbox.clone(), hold),
        }
    }

    fn thread(child: Pid, mailbox: Arc<Mailbox<bool>>, hold: Option<Hold>) -> io::Result<Self> {
        start_thread(move || {
            let _ = has_ended(child, WaitIdOptions::empty());
            mailbox.update(|has_ended| *has_ended = true);
            drop(hold);
        })?;
        Ok(Self::Thread)
    }
}

#[cfg(target_os = "linux")]
fn open_pidfd(child: Pid) -> Option<OwnedFd> {
    rustix::process::pidfd_open(child, rustix::process::PidfdFlags::empty()).ok()
}

#[cfg(not(target_os = "linux"))]
fn open_pidfd(_: Pid) -> Option<OwnedFd> {
    None
}

impl Running {
    /// The child holds the running loop, if any, unless this is inside `unref`.
    pub(super) fn new(std: process::Child, kill_on_drop: bool, site: Site) -> Self {
        let (child, has_ended) = (Pid::from_child(&std), Arc::default());
        current::with(|core| {
            let is_unref = core.is_some_and(|core| core.unref.get());
            // If this fails, a wait tries again and reports the error.
            let watcher = core.filter(|_| !is_unref).and_then(|core| {
                ExitWatcher::new(child, &has_ended, Some((core, Hold::new(core, site)))).ok()
            });
            Self {
                std: Some(std),
                parent: Process::current(),
                kill_on_drop,
                is_unref,
                has_ended,
                watcher,
            }
        })
    }

    fn std(&mut self) -> &mut process::Child {
        self.std.as_mut().expect("only the destructor takes it")
    }

    pub(super) fn id(&self) -> Option<u32> {
        self.std.as_ref().map(process::Child::id)
    }

    pub(super) fn kill(&mut self) -> io::Result<()> {
        self.std().kill()
    }

    pub(super) fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.std().try_wait()
    }

    pub(super) fn poll_end(
        &mut self,
        wait: &mut SharedFdWait,
        cx: &Context<'_>,
        site: Site,
    ) -> Poll<io::Result<ExitStatus>> {
        if !self.parent.is_current() {
            // A pidfd that came through `fork` would keep this process waiting for another's child.
            return Poll::Ready(Err(rustix::io::Errno::CHILD.into()));
        }
        let child = Pid::from_child(self.std());
        if self.watcher.is_none() {
            self.watcher = Some(ExitWatcher::new(child, &self.has_ended, None)?);
        }
        let pidfd = match &self.watcher {
            Some(ExitWatcher::Pidfd(pidfd)) => Some(&**pidfd),
            _ => None,
        };
        let gather = || {
            let seems_over = match pidfd {
                Some(pidfd) => probe(pidfd.get().as_fd(), [true, false], Duration::ZERO).is_any(),
                None => has_ended(child, WaitIdOptions::NOHANG)?,
            };
            if seems_over {
                self.has_ended.update(|has_ended| *has_ended = true);
            }
            Ok(())
        };
        ready!(current::with(|core| {
            let _unref = core.map(|core| core.unref_if(self.is_unref));
            wait.poll(cx, (&self.has_ended, pidfd), (Cause::Child, site), gather)
        }))?;
        if let Some(status) = self.try_wait()? {
            return Poll::Ready(Ok(status));
        }
        self.has_ended = Arc::default();
        // Without a thread, the next wait starts from the beginning.
        self.watcher = None;
        self.watcher = Some(ExitWatcher::thread(child, self.has_ended.clone(), None)?);
        self.poll_end(wait, cx, site)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let is_running = |child: &mut process::Child| matches!(child.try_wait(), Ok(None));
        UNREAPED.lock().retain_mut(is_running);
        let Some(mut child) = self.std.take_if(is_running) else { return };
        if self.kill_on_drop {
            let _ = child.kill();
        }
        // A thread, because the child may outlive every loop.
        let id = Pid::from_child(&child);
        let reap = move || {
            let options = rustix::process::WaitOptions::empty();
            let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(id), options));
        };
        if start_thread(reap).is_err() {
            UNREAPED.lock().push(child);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_stands_in_for_the_pidfd() {
        let mut command = process::Command::new("sh");
        let std = command.args(["-c", "sleep 0.05; exit 4"]).spawn().unwrap();
        let id = Pid::from_child(&std);
        let mut running = Running::new(std, false, std::panic::Location::caller());
        running.watcher = Some(ExitWatcher::thread(id, running.has_ended.clone(), None).unwrap());
        crate::run(async {
            let (mut wait, site) = (SharedFdWait::default(), std::panic::Location::caller());
            let status = std::future::poll_fn(|cx| running.poll_end(&mut wait, cx, site)).await;
            assert_eq!(status.unwrap().code(), Some(4));
            assert_eq!(crate::current_phase(), Some(crate::Phase::Poll));
        });
    }
}
