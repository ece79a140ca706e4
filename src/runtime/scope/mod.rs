//! Scopes: sets of tasks that share a context, and that are suspended and cancelled together.
//!
//! A task joins the scope that is current when it is spawned, and that scope is current whenever
//! the task is polled or dropped. A task's header only says that it has a scope, which sends it
//! down the scheduler's slow path. So a loop with no scope pays nothing.

mod members;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::rc::{Rc, Weak};

pub(crate) use members::Scopes;

use super::remote::LoopId;
use super::task::{Scheduler, TaskKey};
use super::{Core, current};
use crate::util::Pages;

/// A set of one loop's tasks, which the tasks and timers that they start join too.
///
/// A scope lasts while a handle, a task or a child refers to it. Dropping a handle ends no task.
///
/// ```
/// use phaseloop::facade_support::{Scope, context};
///
/// phaseloop::run(async {
///     let scope = Scope::new("db");
///     let task = scope.enter(|| phaseloop::spawn(async { context::<&str>() }));
///     assert_eq!(task.await.unwrap().as_deref(), Some(&"db"));
///
///     let endless = scope.enter(|| phaseloop::spawn(std::future::pending::<()>()));
///     scope.cancel();
///     assert!(endless.await.unwrap_err().is_cancelled());
/// });
/// ```
#[derive(Clone)]
pub struct Scope(Rc<State>);

struct State {
    home: LoopId,
    context: Rc<dyn Any>,
    /// The parent, and this scope's slot among its children.
    parent: Option<(Scope, u32)>,
    children: RefCell<Pages<Weak<State>>>,
    tasks: RefCell<Pages<TaskKey>>,
    suspensions: Cell<usize>,
    /// The tasks, its children's too, whose turn came while the scope was suspended, in order.
    parked: RefCell<Vec<TaskKey>>,
    is_cancelled: Cell<bool>,
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some((parent, slot)) = &self.parent {
            parent.0.children.borrow_mut().remove(*slot);
        }
    }
}

impl Scope {
    /// A scope of the running loop, inside no other.
    ///
    /// # Panics
    /// Outside a loop.
    #[track_caller]
    pub fn new(context: impl Any) -> Self {
        Self::create(current::expect("a scope", |core| core.id), None, Rc::new(context))
    }

    /// A scope inside this one, which is suspended and cancelled with it and sees its context.
    pub fn child(&self, context: impl Any) -> Self {
        Self::create(self.0.home, Some(self), Rc::new(context))
    }

    fn create(home: LoopId, parent: Option<&Self>, context: Rc<dyn Any>) -> Self {
        Self(Rc::new_cyclic(|this| State {
            home,
            context,
            parent: parent.map(|parent| {
                (parent.clone(), parent.0.children.borrow_mut().insert(this.clone()))
            }),
            children: RefCell::default(),
            tasks: RefCell::default(),
            suspensions: Cell::new(0),
            parked: RefCell::default(),
            is_cancelled: Cell::new(false),
        }))
    }

    /// The scope of the code that is running, if any.
    pub fn current() -> Option<Self> {
        current::with(|core| core?.tasks.scopes.current.borrow().clone())
    }

