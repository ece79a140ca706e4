//! The scheduler's side of scopes: which one is current, and which one each task is in.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Scope;
use crate::runtime::task::{TaskKey, contain};
use crate::util::Defer;

/// A task's place in its scope.
pub(super) struct Member {
    key: TaskKey,
    scope: Scope,
    /// In the scope's `tasks`.
    slot: u32,
    pub(super) is_parked: bool,
}

/// Which scope each of a loop's tasks is in.
#[derive(Default)]
pub(crate) struct Scopes {
    pub(super) current: RefCell<Option<Scope>>,
    /// Whether a spawn must take the slow path: a scope is current, or the loop is closing.
    diverts_spawns: Cell<bool>,
    is_closing: Cell<bool>,
    /// Until a scope has been suspended, no poll needs to ask whether its own is.
    pub(super) has_had_suspension: Cell<bool>,
    /// By the chunk and block of the task's key.
    members: RefCell<Vec<Vec<Option<Member>>>>,
    pub(super) loop_contexts: RefCell<Vec<Rc<dyn Any>>>,
}

impl Scopes {
    #[inline(always)]
    pub(in crate::runtime) fn diverts_spawns(&self) -> bool {
        self.diverts_spawns.get()
    }

    /// Whether the loop is being dropped, which cancels every task that is spawned.
    #[inline(always)]
    pub(in crate::runtime) fn is_closing(&self) -> bool {
        self.is_closing.get()
    }

    pub(in crate::runtime) fn begin_closing(&self) {
        self.is_closing.set(true);
        self.diverts_spawns.set(true);
    }

    /// Whether any task may be in a scope.
    #[inline(always)]
    pub(in crate::runtime) fn are_in_use(&self) -> bool {
        !self.members.borrow().is_empty()
    }

    pub(super) fn with_current<R>(&self, scope: Option<Scope>, f: impl FnOnce() -> R) -> R {
        let swap = |scope: Option<Scope>| {
            self.diverts_spawns.set(scope.is_some() || self.is_closing());
            self.current.replace(scope)
        };
        let mut outer = swap(scope);
        // The last reference to a scope drops its context, which is the user's.
        let _restore = Defer(|| {
            let inner = swap(outer.take());
            contain(|| drop(inner));
        });
        f()
    }

    /// Puts a new task in the current scope, and returns that.
    pub(in crate::runtime) fn join_current(&self, key: TaskKey) -> Option<Scope> {
        let scope = self.current.borrow().clone()?;
        let slot = scope.0.tasks.borrow_mut().insert(key);
        let mut members = self.members.borrow_mut();
        let chunk = grown_to(&mut members, key.chunk());
        *grown_to(chunk, key.block()) =
            Some(Member { key, scope: scope.clone(), slot, is_parked: false });
        Some(scope)
    }

    /// Takes a finished task out of its scope, if any. The caller is [around](Self::around) it.
    pub(in crate::runtime) fn remove(&self, key: TaskKey) {
        let leave = |member: &mut Member| member.scope.0.tasks.borrow_mut().remove(member.slot);
        if self.with_member(key, leave).is_some() {
            self.members.borrow_mut()[key.chunk()][key.block()] = None;
        }
    }

    pub(super) fn with_member<R>(
        &self,
        key: TaskKey,
        f: impl FnOnce(&mut Member) -> R,
    ) -> Option<R> {
        let mut members = self.members.borrow_mut();
        let member = members.get_mut(key.chunk())?.get_mut(key.block())?.as_mut()?;
        (member.key == key).then(|| f(member))
    }

    pub(crate) fn of(&self, key: TaskKey) -> Option<Scope> {
        self.with_member(key, |member| member.scope.clone())
    }

    /// Runs `f` with the task's scope, if any, as the current one.
    pub(in crate::runtime) fn around<R>(&self, key: TaskKey, f: impl FnOnce() -> R) -> R {
        self.with_current(self.of(key), f)
    }

    /// If the task's scope is suspended, has the task woken when that ends, and returns true.
    #[inline]
    pub(in crate::runtime) fn park_if_suspended(&self, key: TaskKey) -> bool {
        let park = |member: &mut Member| {
            let Some(suspender) = member.scope.suspender() else { return false };
            if !std::mem::replace(&mut member.is_parked, true) {
                suspender.parked.borrow_mut().push(key);
            }
            true
        };
        self.has_had_suspension.get() && self.with_member(key, park) == Some(true)
    }

    pub(in crate::runtime) fn shrink(&self) {
        let mut members = self.members.borrow_mut();
        for chunk in members.iter_mut().filter(|chunk| chunk.iter().all(Option::is_none)) {
            *chunk = Vec::new();
        }
    }
}

fn grown_to<T: Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if list.len() <= index {
        list.resize_with(index + 1, T::default);
    }
    &mut list[index]
}
