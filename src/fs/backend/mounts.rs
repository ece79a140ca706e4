//! Which mounts can answer from memory.
//!
//! FUSE and network file systems may ask their server at any call, whatever its flags, and even
//! `fstatfs` does. So a mount's type comes from the kernel's own table.

use std::os::fd::BorrowedFd;
use std::sync::Mutex;

use rustix::fs::{AtFlags, FileType, Statx, StatxFlags, statx};

use crate::sys::PerProcess;
use crate::util::Map;

/// `STATX_MNT_ID_UNIQUE`, of Linux 6.8: an id that no later mount gets.
const UNIQUE_MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);
/// Mounts come and go, so what is known is forgotten when it has grown to this.
const MOST_KNOWN: usize = 1024;

/// The id of a mount, and the number of its device.
pub(super) type MountKey = (u64, u32, u32);

static KNOWN: PerProcess<Mutex<Map<MountKey, Option<Storage>>>> = PerProcess::new();

/// Where a local file system keeps its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Storage {
    Disk,
    Memory,
}

/// Something on a local file system.
pub(super) struct LocalFile {
    pub(super) storage: Storage,
    pub(super) is_regular: bool,
    pub(super) size: u64,
    pub(super) mount: MountKey,
}

/// Describes what `file` is open on, unless using it could wait for a server.
pub(super) fn describe(file: BorrowedFd<'_>) -> Option<LocalFile> {
    let wanted = StatxFlags::TYPE | StatxFlags::SIZE | StatxFlags::MNT_ID | UNIQUE_MOUNT_ID;
    let status = cached_status(file, wanted)?;
    // On an older kernel, a FUSE mount can inherit both the id and a made-up device number.
    if status.stx_mask & UNIQUE_MOUNT_ID.bits() == 0 && status.stx_dev_major == 0 {
        return None;
    }
    let key = (status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor);
    let known = KNOWN.lock().get(&key).copied();
    let storage = match known {
        Some(storage) => storage,
        None => learn(file, key)?,
    }?;
    let is_regular = FileType::from_raw_mode(status.stx_mode.into()) == FileType::RegularFile;
    Some(LocalFile { storage, is_regular, size: status.stx_size, mount: key })
}

fn cached_status(file: BorrowedFd<'_>, wanted: StatxFlags) -> Option<Statx> {
    statx(file, c"", AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC, wanted).ok()
}

/// Looks a mount up and remembers it. Gives `None` if that is worth trying again.
#[cold]
fn learn(file: BorrowedFd<'_>, key: MountKey) -> Option<Option<Storage>> {
    let id = cached_status(file, StatxFlags::MNT_ID)?.stx_mnt_id;
    let table = std::fs::read("/proc/thread-self/mountinfo").ok()?;
    let storage = storage_of(&String::from_utf8_lossy(&table), id);
    let mut known = KNOWN.lock();
    if known.len() >= MOST_KNOWN {
        known.clear();
    }
    known.insert(key, storage);
    Some(storage)
}

/// A line of the table starts with the id, and has the type after a lone dash.
fn storage_of(table: &str, id: u64) -> Option<Storage> {
    let start = format!("{id} ");
    let line = table.lines().find(|line| line.starts_with(&start))?;
    match line.split_once(" - ")?.1.split(' ').next()? {
        "ext2" | "ext3" | "ext4" | "xfs" | "btrfs" | "f2fs" => Some(Storage::Disk),
        "tmpfs" | "ramfs" => Some(Storage::Memory),
        // That includes an overlay, whose layers may be anything.
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_file_systems_without_a_server_are_local() {
        let table = "\
            21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n\
            2 21 0:30 / /tmp rw - tmpfs tmpfs rw\n\
            30 21 0:41 / /a\\040-\\040ext4 rw - nfs4 server:/ rw\n\
            31 21 0:42 / /b rw - fuse.sshfs ext4 rw\n\
            32 21 8:2 / /c rw - fuseblk /dev/sda2 rw\n\
            33 21 0:43 / /d rw - overlay overlay rw\n";
        assert_eq!(storage_of(table, 21), Some(Storage::Disk));
        assert_eq!(storage_of(table, 2), Some(Storage::Memory));
        assert_eq!([30, 31, 32, 33, 3].map(|id| storage_of(table, id)), [None; 5]);
    }
}
