//! Work for the end of the process, which `std::process::exit` reaches without any destructor.

use std::ffi::c_int;
use std::sync::Mutex;

use crate::util::shim::unpoison;

type Hook = fn();

/// Each with the process that asked for it, since a forked copy must not run it too.
static HOOKS: Mutex<Vec<(u32, Hook)>> = Mutex::new(Vec::new());

// SAFETY: this is the C standard's signature, and any such function may be registered.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

pub(crate) fn at_exit(hook: Hook) {
    let mut hooks = unpoison(HOOKS.lock());
    if hooks.is_empty() {
        atexit(run_hooks);
    }
    hooks.push((std::process::id(), hook));
}

extern "C" fn run_hooks() {
    let hooks = std::mem::take(&mut *unpoison(HOOKS.lock()));
    for (_, hook) in hooks.into_iter().filter(|(process, _)| *process == std::process::id()) {
        hook();
    }
}
