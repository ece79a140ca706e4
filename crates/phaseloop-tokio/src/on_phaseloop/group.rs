//! Tasks that belong to no loop, and run only while somebody drives them.
//!
//! A phaseloop task lives and dies with its loop and thread. Those of a `LocalSet` or a
//! current-thread `Runtime` may be spawned before there is a loop, and go on under a later
//! `block_on`. So the group keeps the futures, and puts a runner for each on the driver's loop.

use std::cell::RefCell;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use phaseloop::JoinHandle;
use phaseloop::facade_support::spawn_background;

// A group's futures are relays, so neither polling nor dropping one unwinds.
pub(super) type Sendable = dyn Future<Output = ()> + Send;
pub(super) type Local = dyn Future<Output = ()>;

/// How many slots an empty table keeps.
const KEPT_SLOTS: usize = 4096;

struct Entry<F: ?Sized> {
    /// Rises in the order of spawning.
    serial: u64,
    /// Taken out while it is polled.
    future: Option<Pin<Box<F>>>,
    runner: Option<JoinHandle<()>>,
}

impl<F: ?Sized> Entry<F> {
    fn dismiss_runner(&mut self) {
        self.runner.take().iter().for_each(JoinHandle::abort);
    }
}

/// The part of a group that can move to another thread's group, if the futures can.
pub(super) struct Table<F: ?Sized> {
    slots: Vec<Option<Entry<F>>>,
    vacant: Vec<usize>,
    next_serial: u64,
    /// The slots whose entries have no runner.
    unstarted: Vec<usize>,
    /// The loop of the latest driver.
    home: Option<phaseloop::Handle>,
}

impl<F: ?Sized> Default for Table<F> {
    fn default() -> Self {
        Self { slots: vec![], vacant: vec![], next_serial: 0, unstarted: vec![], home: None }
    }
}

impl<F: ?Sized> Table<F> {
    fn insert(&mut self, future: Pin<Box<F>>) -> usize {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] =
            Some(Entry { serial: self.next_serial, future: Some(future), runner: None });
        self.next_serial += 1;
        slot
    }

    fn get(&mut self, slot: usize, serial: u64) -> Option<&mut Entry<F>> {
        self.slots.get_mut(slot)?.as_mut().filter(|entry| entry.serial == serial)
    }

    fn remove(&mut self, slot: usize) {
        self.slots[slot] = None;
        self.vacant.push(slot);
        if self.is_empty() && self.slots.len() > KEPT_SLOTS {
            (self.slots, self.vacant) = Default::default();
        }
    }

    fn is_empty(&self) -> bool {
        self.slots.len() == self.vacant.len()
    }

    fn is_at_home(&self) -> bool {
        self.home.as_ref().is_some_and(phaseloop::Handle::is_current)
    }

    fn oldest_first(&self) -> Vec<usize> {
        let serial = |slot: &usize| self.slots[*slot].as_ref().map(|entry| entry.serial);
        let mut slots = Vec::from_iter((0..self.slots.len()).filter(|it| serial(it).is_some()));
        slots.sort_unstable_by_key(serial);
        slots
    }

    /// Drops the tasks in the order of spawning.
    pub(super) fn drop_tasks(mut self) {
        for slot in self.oldest_first() {
            self.slots[slot].take().iter_mut().for_each(Entry::dismiss_runner);
        }
    }
}

struct State<F: ?Sized> {
    table: Table<F>,
    drivers: usize,
    /// The runners that were woken while there was no driver.
    held_back: Vec<Waker>,
    awaiting_empty: Option<Waker>,
    is_closed: bool,
}

/// No user code runs while the state is borrowed.
pub(super) struct Group<F: ?Sized>(RefCell<State<F>>);

