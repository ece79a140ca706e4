//! How a loop is shut down.

use super::remote::Message;
use super::{Core, current};

impl Core {
    /// Drops the tasks, waits for the pool, and cuts the loop off. It must be the current one.
    pub(crate) fn close(&self) {
        // Tasks go first, since a job may be waiting for a channel that one of them holds.
        self.tasks.close();
        self.close_pool();
        let mail = self.remote.close();
        let is_quiet = mail.is_empty() && self.poll_queue.is_empty();
        if !is_quiet {
            self.bounce(mail);
        }
        self.readiness.clear();
        let had_wakers = self.waits.drop_wakers();
        // Those may have run destructors, which may have spawned.
        if !is_quiet || had_wakers || self.pool.get().is_some() {
            self.tasks.close();
            self.close_pool();
        }
    }

    /// Disposes of what has landed, and then of `mail`.
    fn bounce(&self, mail: Vec<Message>) {
        for message in self.poll_queue.take_all().into_iter().chain(mail) {
            match message {
                Message::Free(freed) => self.tasks.reclaim(freed),
                message => crate::runtime::task::contain(|| message.bounce()),
            }
        }
    }

    fn close_pool(&self) {
        if let Some(pool) = self.pool.get() {
            pool.close();
        }
    }

    /// The last step, after [`Self::close`], when the loop is no longer the current one.
    pub(crate) fn retire(&self) {
        current::unsettle(self.id);
        let (taken, memory) = self.tasks.abandon_memory();
        self.remote.retire(taken, memory);
    }
}
