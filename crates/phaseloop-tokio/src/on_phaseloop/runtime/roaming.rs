//! The tasks of a current-thread runtime, which follow `block_on` from thread to thread.
//!
//! The thread that drives them takes their whole table into a group of its loop, so that spawning
//! and polling there take no lock.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use phaseloop::facade_support::{add_context_here, context};

use crate::on_phaseloop::group::{Driver, Group, Sendable, Table};

#[derive(Default)]
pub(super) struct Roaming {
    /// Held by the thread that drives.
    turn: real_tokio::sync::Mutex<()>,
    shared: Mutex<Shared>,
}

/// No user code runs under its lock.
#[derive(Default)]
struct Shared {
    /// Empty while a thread drives.
    table: Table<Sendable>,
    /// What was spawned anywhere but on the driver's loop.
    arrivals: Vec<Pin<Box<Sendable>>>,
    driver: Option<Waker>,
    is_closed: bool,
}

/// A context of each loop that has driven a runtime, which is the only one that it ever drives.
struct Station {
    /// Only compared.
    of: *const Roaming,
    group: Rc<Group<Sendable>>,
}

impl Roaming {
    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The group that has the tasks, if the running loop drives them.
    pub(super) fn group_here(&self) -> Option<Rc<Group<Sendable>>> {
        let station = context::<Station>()?;
        (std::ptr::eq(station.of, self) && station.group.is_driven()).then(|| station.group.clone())
    }

    /// Adds a task from anywhere.
    pub(super) fn send(&self, future: Pin<Box<Sendable>>) {
        let mut shared = self.lock();
        if shared.is_closed {
            return drop((shared, future));
        }
        shared.arrivals.push(future);
        let driver = shared.driver.take();
        drop(shared);
        driver.into_iter().for_each(Waker::wake);
    }

    /// Has the tasks run on this loop, once no other thread drives them, until it is dropped.
    pub(super) async fn drive(&self) -> Infallible {
        struct Visit<'a>(&'a Roaming, Rc<Group<Sendable>>, #[allow(dead_code)] Driver<Sendable>);

        impl Drop for Visit<'_> {
            fn drop(&mut self) {
                let mut shared = self.0.lock();
                (shared.table, shared.driver) = (self.1.replace_table(Table::default()), None);
            }
        }

        let _turn = self.turn.lock().await;
        let group =
            context::<Station>().map(|station| station.group.clone()).unwrap_or_else(|| {
                let group = Group::new();
                add_context_here(Station { of: self, group: group.clone() });
                group
            });
        group.replace_table(std::mem::take(&mut self.lock().table));
        let _visit = Visit(self, group.clone(), group.drive());
        poll_fn(|cx| {
            let mut shared = self.lock();
            shared.driver.get_or_insert_with(|| cx.waker().clone());
            let arrivals = std::mem::take(&mut shared.arrivals);
            drop(shared);
            arrivals.into_iter().for_each(|future| group.add(future));
            Poll::Pending
        })
        .await
    }

    /// Drops the tasks, and any that come later. Nobody drives, since `block_on` borrows the runtime.
    pub(super) fn close(&self) {
        let closed = Shared { is_closed: true, ..Shared::default() };
        let Shared { table, arrivals, .. } = std::mem::replace(&mut *self.lock(), closed);
        table.drop_tasks();
        drop(arrivals);
    }
}
