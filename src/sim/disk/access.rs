//! The handles by which `fs` reaches a disk. They put a fault point before each operation.

use std::io;
use std::path::Path;

use super::errors::Errno;
use super::{Action, Disk, FileId, OpenFlags};
use crate::runtime::remote::LoopId;
use crate::runtime::{Core, simulated_loop};
use crate::sim::chaos::{DiskFault, DiskStep};
use crate::sim::network::HostId;
use crate::sim::world::World;

/// Names a host's disk from any thread. Only its own loop can act on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Volume {
    home: LoopId,
    host: HostId,
}

/// An open file or folder, which is closed when this is dropped or its host goes down.
pub(crate) struct File {
    volume: Volume,
    id: FileId,
}

/// What became of a write.
pub(crate) enum Written {
    /// The disk has had its say.
    Tried(io::Result<()>),
    /// The caller was paused or taken down just before, and must get no further for now.
    Stopped,
}

impl World {
    /// A disk is made at its first use.
    fn with_disk<R>(&self, host: HostId, f: impl FnOnce(&mut Disk) -> R) -> R {
        let now = self.wall_clock(host);
        self.machine(host, |machine| {
            let disk = machine.disk.get_or_insert_with(|| Box::new(Disk::new(now)));
            disk.now = now;
            f(disk)
        })
    }
}

fn gone_down() -> io::Error {
    io::Error::other("the host has gone down in the simulation")
}

impl Volume {
    /// The disk of the running code's host, or `None` outside a simulation.
    pub(crate) fn current() -> Option<Self> {
        Some(Self { home: simulated_loop()?, host: World::current_host() })
    }

    fn in_world<R>(self, f: impl FnOnce(&Core, &World) -> io::Result<R>) -> io::Result<R> {
        World::with(self.home, f).unwrap_or_else(|| {
            Err(io::Error::other(
                "a file of a simulation works only in its own run, on that thread",
            ))
        })
    }

    /// Uses the disk with no fault point, for what is no operation of its own.
    pub(crate) fn with<R>(self, f: impl FnOnce(&mut Disk) -> io::Result<R>) -> io::Result<R> {
        self.in_world(|_, world| match World::is_caller_dead() {
            true => Err(gone_down()),
            false => world.with_disk(self.host, f),
        })
    }

    /// Does `action` by calling `f`, unless the caller's host goes down first.
    pub(crate) fn perform<R>(
        self,
        action: Action<&Path>,
        f: impl FnOnce(&mut Disk) -> io::Result<R>,
    ) -> io::Result<R> {
        self.fault_point(DiskStep { action, has_data_to_drop: false })?;
        self.with(f)
    }

    fn fault_point(self, step: DiskStep<'_>) -> io::Result<Option<DiskFault>> {
        self.in_world(|core, world| match World::is_caller_dead() {
            true => Ok(None),
            false => Ok(world.before_disk_operation(core, self.host, step)),
        })
    }

    pub(crate) fn open(self, path: &Path, flags: OpenFlags) -> io::Result<File> {
        let id = self.perform(Action::Open(path), |disk| disk.open(path, flags))?;
        Ok(File { volume: self, id })
    }
}

impl File {
    /// As [`Volume::with`].
    pub(crate) fn with<R>(
        &self,
        f: impl FnOnce(&mut Disk, FileId) -> io::Result<R>,
    ) -> io::Result<R> {
        self.volume.with(|disk| f(disk, self.id))
    }

    /// As [`Volume::perform`]. `action` is given the file's path.
    pub(crate) fn perform<R>(
        &self,
        action: impl FnOnce(&Path) -> Action<&Path>,
        f: impl FnOnce(&mut Disk, FileId) -> io::Result<R>,
    ) -> io::Result<R> {
        self.volume.perform(action(&self.with(Disk::path_of)?), |disk| f(disk, self.id))
    }

    /// For a write that is part of a request, which goes on while its host is paused.
    pub(crate) fn write(&self, data: &[u8]) -> io::Result<()> {
        self.finish_write(data, self.before_write(data)?)?
    }

    /// For a write that a task makes itself. An error is the simulation's, and not the disk's.
    pub(crate) fn write_from_task(&self, data: &[u8]) -> io::Result<Written> {
        let fault = self.before_write(data);
        if self.volume.in_world(|_, world| Ok(world.is_caller_stopped()))? {
            return Ok(Written::Stopped);
        }
        self.finish_write(data, fault?).map(Written::Tried)
    }

    fn before_write(&self, data: &[u8]) -> io::Result<Option<DiskFault>> {
        let path = self.with(Disk::path_of)?;
        let action = Action::Write(&*path, data.len());
        self.volume.fault_point(DiskStep { action, has_data_to_drop: false })
    }

    fn finish_write(&self, data: &[u8], fault: Option<DiskFault>) -> io::Result<io::Result<()>> {
        self.with(|disk, id| {
            // The file may have been closed by a fault.
            disk.path_of(id)?;
            let Some(DiskFault { bytes_written, .. }) = fault else {
                return Ok(disk.write(id, data));
            };
            let _ = disk.write(id, &data[..bytes_written]);
            Err(Errno::DiskFailed.into())
        })
    }

    pub(crate) fn sync(&self) -> io::Result<()> {
        let path = self.with(Disk::path_of)?;
        let has_data_to_drop = self.with(|disk, id| Ok(disk.has_unsynced_writes(id)))?;
        let step = DiskStep { action: Action::Sync(&*path), has_data_to_drop };
        let Some(fault) = self.volume.fault_point(step)? else { return self.with(Disk::sync) };
        if fault.drops_data {
            self.with(Disk::drop_writes)?;
        }
        Err(Errno::DiskFailed.into())
    }
}

impl Drop for File {
    fn drop(&mut self) {
        let (Volume { home, host }, id) = (self.volume, self.id);
        World::send(home, move |_, world| world.with_disk(host, |disk| disk.close(id)));
    }
}
