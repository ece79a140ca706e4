//! Requests that take paths and keep nothing open.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::panic::Location;
use std::path::{Path, PathBuf};

use super::request::{keeping, request, start};

macro_rules! requests {
    ($($(#[$attribute:meta])* $name:ident($($path:ident),*) -> $output:ty = $call:path;)*) => {$(
        $(#[$attribute])*
        ///
        /// The [module](crate::fs) has an example.
        #[track_caller]
        pub fn $name($($path: impl AsRef<Path>),*) -> impl Future<Output = io::Result<$output>> {
            let call = {
                $(let $path = $path.as_ref().to_owned();)*
                move || $call($($path),*)
            };
            keeping(($($path,)*), request(call))
        }
    )*};
}

requests! {
    /// The absolute form of a path, with every link followed.
    canonicalize(path) -> PathBuf = fs::canonicalize;
    /// Copies a file's contents and permissions, and gives the number of bytes.
    copy(from, to) -> u64 = fs::copy;
    /// Makes a folder whose parent exists.
    create_dir(path) -> () = fs::create_dir;
    /// Makes a folder, and any of its parents that are missing.
    create_dir_all(path) -> () = fs::create_dir_all;
    /// Gives a file a second name.
    hard_link(original, link) -> () = fs::hard_link;
    /// Describes a file or folder, following links.
    metadata(path) -> Metadata = fs::metadata;
    /// Reads a whole file.
    read(path) -> Vec<u8> = fs::read;
    /// Where a symbolic link points.
    read_link(path) -> PathBuf = fs::read_link;
    /// Reads a whole file, which has to be UTF-8.
    read_to_string(path) -> String = fs::read_to_string;
    /// Removes an empty folder.
    remove_dir(path) -> () = fs::remove_dir;
    /// Removes a folder and all that is in it, without following links.
    remove_dir_all(path) -> () = fs::remove_dir_all;
    /// Removes a file or a link.
    remove_file(path) -> () = fs::remove_file;
    /// Moves a file or folder, replacing a file at `to`.
    rename(from, to) -> () = fs::rename;
    /// Makes a symbolic link.
    #[cfg(unix)]
    symlink(original, link) -> () = std::os::unix::fs::symlink;
    /// Makes a symbolic link to a folder.
    #[cfg(windows)]
    symlink_dir(original, link) -> () = std::os::windows::fs::symlink_dir;
    /// Makes a symbolic link to a file.
    #[cfg(windows)]
    symlink_file(original, link) -> () = std::os::windows::fs::symlink_file;
    /// Describes a file, folder or link, without following the link.
    symlink_metadata(path) -> Metadata = fs::symlink_metadata;
    /// Whether something is at a path, following links. It fails if that cannot be known.
    try_exists(path) -> bool = fs::exists;
}

/// Changes the permissions of a file or folder. The [module](crate::fs) has an example.
#[track_caller]
pub fn set_permissions(
    path: impl AsRef<Path>,
    permissions: Permissions,
) -> impl Future<Output = io::Result<()>> {
    let owned = path.as_ref().to_owned();
    keeping(path, request(move || fs::set_permissions(owned, permissions)))
}

/// Creates or replaces a file. Once polled, it is carried out even if the loop is dropped.
/// The [module](crate::fs) has an example.
#[track_caller]
pub fn write(
    path: impl AsRef<Path>,
    contents: impl AsRef<[u8]>,
) -> impl Future<Output = io::Result<()>> {
    let (owned, contents) = (path.as_ref().to_owned(), contents.as_ref().to_owned());
    let site = Location::caller();
    keeping(path, async move { start(site, true, move || fs::write(owned, contents))?.await? })
}
