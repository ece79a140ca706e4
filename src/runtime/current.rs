//! Which loop is running on this thread, and how to reach one that is not.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use super::Core;
use crate::runtime::remote::{self, LoopId, Message};
use crate::util::scoped::{self, Scoped};
use crate::util::shim::{self, per_thread};

per_thread! {
    static RUNNING: Scoped<Core> = Scoped::new();
}

per_thread! {
    /// Every loop that belongs to this thread, running or not.
    static LOCAL_LOOPS: RefCell<Vec<(LoopId, Weak<Core>)>> = RefCell::new(Vec::new());
}

/// Makes `core` the running loop while `f` runs.
#[inline]
pub(crate) fn enter<R>(core: &Core, f: impl FnOnce() -> R) -> R {
    shim::supervise(|| scoped::lend(&RUNNING, core, f))
}

/// Has no loop be the running one while `f` runs.
pub(crate) fn leave<R>(f: impl FnOnce() -> R) -> R {
    scoped::withhold(&RUNNING, f)
}

#[inline(always)]
pub(crate) fn with<R>(f: impl FnOnce(Option<&Core>) -> R) -> R {
    scoped::with(&RUNNING, f)
}

/// Gives `f` the running loop, or panics that `what` needs one.
#[inline(always)]
#[track_caller]
pub(crate) fn expect<R>(what: &'static str, f: impl FnOnce(&Core) -> R) -> R {
    if with(|core| core.is_none()) {
        missing(what);
    }
    with(
        #[inline(always)]
        |core| f(core.expect("it was there just now")),
    )
}

#[cold]
#[track_caller]
fn missing(what: &str) -> ! {
    panic!("{}", no_loop(what))
}

/// What to tell somebody who used `what` outside a loop.
pub(crate) fn no_loop(what: &str) -> String {
    format!(
        "{what} needs a phaseloop event loop, and none is running on this thread: use it inside \
         `#[phaseloop::main]`, `run`, `block_on` or `EventLoop::enter`, or send work to a loop \
         with `Handle::spawn`"
    )
}

pub(super) fn register(core: &Rc<Core>) {
    let _ = LOCAL_LOOPS.try_with(|loops| loops.borrow_mut().push((core.id, Rc::downgrade(core))));
}

pub(super) fn unregister(id: LoopId) {
    let _ = LOCAL_LOOPS.try_with(|loops| loops.borrow_mut().retain(|(other, _)| *other != id));
}

/// Gives `f` the loop with this index if it belongs to this thread, even if it is not running.
/// The loop stays open until `f` returns, whatever becomes of its `EventLoop`.
pub(crate) fn with_local_loop<R>(index: u16, f: impl FnOnce(Option<&Core>) -> R) -> R {
    with(|running| {
        if running.is_some_and(|core| core.id.index() == index) {
            return f(running);
        }
        let local = LOCAL_LOOPS.try_with(|loops| {
            loops.borrow().iter().find(|(id, _)| id.index() == index)?.1.upgrade()
        });
        match local.ok().flatten() {
            Some(core) => core.visit(|| f(Some(&core))),
            None => f(None),
        }
    })
}

/// Has a loop act on `message`: at once if it belongs to this thread, or else in its poll phase.
/// The message must be one that runs no task; see [`Core::apply`].
#[inline(never)]
pub(crate) fn send(index: u16, message: Message) {
    with_local_loop(index, |core| match core {
        Some(core) => core.apply(message),
        None => post(index, message),
    });
}

/// Leaves `message` for a loop's poll phase, even on that loop's thread.
pub(crate) fn post(index: u16, message: Message) {
    // The lookup is a lock too.
    if shim::is_model_unwinding() {
        return std::mem::forget(message);
    }
    match remote::find(index) {
        Some(remote) => remote.post(message),
        None => message.discard_undelivered(),
    }
}
