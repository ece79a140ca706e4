//! The `unsafe` functions of the public API.
//!
//! # Ownership
//! Each hands its caller's promise to the function of the same name in `std`.

#[cfg(all(feature = "fs", unix))]
impl std::os::fd::FromRawFd for crate::fs::File {
    unsafe fn from_raw_fd(fd: std::os::fd::RawFd) -> Self {
        // SAFETY: the caller's promise.
        Self::from_std(unsafe { std::fs::File::from_raw_fd(fd) })
    }
}

#[cfg(all(feature = "fs", windows))]
impl std::os::windows::io::FromRawHandle for crate::fs::File {
    unsafe fn from_raw_handle(handle: std::os::windows::io::RawHandle) -> Self {
        // SAFETY: the caller's promise.
        Self::from_std(unsafe { std::fs::File::from_raw_handle(handle) })
    }
}

#[cfg(all(feature = "process", unix))]
impl crate::process::Command {
    /// Runs `hook` in the child, between `fork` and `exec`.
    ///
    /// # Safety
    /// As for [`std::os::unix::process::CommandExt::pre_exec`]: `hook` may call only what is
    /// async-signal-safe, so it must not allocate or take a lock.
    pub unsafe fn pre_exec<F>(&mut self, hook: F) -> &mut Self
    where
        F: FnMut() -> std::io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller's promise.
        unsafe { std::os::unix::process::CommandExt::pre_exec(self.as_std_mut(), hook) };
        self
    }
}
