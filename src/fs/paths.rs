//! Requests that take paths and keep nothing open.

use std::fs::{Metadata, Permissions};
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::backend::{self, Disk};
use super::request::{cached_or_on_disk, on_disk, start};
use crate::io::write_queue::Failure;
use crate::runtime::current;

/// Functions that pass their paths on to the [`Disk`] operation of the same name.
macro_rules! requests {
    ($($(#[$attribute:meta])* $name:ident($($path:ident),*) -> $output:ty;)*) => {$(
        $(#[$attribute])*
        ///
        /// The [module](crate::fs) has an example.
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),*) -> impl Future<Output = io::Result<$output>> {
            let call = {
                $(let $path = $path.as_ref().to_owned();)*
                move |disk: &dyn Disk| disk.$name($(&$path),*)
            };
            on_disk(($($path,)*), call)
        }
    )*};
}

/// The same for requests that the cache may answer, each with how to ask it.
macro_rules! cached_requests {
    ($($(#[$attribute:meta])* $name:ident -> $output:ty = $attempt:expr;)*) => {$(
        $(#[$attribute])*
        ///
        /// The [module](crate::fs) has an example.
        #[track_caller]
        pub fn $name(path: impl AsRef<Path>) -> impl Future<Output = io::Result<$output>> {
            cached_or_on_disk(path, $attempt, |disk, path| disk.$name(path))
        }
    )*};
}

cached_requests! {
    /// Describes a file or folder, following links.
    metadata -> Metadata = |disk, path| disk.cached_metadata(path, true);
    /// Describes a file, folder or link, without following the link.
    symlink_metadata -> Metadata = |disk, path| disk.cached_metadata(path, false);
    /// Whether something is at a path, following links. It fails if that cannot be known.
    try_exists -> bool = |disk, path| match disk.cached_metadata(path, true)? {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Ok(false)),
        found => Some(found.map(|_| true)),
    };
    /// Reads a whole file.
    read -> Vec<u8> = |disk, path| disk.cached_read(path);
    /// Reads a whole file, which has to be UTF-8.
    read_to_string -> String = |disk, path| {
        disk.cached_read(path)?.map(|bytes| String::from_utf8(bytes).ok()).transpose()
    };
}

requests! {
    /// The absolute form of a path, with every link followed.
    canonicalize(path) -> PathBuf;
    /// Copies a file's contents and permissions, and gives the number of bytes.
    copy(from, to) -> u64;
    /// Gives a file a second name.
    hard_link(original, link) -> ();
    /// Where a symbolic link points.
    read_link(path) -> PathBuf;
    /// Removes an empty folder.
    remove_dir(path) -> ();
    /// Removes a folder and all that is in it, without following links.
    remove_dir_all(path) -> ();
    /// Removes a file or a link.
    remove_file(path) -> ();
    /// Moves a file or folder, replacing a file at `to`.
    rename(from, to) -> ();
    /// Makes a symbolic link.
    #[cfg(unix)]
    symlink(original, link) -> ();
    /// Makes a symbolic link to a folder.
    #[cfg(windows)]
    symlink_dir(original, link) -> ();
    /// Makes a symbolic link to a file.
    #[cfg(windows)]
    symlink_file(original, link) -> ();
}

/// Makes a folder whose parent exists. The [module](crate::fs) has an example.
#[track_caller]
pub fn create_dir(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    super::DirBuilder::new().create(path)
}

/// Makes a folder, and any of its parents that are missing. The [module](crate::fs) has an example.
#[track_caller]
pub fn create_dir_all(path: impl AsRef<Path>) -> impl Future<Output = io::Result<()>> {
    super::DirBuilder::new().recursive(true).create(path)
}

/// Changes the permissions of a file or folder. The [module](crate::fs) has an example.
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let owned = path.as_ref().to_owned();
    on_disk(path, move |disk| disk.set_permissions(&owned, permissions))
}

/// Creates or replaces a file. Once polled, it is carried out even if the loop is dropped. If
/// it fails after its future was dropped, that counts as a lost write, as for a [`File`](super::File).
/// The [module](crate::fs) has an example.
#[track_caller]
pub fn write(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let (owned, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    let site = Location::caller();
    async move {
        let (_kept, disk) = (path, backend::current());
        let event_loop = current::with(|core| core.map(|core| core.remote.clone()));
        let write = move || {
            disk.write(&owned, &contents).map_err(|error| {
                let mut failure = Failure::new("a file", site, error);
                failure.charge(event_loop.iter());
                failure
            })
        };
        start(site, true, write)?.await?.map_err(|mut failure| failure.report())
    }
}
