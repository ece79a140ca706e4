//! Values of `std::fs` that only the system can make.
//!
//! A real, empty object is given the length, permissions and times, and is then asked for its
//! metadata. On Linux a file's stand-in is in memory and never has a name. Any other has a name in
//! the temporary folder for a moment.

use std::fs::{self, File, FileTimes, FileType, Metadata, Permissions};
use std::io::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sim::disk::{NodeKind, Stat, Times};

pub(super) fn of(stat: Stat) -> Result<Metadata> {
    let made = match stat.kind {
        NodeKind::File => nameless_file().and_then(|file| {
            file.set_len(stat.len)?;
            describe(&file, stat)
        }),
        NodeKind::Folder => of_folder(stat),
        NodeKind::Link => of_link(stat),
    };
    // The kind must not pass for the simulated file's, as `NotFound` would.
    made.map_err(|error| Error::other(format!("the simulation cannot make metadata: {error}")))
}

pub(super) fn file_type(stat: Stat) -> Result<FileType> {
    static KNOWN: [OnceLock<FileType>; 3] = [const { OnceLock::new() }; 3];
    let known = &KNOWN[stat.kind as usize];
    match known.get() {
        Some(kind) => Ok(*kind),
        None => of(stat).map(|metadata| *known.get_or_init(|| metadata.file_type())),
    }
}

/// `times` after a `change`, which has no getters.
pub(super) fn changed(times: Times, change: FileTimes) -> Result<Times> {
    let file = nameless_file()?;
    file.set_times(to_std(times))?;
    file.set_times(change)?;
    let metadata = file.metadata()?;
    Ok(Times { accessed: metadata.accessed()?, modified: metadata.modified()? })
}

pub(super) fn mode_of(permissions: &Permissions) -> u32 {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::mode(permissions);
    #[cfg(not(unix))]
    if permissions.readonly() { 0o555 } else { 0o755 }
}

fn to_std(times: Times) -> FileTimes {
    FileTimes::new().set_accessed(times.accessed).set_modified(times.modified)
}

fn describe(stand_in: &File, stat: Stat) -> Result<Metadata> {
    #[cfg(unix)]
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(stat.mode);
    #[cfg(not(unix))]
    let permissions = {
        let mut permissions = stand_in.metadata()?.permissions();
        permissions.set_readonly(stat.mode & 0o200 == 0);
        permissions
    };
    stand_in.set_times(to_std(stat.times))?;
    stand_in.set_permissions(permissions)?;
    stand_in.metadata()
}

/// Has `create` make something under a new name, and returns the name too.
fn at_new_name<T>(create: impl Fn(&Path) -> Result<T>) -> Result<(T, PathBuf)> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    loop {
        let name = format!(".phaseloop-{}-{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let path = std::env::temp_dir().join(name);
        match create(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            result => return Ok((result?, path)),
        }
    }
}

#[cfg(target_os = "linux")]
fn nameless_file() -> Result<File> {
    Ok(rustix::fs::memfd_create("phaseloop", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn nameless_file() -> Result<File> {
    let (file, path) = at_new_name(|path| File::create_new(path))?;
    fs::remove_file(path).map(|()| file)
}

/// A folder is slow to make, so one that has been removed serves the whole process.
fn of_folder(stat: Stat) -> Result<Metadata> {
    use crate::sys::PerProcess;

    static FOLDER: PerProcess<std::sync::Mutex<Option<File>>> = PerProcess::new();
    let mut folder = FOLDER.lock();
    if let Some(folder) = &*folder {
        return describe(folder, stat);
    }
    let mut options = File::options();
    options.read(true);
    // FILE_FLAG_BACKUP_SEMANTICS, without which a folder does not open.
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::custom_flags(options.write(true), 0x0200_0000);
    let ((), path) = at_new_name(|path| fs::create_dir(path))?;
    let opened = options.open(&path);
    fs::remove_dir(path)?;
    describe(folder.insert(opened?), stat)
}

#[cfg(unix)]
fn of_link(stat: Stat) -> Result<Metadata> {
    use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};

    let spec = |time: std::time::SystemTime| {
        let since = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Timespec::try_from(since).unwrap_or_default()
    };
    let Times { accessed, modified } = stat.times;
    let times = Timestamps { last_access: spec(accessed), last_modification: spec(modified) };
    let target = "x".repeat(stat.len as usize);
    let ((), path) = at_new_name(|path| std::os::unix::fs::symlink(&target, path))?;
    let set = utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW);
    let metadata = set.map_err(Error::from).and_then(|()| fs::symlink_metadata(&path));
    fs::remove_file(path).and(metadata)
}

#[cfg(windows)]
fn of_link(_: Stat) -> Result<Metadata> {
    let ((), path) = at_new_name(|path| std::os::windows::fs::symlink_file("x", path))?;
    let metadata = fs::symlink_metadata(&path);
    fs::remove_file(path).and(metadata)
}
