//! What processes need in order to write one file together. Only Unix has all of it.
//!
//! # Ownership
//! No pointer to data crosses here.

use std::fs::File;
use std::io;

/// Runs `f` while no other opening of this file is inside such a call.
#[cfg(unix)]
pub(crate) fn exclusively<R>(file: &File, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
    use rustix::fs::{FlockOperation, flock};

    rustix::io::retry_on_intr(|| flock(file, FlockOperation::LockExclusive))?;
    let _unlock = crate::util::Defer(|| _ = flock(file, FlockOperation::Unlock));
    f()
}

/// Runs `f` while no other thread of this process is inside such a call.
#[cfg(not(unix))]
pub(crate) fn exclusively<R>(_: &File, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
    static LOCK: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _guard = LOCK.lock();
    f()
}

/// The process group of a process, or `None` if it has ended.
#[cfg(unix)]
pub(crate) fn group_of(process: u32) -> Option<u32> {
    // rustix's cannot return zero, which is the answer if the group's leader is outside our
    // container.
    // SAFETY: this is POSIX's signature, and the function accepts any argument.
    unsafe extern "C" {
        safe fn getpgid(process: i32) -> i32;
    }
    getpgid(process.try_into().ok()?).try_into().ok()
}

#[cfg(not(unix))]
pub(crate) fn group_of(process: u32) -> Option<u32> {
    (process == std::process::id()).then_some(process)
}
