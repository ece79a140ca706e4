//! Answers from Linux's caches, for the loop's own thread.
//!
//! Nothing here waits for a disk, a device or a server. A function that gives `None` has changed
//! nothing, and the pool then makes the call. So it is with every error but a name that is known to
//! be missing: the pool gets std's error, and a kernel that refuses a flag costs only the attempt.

use std::cell::Cell;
use std::fs::{File, Metadata};
use std::io::{self, IoSliceMut, Seek};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, fcntl_getfl, fcntl_setfl, openat2};
use rustix::io::{Errno, ReadWriteFlags, preadv2};

use super::MOST_CACHED_BYTES;
pub(super) use super::mounts::Storage;
use super::mounts::{self, LocalFile, MountKey};
use crate::sys::open::open_only_regular;

/// As an offset, the file's own position.
const AT_POSITION: u64 = u64::MAX;
/// The smallest size of a page.
const PAGE: usize = 4096;

/// A path that stays on the root's mount meets no server if that mount is local. So there, a kernel
/// that can refuse all but regular files opens one without [locating](locate) it first.
const ONE_STEP: ResolveFlags = ResolveFlags::CACHED.union(ResolveFlags::NO_XDEV);

/// The root's mount, if its files can be opened in [one step](ONE_STEP).
static ONE_STEP_ROOT: LazyLock<Option<MountKey>> = LazyLock::new(|| {
    const EFTYPE: Errno = Errno::from_raw_os_error(134);
    let root = Path::new("/");
    (open_only_regular(root, OFlags::RDONLY, ONE_STEP).err() == Some(EFTYPE)).then_some(())?;
    Some(locate(root, OFlags::empty())?.ok()?.1.mount)
});

thread_local! {
    /// Whether the last file was on [`ONE_STEP_ROOT`], so that one step is worth trying first.
    static WAS_ON_ROOT: Cell<bool> = const { Cell::new(false) };
}

/// Passes on `None` and an error, as `?` would for a `Result` alone.
macro_rules! found {
    ($lookup:expr) => {
        match $lookup? {
            Ok(found) => found,
            Err(error) => return Some(Err(error)),
        }
    };
}

fn open_cached(path: &Path, flags: OFlags) -> Option<io::Result<File>> {
    match openat2(CWD, path, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::CACHED) {
        Ok(file) => Some(Ok(file.into())),
        Err(error) => missing(error),
    }
}

fn missing<T>(error: Errno) -> Option<io::Result<T>> {
    (error == Errno::NOENT).then(|| Err(error.into()))
}

/// Finds a file without opening it, which a FIFO, a device or a server would notice.
fn locate(path: &Path, flags: OFlags) -> Option<io::Result<(File, LocalFile)>> {
    let location = found!(open_cached(path, OFlags::PATH | flags));
    let local = mounts::describe(location.as_fd())?;
    Some(Ok((location, local)))
}

/// Opens a regular file on a local mount, for reading.
fn open_regular(path: &Path) -> Option<io::Result<(File, LocalFile)>> {
    // Without `NONBLOCK`, opening waits for whoever has a lease on the file.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY;
    if path.is_absolute() && WAS_ON_ROOT.get() {
        match open_only_regular(path, flags, ONE_STEP) {
            Ok(file) => return mounts::describe(file.as_fd()).map(|it| Ok((file.into(), it))),
            Err(Errno::NOENT) => return missing(Errno::NOENT),
            // The error for leaving the mount is `EAGAIN`, as it is for a cold path.
            Err(_) => WAS_ON_ROOT.set(false),
        }
    }
    let (_, local) = found!(locate(path, OFlags::empty()));
    WAS_ON_ROOT.set(*ONE_STEP_ROOT == Some(local.mount));
    local.is_regular.then_some(())?;
    // The path may have come to lead elsewhere since it was located.
    Some(Ok((found!(open_cached(path, flags)), local)))
}

pub(super) fn metadata(path: &Path, follows_link: bool) -> Option<io::Result<Metadata>> {
    let flags = if follows_link { OFlags::empty() } else { OFlags::NOFOLLOW };
    found!(locate(path, flags)).0.metadata().ok().map(Ok)
}

/// Opens a file for reading.
pub(super) fn open(path: &Path) -> Option<io::Result<(File, Storage)>> {
    let (file, _) = found!(open_regular(path));
    let storage = regular_storage(&file)?;
    fcntl_setfl(&file, OFlags::empty()).ok()?;
    Some(Ok((file, storage)))
}

pub(super) fn read_whole(path: &Path) -> Option<io::Result<Vec<u8>>> {
    let (file, local) = found!(open_regular(path));
    let size = usize::try_from(local.size).ok().filter(|size| *size <= MOST_CACHED_BYTES)?;
    let mut bytes = vec![0; size + 1];
    // With an offset, reading fails on a FIFO that has just taken the file's place.
    let count = read_once(&file, local.storage, &mut bytes, 0)?;
    // The cache holds whole pages, so only the end of the file stops a read within one.
    let is_whole = count == size
        && (!size.is_multiple_of(PAGE)
            || read_once(&file, local.storage, &mut [0], local.size)? == 0);
    bytes.truncate(count);
    is_whole.then_some(Ok(bytes))
}

/// How a file that was opened elsewhere is stored, if [`read`] can serve it.
pub(super) fn storage_of(file: &File) -> Option<Storage> {
    /// Before Linux 5.12, which brought `RESOLVE_CACHED`, `RWF_NOWAIT` could report a false end.
    static IS_RECENT: LazyLock<bool> =
        LazyLock::new(|| open_cached(Path::new("/"), OFlags::PATH).is_some());
    // A direct read waits for the disk even with `RWF_NOWAIT`.
    (*IS_RECENT && !fcntl_getfl(file).ok()?.contains(OFlags::DIRECT)).then_some(())?;
    regular_storage(file)
}

fn regular_storage(file: &File) -> Option<Storage> {
    mounts::describe(file.as_fd()).filter(|local| local.is_regular).map(|local| local.storage)
}

/// Reads from the file's position until `buffer` is full or the file ends, as a blocking read does.
pub(super) fn read(mut file: &File, storage: Storage, buffer: &mut [u8]) -> Option<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match read_once(file, storage, &mut buffer[filled..], AT_POSITION) {
            Some(0) => break,
            Some(count) => filled += count,
            None if filled == 0 || file.seek_relative(-(filled as i64)).is_ok() => return None,
            None => break,
        }
    }
    Some(filled)
}

fn read_once(file: &File, storage: Storage, buffer: &mut [u8], offset: u64) -> Option<usize> {
    let flags = match storage {
        Storage::Disk => ReadWriteFlags::NOWAIT,
        // tmpfs refuses the flag. Its pages are as near as the program's own.
        Storage::Memory => ReadWriteFlags::empty(),
    };
    preadv2(file, &mut [IoSliceMut::new(buffer)], offset, flags).ok()
}
