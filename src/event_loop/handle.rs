use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::Relay;
use crate::runtime::remote::{Message, Remote};
use crate::runtime::task::{JoinHandle, Start};
use crate::runtime::{Core, current};
use crate::util::box_if_large;

/// Reaches a loop from any thread. It does not hold the loop: see [`keep_alive`](crate::keep_alive).
///
/// ```
/// phaseloop::run(async {
///     let handle = phaseloop::Handle::current();
///     let task = std::thread::spawn(move || handle.spawn(async { 1 + 1 })).join().unwrap();
///     assert_eq!(task.await.unwrap(), 2);
/// });
/// ```
#[derive(Clone)]
pub struct Handle {
    remote: Arc<Remote>,
}

impl Handle {
    pub(super) fn of(core: &Core) -> Self {
        Self { remote: core.remote.clone() }
    }

    /// The handle of the loop that is running on this thread.
    ///
    /// # Panics
    /// If there is none.
    #[track_caller]
    pub fn current() -> Self {
        current::expect("`Handle::current`", Self::of)
    }

    /// The handle of the loop that is running on this thread, if there is one.
    pub fn try_current() -> Option<Self> {
        current::with(|core| core.map(Self::of))
    }

    /// Whether this handle's loop is the one that is running on this thread.
    pub fn is_current(&self) -> bool {
        current::with(|core| core.is_some_and(|core| core.id == self.remote.id))
    }

    /// Spawns a task on the loop. From inside that loop this is [`spawn`](crate::spawn); from
    /// anywhere else the task starts in the poll phase. If the loop is gone, it is cancelled.
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send,
    {
        box_if_large!(future: F => match self.is_current() {
            true => crate::spawn(future),
            false => self.send(future, false),
        })
    }

    /// Has the loop's poll phase spawn a task.
    #[track_caller]
    pub(crate) fn send<F>(&self, future: F, in_background: bool) -> JoinHandle<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send,
    {
        let site = Location::caller();
        let (relay, handle) = Relay::new(future);
        let start = move |core: &Core| {
            let mut task = core.tasks.spawn(relay, site, Start::Eagerly);
            if in_background {
                core.move_to_background(&mut task);
            }
        };
        self.remote.post(Message::Call(Box::new(start)));
        handle
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.remote.id).finish()
    }
}
