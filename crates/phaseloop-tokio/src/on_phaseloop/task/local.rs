use std::cell::{Cell, RefCell};
use std::fmt;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Poll};

use phaseloop::JoinHandle;

use crate::on_phaseloop::context::{self, Entered, RUNTIME};
use crate::on_phaseloop::group::{Driver, Group, Local};
use crate::on_phaseloop::real::Real;
use crate::on_phaseloop::runtime::{Handle, Id, Runtime};
use crate::on_phaseloop::scoped::{Owner, Scoped};

thread_local! {
    static CURRENT: RefCell<Option<Rc<Set>>> = const { RefCell::new(None) };
}

struct Set {
    tasks: Rc<Group<Local>>,
    /// The runtime of the latest driver.
    runtime: RefCell<Option<Entered>>,
    /// Whether the driver's loop does not know that runtime, so that each poll has to enter it.
    is_foreign: Cell<bool>,
}

impl Set {
    #[track_caller]
    fn spawn<F: Future + 'static>(self: &Rc<Self>, future: F) -> JoinHandle<F::Output> {
        let (relay, handle) = Scoped::relay(self.clone(), future);
        self.tasks.add(Box::pin(relay));
        handle
    }

    fn drive(&self) -> Driver<Local> {
        let runtime = Handle::current();
        let of_loop = phaseloop::facade_support::context::<Handle>();
        self.is_foreign.set(of_loop.is_none_or(|it| it.id() != runtime.id()));
        self.runtime.replace(runtime.entered());
        self.tasks.drive()
    }

    fn enter<R>(self: &Rc<Self>, f: impl FnOnce() -> R) -> R {
        context::lend(&CURRENT, &mut Some(self.clone()), f)
    }
}

impl Owner for Rc<Set> {
    fn around<R>(&mut self, f: impl FnOnce() -> R) -> R {
        let mut runtime = self.is_foreign.get().then(|| self.runtime.borrow().clone()).flatten();
        runtime.around(|| self.enter(f))
    }

    fn around_drop(&mut self, f: impl FnOnce()) {
        let mut runtime = self.runtime.borrow().clone().or_else(|| context::get(&RUNTIME));
        runtime.around(|| self.enter(f));
    }

    fn real(&self) -> Real {
        self.runtime.borrow().real()
    }
}

pub(super) fn is_inside() -> bool {
    context::get(&CURRENT).is_some()
}

/// Starts a task that need not be `Send`, in the current [`LocalSet`] or local runtime.
///
/// # Panics
/// As in tokio, if there is neither.
#[track_caller]
pub fn spawn_local<F: Future + 'static>(future: F) -> JoinHandle<F::Output> {
    if let Some(set) = context::get(&CURRENT) {
        return set.spawn(future);
    }
    let runtime = Handle::try_current().ok();
    match runtime.as_ref().and_then(|runtime| Some((runtime, runtime.is_local_to_this_thread()?))) {
        Some((runtime, true)) => runtime.spawn_local(future),
        Some(_) => panic!(
            "Local tasks can only be spawned on a LocalRuntime from the thread the runtime was \
             created on"
        ),
        None => panic!(
            "`spawn_local` called from outside of a `task::LocalSet` or `runtime::LocalRuntime`"
        ),
    }
}

/// Tasks that need not be `Send`. They run while the set is awaited or in
/// [`run_until`](Self::run_until), and are dropped with it.
pub struct LocalSet {
    id: Id,
    set: Rc<Set>,
    /// Held while the set is awaited.
    driver: Option<Driver<Local>>,
}

impl LocalSet {
    /// An empty set.
    pub fn new() -> Self {
        let set = Rc::new(Set {
            tasks: Group::new(),
            runtime: RefCell::new(None),
            is_foreign: Cell::new(false),
        });
        Self { id: Id::next(), set, driver: None }
    }

    /// What tells this set from all others.
    pub fn id(&self) -> Id {
        self.id
    }

    /// Has [`spawn_local`] add to this set until the guard is dropped.
    pub fn enter(&self) -> LocalEnterGuard {
        let mut outer = Some(self.set.clone());
        context::swap(&CURRENT, &mut outer);
        LocalEnterGuard { outer }
    }

    /// Adds a task.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.set.spawn(future)
    }

    /// Runs `future`, and the set's tasks until that has finished.
    pub async fn run_until<F: Future>(&self, future: F) -> F::Output {
        let _driver = self.set.drive();
        let mut future = pin!(future);
        poll_fn(|cx| self.set.enter(|| future.as_mut().poll(cx))).await
    }

    /// Blocks on [`run_until`](Self::run_until).
    #[track_caller]
    pub fn block_on<F: Future>(&self, runtime: &Runtime, future: F) -> F::Output {
        runtime.block_on(self.run_until(future))
    }
}

impl Future for LocalSet {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let poll = self.set.tasks.poll_empty(cx);
        self.driver = poll.is_pending().then(|| self.set.drive());
        poll
    }
}

impl Default for LocalSet {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for LocalSet {
    fn drop(&mut self) {
        self.set.tasks.close();
    }
}

impl fmt::Debug for LocalSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalSet").field("id", &self.id).finish_non_exhaustive()
    }
}

/// The guard of [`LocalSet::enter`].
#[must_use = "the set is current only until this is dropped"]
pub struct LocalEnterGuard {
    outer: Option<Rc<Set>>,
}

impl Drop for LocalEnterGuard {
    fn drop(&mut self) {
        context::swap(&CURRENT, &mut self.outer);
    }
}

impl fmt::Debug for LocalEnterGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalEnterGuard").finish_non_exhaustive()
    }
}
