//! `openat2` with a flag that does not fit in rustix's type.
//!
//! # Ownership
//! The call returns a new descriptor, which goes straight into an `OwnedFd`.

use std::os::fd::{FromRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{OFlags, ResolveFlags};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

const OPENAT2_REGULAR: u64 = 1 << 32;

/// Opens a regular file, and fails on anything else before that could notice. Before Linux 7.2
/// the error is always `EINVAL`.
pub(crate) fn open_only_regular(
    path: &Path,
    flags: OFlags,
    resolve: ResolveFlags,
) -> Result<OwnedFd> {
    let flags = u64::from((flags | OFlags::CLOEXEC | OFlags::LARGEFILE).bits()) | OPENAT2_REGULAR;
    // `struct open_how`: the flags, the mode of a new file, and how to resolve the path.
    let how = [flags, 0, resolve.bits()];
    path.into_with_c_str(|path| {
        let (path, size) = (path.as_ptr(), size_of_val(&how));
        // SAFETY: both pointers are to live values, which the kernel only reads.
        match unsafe { libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, path, how.as_ptr(), size) }
        {
            -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::IO)),
            // SAFETY: the descriptor is new, and nobody else has its number.
            number => Ok(unsafe { OwnedFd::from_raw_fd(number as _) }),
        }
    })
}
