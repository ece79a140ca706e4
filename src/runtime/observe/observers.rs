//! A loop's list of observers, and how they are notified.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use super::{Event, Span, TaskId};
use crate::util::shim;

/// Is told what a loop does, on the loop's thread. It may run users' code, such as a tracing
/// subscriber, so it may wake tasks. Its panic is printed and goes no further.
/// One that joins a running loop may hear of the end of spans whose start it missed.
pub(crate) trait Observer {
    fn observe(&self, event: Event<'_>);

    /// Asked when the observer is added. With false, [details](Event::is_detail) may be left out.
    fn wants_details(&self) -> bool {
        true
    }

    /// How the loop calls [`Self::observe`]. Copying an event that has only just been written
    /// stalls the processor, and here the compiler can leave the copy out.
    fn observe_in_place(&self, event: &Event<'_>) {
        self.observe(*event);
    }
}

/// Lets a test runner end the call of an observed loop, which no observer can.
pub(crate) trait HaltCheck {
    /// May unwind. It is called between turns, around a sleep, and before the poll of `next`.
    fn consider_halt(&self, next: Option<TaskId>);
}

type ObserverList = Rc<[Rc<dyn Observer>]>;

/// A loop's observers. With none, each report costs one predictable branch.
#[derive(Default)]
pub(crate) struct Observers {
    any: Cell<bool>,
    wants_details: Cell<bool>,
    /// Replaced and never changed, since an observer may add or remove one while it is told.
    list: RefCell<Option<ObserverList>>,
    is_notifying: Cell<bool>,
    halt_check: OnceCell<Rc<dyn HaltCheck>>,
}

impl Observers {
    pub(crate) fn add(&self, observer: Rc<dyn Observer>) {
        self.wants_details.set(self.wants_details.get() || observer.wants_details());
        self.edit(|list| list.push(observer));
    }

    /// Takes off the observer at this address.
    pub(crate) fn remove(&self, address: usize) {
        self.edit(|list| list.retain(|observer| Rc::as_ptr(observer).addr() != address));
    }

    fn edit(&self, change: impl FnOnce(&mut Vec<Rc<dyn Observer>>)) {
        let mut list = self.list.borrow().as_deref().unwrap_or_default().to_vec();
        change(&mut list);
        self.any.set(!list.is_empty());
        drop(self.list.replace(self.any().then(|| list.into())));
    }

    /// Whether an observer is running. The scheduler may then be in the middle of moving a task,
    /// so no task may be run.
    pub(crate) fn is_notifying(&self) -> bool {
        self.is_notifying.get()
    }

    #[cfg(feature = "sim")]
    #[inline(always)]
    pub(crate) fn wants_details(&self) -> bool {
        self.wants_details.get()
    }

    #[inline(always)]
    pub(crate) fn any(&self) -> bool {
        self.any.get()
    }

    #[inline(always)]
    pub(crate) fn tell<'a>(&self, event: impl FnOnce() -> Event<'a>) {
        if self.any() {
            let event = event();
            if !event.is_detail() || self.wants_details.get() {
                self.notify_all(&event);
            }
            if matches!(event, Event::Enter(Span::Turn | Span::Sleep) | Event::Exit(Span::Sleep)) {
                self.offer_halt(None);
            }
        }
    }

    /// Runs `f` as a span. If `f` panics, the span never ends.
    #[inline(always)]
    pub(crate) fn during<R>(&self, span: Span<'_>, f: impl FnOnce() -> R) -> R {
        self.tell(|| Event::Enter(span));
        let result = f();
        self.tell(|| Event::Exit(span));
        result
    }

    #[cold]
    #[inline(never)]
    fn notify_all(&self, event: &Event<'_>) {
        // The scheduler tells of a task in the middle of moving it, and must not unwind there.
        fn shield(f: impl FnOnce()) {
            shim::catch(f).unwrap_or_else(shim::drop_payload);
        }
        let Some(list) = self.list.borrow().clone() else { return };
        let outer = self.is_notifying.replace(true);
        list.iter().for_each(|observer| shield(|| observer.observe_in_place(event)));
        shield(|| drop(list));
        self.is_notifying.set(outer);
    }

    pub(crate) fn offer_halt(&self, next: Option<TaskId>) {
        if let Some(check) = self.halt_check.get() {
            check.consider_halt(next);
        }
    }

    pub(crate) fn set_halt_check(&self, check: Rc<dyn HaltCheck>) {
        assert!(self.halt_check.set(check).is_ok(), "a loop has one test runner");
    }

    /// Runs `f` as if the loop had no observers.
    pub(crate) fn muted(&self, f: impl FnOnce()) {
        self.any.set(false);
        let _restore = crate::util::Defer(|| self.any.set(self.list.borrow().is_some()));
        f();
    }
}
