//! Keeps the panics of searching and shrinking runs out of the output.

use std::cell::{Cell, RefCell};
use std::panic;
use std::sync::Once;

use crate::runtime::task::message_of;
use crate::util::Defer;

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
    static LAST_PLACE: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Sets whether this thread's panics go unprinted, until the guard is dropped.
pub(super) fn set(is_quiet: bool) -> impl Sized {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    LAST_PLACE.take();
    let outer = IS_QUIET.replace(is_quiet);
    Defer(move || IS_QUIET.set(outer))
}

pub(super) fn is_on() -> bool {
    IS_QUIET.get()
}

/// ` at src/lib.rs:7:5` for the last quiet panic of this thread, once.
pub(super) fn last_place() -> String {
    LAST_PLACE.take()
}

fn install_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        // That is how the runtime announces that it will abort the process.
        let is_fatal = message_of(info.payload()).is_some_and(|it| it.starts_with("panic in a "));
        if !IS_QUIET.get() || is_fatal {
            usual(info);
        } else if let Some(place) = info.location() {
            let _ = LAST_PLACE.try_with(|last| last.replace(format!(" at {place}")));
        }
    }));
}
