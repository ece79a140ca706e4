//! Tasks that belong to no loop, and run only while somebody drives them.
//!
//! A phaseloop task lives and dies with its loop and thread. Those of a `LocalSet` or a
//! current-thread `Runtime` may be spawned before there is a loop, and go on under a later
//! `block_on`. So the group keeps the futures, and puts a runner for each on the driver's loop.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use phaseloop::facade_support::{spawn_background, spawn_background_on};
use phaseloop::{AbortHandle, JoinHandle};

pub(super) type Sendable = dyn Future<Output = ()> + Send;
pub(super) type Local = dyn Future<Output = ()>;

/// [`Sendable`] or [`Local`]. They are relays, so neither polling nor dropping one unwinds.
pub(super) trait Kind: Future<Output = ()> + 'static {
    /// Spawns `runner` on `home`, if that is possible from here.
    #[track_caller]
    fn start(home: &phaseloop::Handle, runner: Runner<Self>) -> Option<JoinHandle<()>>;
}

impl Kind for Sendable {
    fn start(home: &phaseloop::Handle, runner: Runner<Self>) -> Option<JoinHandle<()>> {
        Some(spawn_background_on(home, runner))
    }
}

impl Kind for Local {
    fn start(home: &phaseloop::Handle, runner: Runner<Self>) -> Option<JoinHandle<()>> {
        if home.is_current() { Some(spawn_background(runner)) } else { None }
    }
}

struct Entry<F: ?Sized> {
    /// Taken out while it is polled.
    future: Option<Pin<Box<F>>>,
    runner: Option<AbortHandle>,
}

struct State<F: ?Sized> {
    entries: BTreeMap<u64, Entry<F>>,
    next_key: u64,
    /// The entries that have no runner.
    unstarted: Vec<u64>,
    /// The loop of the latest driver.
    home: Option<phaseloop::Handle>,
    drivers: usize,
    /// The runners that were woken while there was no driver.
    held_back: Vec<Waker>,
    awaiting_empty: Option<Waker>,
    is_closed: bool,
}

/// No user code runs under the lock.
pub(super) struct Group<F: ?Sized>(Mutex<State<F>>);

impl<F: Kind + ?Sized> Group<F> {
    pub(super) fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            entries: BTreeMap::new(),
            next_key: 0,
            unstarted: Vec::new(),
            home: None,
            drivers: 0,
            held_back: Vec::new(),
            awaiting_empty: None,
            is_closed: false,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State<F>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[track_caller]
    pub(super) fn add(self: &Arc<Self>, future: Pin<Box<F>>) {
        let mut state = self.lock();
        if state.is_closed {
            return drop((state, future));
        }
        let key = state.next_key;
        state.next_key += 1;
        state.entries.insert(key, Entry { future: Some(future), runner: None });
        self.start(&mut state, key);
    }

    #[track_caller]
    fn start(self: &Arc<Self>, state: &mut State<F>, key: u64) {
        let runner = match &state.home {
            Some(home) if state.drivers > 0 => F::start(home, Runner { group: self.clone(), key }),
            _ => None,
        };
        match (state.entries.get_mut(&key), runner) {
            (Some(entry), Some(runner)) => entry.runner = Some(runner.abort_handle()),
            _ => state.unstarted.push(key),
        }
    }

    /// Has the tasks run on the current loop until the guard is dropped.
    #[track_caller]
    pub(super) fn drive(self: &Arc<Self>) -> Driver<F> {
        let here = phaseloop::Handle::current();
        let mut state = self.lock();
        if !state.is_at_home() {
            state.entries.values_mut().for_each(Entry::dismiss_runner);
            state.unstarted = state.entries.keys().copied().collect();
            state.home = Some(here);
        }
        state.drivers += 1;
        state.held_back.drain(..).for_each(Waker::wake);
        for key in std::mem::take(&mut state.unstarted) {
            self.start(&mut state, key);
        }
        Driver(self.clone())
    }

    pub(super) fn is_driven_here(&self) -> bool {
        self.lock().is_at_home()
    }

    /// Ready once every task has finished.
    pub(super) fn poll_empty(&self, cx: &Context<'_>) -> Poll<()> {
        let mut waker = Some(cx.waker().clone());
        let mut state = self.lock();
        if state.entries.is_empty() {
            return Poll::Ready(());
        }
        std::mem::swap(&mut state.awaiting_empty, &mut waker);
        Poll::Pending
    }

    /// Drops the tasks in the order of spawning, and any that come later.
    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let entries = std::mem::take(&mut state.entries);
        drop(state);
        for mut entry in entries.into_values() {
            entry.dismiss_runner();
        }
    }
}

impl<F: ?Sized> State<F> {
    fn is_at_home(&self) -> bool {
        self.home.as_ref().is_some_and(phaseloop::Handle::is_current)
    }
}

impl<F: ?Sized> Entry<F> {
    fn dismiss_runner(&mut self) {
        self.runner.take().iter().for_each(AbortHandle::abort);
    }
}

pub(super) struct Driver<F: Kind + ?Sized>(Arc<Group<F>>);

impl<F: Kind + ?Sized> Drop for Driver<F> {
    fn drop(&mut self) {
        self.0.lock().drivers -= 1;
    }
}

/// Polls one of a group's futures as a task of the loop.
pub(super) struct Runner<F: ?Sized> {
    group: Arc<Group<F>>,
    key: u64,
}

impl<F: Kind + ?Sized> Future for Runner<F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.group.lock();
        if !state.is_at_home() {
            return Poll::Ready(());
        }
        if state.drivers == 0 {
            state.held_back.push(cx.waker().clone());
            return Poll::Pending;
        }
        let future = state.entries.get_mut(&self.key).and_then(|entry| entry.future.take());
        drop(state);
        let Some(mut future) = future else { return Poll::Ready(()) };
        let is_pending = future.as_mut().poll(cx).is_pending();

        let mut state = self.group.lock();
        if is_pending && let Some(entry) = state.entries.get_mut(&self.key) {
            entry.future = Some(future);
            return Poll::Pending;
        }
        state.entries.remove(&self.key);
        let waker = if state.entries.is_empty() { state.awaiting_empty.take() } else { None };
        drop((state, future));
        waker.into_iter().for_each(Waker::wake);
        Poll::Ready(())
    }
}
