//! Work for the end of the process, which `std::process::exit` reaches without any destructor.

use std::ffi::c_int;
use std::sync::Mutex;

use super::PerProcess;

type Hook = fn();

static HOOKS: PerProcess<Mutex<Vec<Hook>>> = PerProcess::new();

// SAFETY: this is the C standard's signature, and any such function may be registered.
unsafe extern "C" {
    safe fn atexit(hook: extern "C" fn()) -> c_int;
}

/// Runs `hook` when this process exits, but not when a forked copy does. Asking again is harmless.
pub(crate) fn at_exit(hook: Hook) {
    let mut hooks = HOOKS.lock();
    if hooks.is_empty() {
        atexit(run_hooks);
    }
    if !hooks.iter().any(|known| std::ptr::fn_addr_eq(*known, hook)) {
        hooks.push(hook);
    }
}

extern "C" fn run_hooks() {
    let hooks = std::mem::take(&mut *HOOKS.lock());
    hooks.into_iter().for_each(|hook| hook());
}
