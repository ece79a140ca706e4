//! How a server tells the tasks of its connections to stop, and learns that they have.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::{Poll, Waker};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Command {
    #[default]
    Serve,
    /// Answer the requests that have begun, and close.
    Finish,
    /// The server has been dropped.
    Abandon,
}

#[derive(Default)]
struct Shared {
    command: Cell<Command>,
    /// The task of each open connection.
    tasks: RefCell<BTreeMap<u64, Waker>>,
    /// The server, if it waits for the last connection.
    server: Cell<Option<Waker>>,
}

/// The server's side. Dropping it abandons the connections.
#[derive(Default)]
pub(super) struct Connections {
    shared: Rc<Shared>,
    count: u64,
}

impl Connections {
    pub(super) fn add(&mut self) -> Connection {
        self.count += 1;
        self.shared.tasks.borrow_mut().insert(self.count, Waker::noop().clone());
        Connection { shared: self.shared.clone(), number: self.count }
    }

    pub(super) async fn finish(&self) {
        self.broadcast(Command::Finish);
        poll_fn(|cx| {
            self.shared.server.set(Some(cx.waker().clone()));
            if self.shared.tasks.borrow().is_empty() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    fn broadcast(&self, command: Command) {
        self.shared.command.set(command);
        self.shared.tasks.borrow().values().for_each(Waker::wake_by_ref);
    }
}

impl Drop for Connections {
    fn drop(&mut self) {
        self.broadcast(Command::Abandon);
    }
}

/// A connection's side. It counts as open until this is dropped.
pub(super) struct Connection {
    shared: Rc<Shared>,
    number: u64,
}

impl Connection {
    /// Has every later order wake the task that awaits this.
    pub(super) async fn listen(&self) {
        let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
        self.shared.tasks.borrow_mut().insert(self.number, waker);
    }

    pub(super) fn command(&self) -> Command {
        self.shared.command.get()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.shared.tasks.borrow_mut().remove(&self.number);
        if self.shared.tasks.borrow().is_empty()
            && let Some(server) = self.shared.server.take()
        {
            server.wake();
        }
    }
}