    /// Runs `f` with this as the current scope.
    ///
    /// # Panics
    /// Unless the scope's loop is running.
    #[track_caller]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        let is_home = current::expect("`Scope::enter`", |core| core.id == self.0.home);
        assert!(is_home, "a scope was entered on a loop other than its own");
        Self::switch(Some(self.clone()), f)
    }

    /// Runs `f` with no current scope, so that what it spawns belongs only to the loop.
    pub fn leave<R>(f: impl FnOnce() -> R) -> R {
        Self::switch(None, f)
    }

    fn switch<R>(scope: Option<Self>, f: impl FnOnce() -> R) -> R {
        current::with(|core| match core {
            Some(core) => core.tasks.scopes.with_current(scope, f),
            None => f(),
        })
    }

    /// The nearest context of this type: the scope's own, or that of a scope around it.
    pub fn context<T: Any>(&self) -> Option<Rc<T>> {
        self.lineage().find_map(|scope| scope.context.clone().downcast().ok())
    }

    /// Polls none of the scope's tasks until the guard is dropped. Their waits still fire, and an
    /// aborted task is still dropped. Those whose turn has come then resume as microtasks, in order.
    pub fn suspend(&self) -> Suspension {
        self.0.suspensions.set(self.0.suspensions.get() + 1);
        self.with_scheduler(|tasks| tasks.scopes.has_had_suspension.set(true));
        Suspension(self.clone())
    }

    /// Aborts the scope's tasks in the order of spawning, and every task that joins it later.
    /// Their destructors run by the end of the checkpoint, and see [`Self::is_cancelled`].
    pub fn cancel(&self) {
        self.0.is_cancelled.set(true);
        self.with_scheduler(|tasks| tasks.abort_in_order(&self.task_keys()));
    }

    /// Whether this scope or one around it has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.lineage().any(|scope| scope.is_cancelled.get())
    }

    /// Whether this scope or one around it is suspended.
    pub fn is_suspended(&self) -> bool {
        self.suspender().is_some()
    }

    /// How many tasks of this scope are unfinished, not counting those of its children.
    pub fn tasks(&self) -> usize {
        self.0.tasks.borrow().len()
    }

    /// This scope and those around it, innermost first.
    fn lineage(&self) -> impl Iterator<Item = &State> {
        std::iter::successors(Some(&*self.0), |scope| Some(&*scope.parent.as_ref()?.0.0))
    }

    fn suspender(&self) -> Option<&State> {
        self.lineage().find(|scope| scope.suspensions.get() > 0)
    }

    /// The tasks of this scope and of all inside it.
    fn task_keys(&self) -> Vec<TaskKey> {
        let (mut keys, mut scopes) = (Vec::new(), vec![self.0.clone()]);
        while let Some(scope) = scopes.pop() {
            keys.extend(scope.tasks.borrow().iter().map(|(_, key)| *key));
            scopes.extend(scope.children.borrow().iter().filter_map(|(_, child)| child.upgrade()));
        }
        keys
    }

    /// Does nothing once the loop is gone.
    fn with_scheduler(&self, f: impl FnOnce(&Scheduler)) {
        current::with_local_loop(self.0.home.index(), |core| {
            core.filter(|core| core.id == self.0.home).map(|core| f(&core.tasks))
        });
    }
}

impl PartialEq for Scope {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Scope {}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("tasks", &self.tasks()).finish_non_exhaustive()
    }
}

/// The guard of [`Scope::suspend`].
#[derive(Debug)]
#[must_use = "the scope is suspended only until this is dropped"]
pub struct Suspension(Scope);

impl Drop for Suspension {
    fn drop(&mut self) {
        let state = &self.0.0;
        if state.suspensions.replace(state.suspensions.get() - 1) > 1 {
            return;
        }
        self.0.with_scheduler(|tasks| {
            for key in state.parked.take() {
                tasks.scopes.with_member(key, |member| member.is_parked = false);
                tasks.wake(key);
            }
        });
    }
}

/// The nearest context of this type: the current scope's, or else the running loop's.
pub fn context<T: Any>() -> Option<Rc<T>> {
    current::with(|core| {
        let scopes = &core?.tasks.scopes;
        let of_scope = scopes.current.borrow().as_ref().and_then(Scope::context);
        let find = |context: &Rc<dyn Any>| context.clone().downcast().ok();
        of_scope.or_else(|| scopes.loop_contexts.borrow().iter().rev().find_map(find))
    })
}

impl Core {
    /// Gives all code on the loop a context, as a scope around everything would, but for free.
    pub(crate) fn add_context(&self, context: impl Any) {
        self.tasks.scopes.loop_contexts.borrow_mut().push(Rc::new(context));
    }
}