impl<F: Future<Output = ()> + ?Sized + 'static> Group<F> {
    pub(super) fn new() -> Rc<Self> {
        Rc::new(Self(RefCell::new(State {
            table: Table::default(),
            drivers: 0,
            held_back: Vec::new(),
            awaiting_empty: None,
            is_closed: false,
        })))
    }

    pub(super) fn replace_table(&self, table: Table<F>) -> Table<F> {
        std::mem::replace(&mut self.0.borrow_mut().table, table)
    }

    #[track_caller]
    pub(super) fn add(self: &Rc<Self>, future: Pin<Box<F>>) {
        let mut state = self.0.borrow_mut();
        if state.is_closed {
            return drop((state, future));
        }
        let slot = state.table.insert(future);
        if state.drivers > 0 && state.table.is_at_home() {
            self.start(&mut state.table, slot);
        } else {
            state.table.unstarted.push(slot);
        }
    }

    #[track_caller]
    fn start(self: &Rc<Self>, table: &mut Table<F>, slot: usize) {
        if let Some(entry) = &mut table.slots[slot] {
            let runner = Runner { group: self.clone(), slot, serial: entry.serial };
            entry.runner = Some(spawn_background(runner));
        }
    }

    /// Has the tasks run on the current loop until the guard is dropped.
    #[track_caller]
    pub(super) fn drive(self: &Rc<Self>) -> Driver<F> {
        let State { table, drivers, held_back, .. } = &mut *self.0.borrow_mut();
        if !table.is_at_home() {
            table.slots.iter_mut().flatten().for_each(Entry::dismiss_runner);
            table.unstarted = table.oldest_first();
            table.home = Some(phaseloop::Handle::current());
        }
        *drivers += 1;
        held_back.drain(..).for_each(Waker::wake);
        for slot in std::mem::take(&mut table.unstarted) {
            self.start(table, slot);
        }
        Driver(self.clone())
    }

    pub(super) fn is_driven(&self) -> bool {
        self.0.borrow().drivers > 0
    }

    /// Ready once every task has finished.
    pub(super) fn poll_empty(&self, cx: &Context<'_>) -> Poll<()> {
        let mut waker = Some(cx.waker().clone());
        let mut state = self.0.borrow_mut();
        if state.table.is_empty() {
            return Poll::Ready(());
        }
        std::mem::swap(&mut state.awaiting_empty, &mut waker);
        Poll::Pending
    }

    /// Drops the tasks, and any that come later.
    pub(super) fn close(&self) {
        self.0.borrow_mut().is_closed = true;
        self.replace_table(Table::default()).drop_tasks();
    }
}

pub(super) struct Driver<F: ?Sized>(Rc<Group<F>>);

impl<F: ?Sized> Drop for Driver<F> {
    fn drop(&mut self) {
        self.0.0.borrow_mut().drivers -= 1;
    }
}

/// Polls one of a group's futures as a task of the loop.
struct Runner<F: ?Sized> {
    group: Rc<Group<F>>,
    slot: usize,
    serial: u64,
}

impl<F: Future<Output = ()> + ?Sized> Future for Runner<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let Self { ref group, slot, serial } = *self;
        let mut state = group.0.borrow_mut();
        if state.drivers == 0 && !state.is_closed {
            state.held_back.push(cx.waker().clone());
            return Poll::Pending;
        }
        if !state.table.is_at_home() {
            return Poll::Ready(());
        }
        let future = state.table.get(slot, serial).and_then(|entry| entry.future.take());
        drop(state);
        let Some(mut future) = future else { return Poll::Ready(()) };
        let is_pending = future.as_mut().poll(cx).is_pending();

        let mut state = group.0.borrow_mut();
        match state.table.get(slot, serial) {
            Some(entry) if is_pending => {
                entry.future = Some(future);
                return Poll::Pending;
            }
            Some(_) => state.table.remove(slot),
            None => {}
        }
        let waker = if state.table.is_empty() { state.awaiting_empty.take() } else { None };
        drop((state, future));
        waker.into_iter().for_each(Waker::wake);
        Poll::Ready(())
    }
}
