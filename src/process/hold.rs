//! A running child holds the loop that started it, whatever becomes of its `Child`.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::{Core, Direction, Registered, Wait};

/// Holds the loop until it is dropped, on any thread.
pub(super) struct Hold {
    _guard: Wait,
    site: Site,
}

/// The callback of a wait for a pidfd. The loop owns it, and calling it drops it.
struct UntilReadable {
    _hold: Hold,
    readable: Wait,
    _pidfd: Arc<Registered<OwnedFd>>,
}

impl Wake for UntilReadable {
    fn wake(self: Arc<Self>) {}
}

impl Hold {
    pub(super) fn new(core: &Core, site: Site) -> Self {
        Self { _guard: Wait::guard(core, Cause::RunningChild, site, true), site }
    }

    /// Leaves the hold with the loop until the child ends. Gives it back if the loop cannot watch.
    pub(super) fn until_ready(self, core: &Core, pidfd: &Arc<Registered<OwnedFd>>) -> Option<Self> {
        let Ok(readable) = pidfd.start_wait(core, Direction::Read, self.site) else {
            return Some(self);
        };
        let callback = Arc::new(UntilReadable { _hold: self, readable, _pidfd: pidfd.clone() });
        callback.readable.set_callback(core, &Waker::from(callback.clone()));
        None
    }
}
