//! When and how a loop is shut down.
//!
//! Most code that works on a loop borrows its `EventLoop`. The rest, such as a wake between turns,
//! finds the loop through the thread and is a *visit*. A visit can run the user's code, which can
//! drop the `EventLoop`, so closing waits for the last visit to end.

use std::cell::Cell;

use super::remote::Message;
use super::task::contain;
use super::{Core, current};
use crate::util::{Defer, shim};

#[derive(Default)]
pub(super) struct Visits {
    under_way: Cell<usize>,
    /// Whether the `EventLoop` was dropped during one.
    is_close_due: Cell<bool>,
}

impl Core {
    /// Runs `f`, with the loop staying open until it returns.
    pub(super) fn visit<R>(&self, f: impl FnOnce() -> R) -> R {
        let Visits { under_way, is_close_due } = &self.visits;
        under_way.set(under_way.get() + 1);
        let _leave = Defer(|| {
            under_way.set(under_way.get() - 1);
            if is_close_due.take() { self.close() } else { self.embedder.alert(self) }
        });
        f()
    }

    /// Drops the loop's work, waits for its pool and cuts it off, as soon as nothing visits it.
    pub(crate) fn close(&self) {
        if self.visits.under_way.get() > 0 {
            return self.visits.is_close_due.set(true);
        }
        if shim::is_model_unwinding() {
            return;
        }
        current::enter(self, || self.wind_down());
        current::unregister(self.id);
        self.remote.retire(self.tasks.abandon_memory());
    }

    fn wind_down(&self) {
        self.tasks.scopes.begin_closing();
        // A job, or a thread that a destructor joins, may be waiting for anything that the loop
        // has been given. So all that is cancelled first, and what arrives later as it comes.
        if self.tasks.usage().0 > 0 || self.pool.get().is_some() {
            self.discard_undelivered(self.remote.refuse_calls());
            self.tasks.close();
        }
        self.drop_wakers();
        self.close_pool();
        self.discard_undelivered(self.remote.close());
        self.readiness.clear();
        // Those may have run destructors, which may have started writes.
        self.drop_wakers();
        self.close_pool();
    }

    /// Disposes of the events that await the poll phase, and then of `mail`.
    fn discard_undelivered(&self, mail: Vec<Message>) {
        if !mail.is_empty() || !self.poll_queue.is_empty() {
            for message in self.poll_queue.take_all().into_iter().chain(mail) {
                match message {
                    Message::Free(freed) => self.tasks.reclaim(freed),
                    message => contain(|| message.discard_undelivered()),
                }
            }
        }
        self.tasks.drop_refused();
    }

    fn drop_wakers(&self) {
        self.waits.drop_wakers();
        self.tasks.drop_refused();
    }

    fn close_pool(&self) {
        if let Some(pool) = self.pool.get() {
            pool.close(|| self.discard_undelivered(self.remote.refuse_calls()));
        }
    }
}
