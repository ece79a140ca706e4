//! Keeps the panics of searching and shrinking runs out of the output, and notes where they were.

use std::cell::Cell;
use std::panic;
use std::sync::{Mutex, Once};

use super::notes;
use crate::diagnostics::shorten;
use crate::runtime::task::message_of;
use crate::util::Defer;
use crate::util::shim::unpoison;

/// How many of a run's latest panics are kept.
const MOST_PANICS: usize = 64;

thread_local!(static IS_QUIET: Cell<bool> = const { Cell::new(false) });

/// Sets whether this thread's panics go unprinted, until the guard is dropped.
pub(super) fn set(is_quiet: bool) -> impl Sized {
    static HOOK: Once = Once::new();
    if !std::thread::panicking() {
        HOOK.call_once(install_hook);
    }
    let outer = IS_QUIET.replace(is_quiet);
    Defer(move || IS_QUIET.set(outer))
}

pub(super) fn is_on() -> bool {
    IS_QUIET.get()
}

/// Where a panic was raised. Both parts are empty outside an exploration.
#[derive(Clone, Default)]
pub(super) struct PanicPlace {
    /// ` at src/lib.rs:7:5`.
    pub(super) at: String,
    /// The same for the panic that this one passes on, as unwrapping a `JoinError` does.
    pub(super) origin: String,
}

/// The panics of one run, oldest first, each with its message.
#[derive(Default)]
pub(super) struct PanicLog(Mutex<Vec<(String, PanicPlace)>>);

impl PanicLog {
    pub(super) fn clear(&self) {
        unpoison(self.0.lock()).clear();
    }

    fn add(&self, message: &str, at: String) {
        let mut panics = unpoison(self.0.lock());
        let is_quoted = |earlier: &str| {
            let escaped = format!("{earlier:?}");
            !earlier.is_empty()
                && earlier != message
                && (message.contains(earlier) || message.contains(escaped.trim_matches('"')))
        };
        let cause = panics.iter().rfind(|(earlier, _)| is_quoted(earlier));
        let origin = cause.map_or(&at, |(_, place)| &place.origin).clone();
        if panics.len() == MOST_PANICS {
            panics.remove(0);
        }
        panics.push((message.to_owned(), PanicPlace { at, origin }));
    }
}

/// The place of this run's latest panic with that message, or else with a payload that is not text.
pub(super) fn place_of(message: &str) -> PanicPlace {
    let Some(notes) = notes::current() else { return PanicPlace::default() };
    let panics = unpoison(notes.panics.0.lock());
    let find = |message| panics.iter().rfind(|(known, _)| known == message);
    find(message).or(find("")).map(|(_, place)| place.clone()).unwrap_or_default()
}

fn install_hook() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let message = message_of(info.payload()).unwrap_or_default();
        if let Some((notes, place)) = notes::current().zip(info.location()) {
            let at = format!(" at {}:{}:{}", shorten(place.file()), place.line(), place.column());
            notes.panics.add(message, at);
        }
        // That is how the runtime announces that it will abort the process.
        if !IS_QUIET.get() || message.starts_with("panic in a ") {
            usual(info);
        }
    }));
}
