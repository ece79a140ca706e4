//! Loom's threads and thread-locals.

use std::io;

pub(crate) use loom::thread::JoinHandle;

use super::has_failed;

/// 512 KiB: loom counts a stack in words.
const STACK_WORDS: usize = 1 << 16;

pub(crate) struct Builder(loom::thread::Builder);

impl Builder {
    pub(crate) fn new() -> Self {
        Self(loom::thread::Builder::new().stack_size(STACK_WORDS))
    }

    pub(crate) fn name(self, name: String) -> Self {
        Self(self.0.name(name))
    }

    pub(crate) fn spawn(self, f: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
        self.0.spawn(f)
    }
}

pub(crate) struct LocalKey<T: 'static>(pub(crate) &'static loom::thread::LocalKey<T>);

impl<T> LocalKey<T> {
    pub(crate) fn try_with<R>(&self, f: impl FnOnce(&T) -> R) -> Result<R, ()> {
        if has_failed() {
            return Err(());
        }
        self.0.try_with(f).map_err(drop)
    }
}
