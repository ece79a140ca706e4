//! The builders for opening a file and for making a folder.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::panic::Location;
use std::path::Path;
use std::{fmt, fs, io};

use super::File;
use super::request::{cached_or_on_disk, on_disk};

/// How to open a [`File`], as [`std::fs::OpenOptions`] says it.
///
/// ```
/// use phaseloop::{fs::OpenOptions, prelude::*};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("log");
/// phaseloop::run(async {
///     let mut log = OpenOptions::new().create(true).append(true).open(&path).await?;
///     log.write_all(b"started\n").await
/// })
/// .unwrap();
/// assert_eq!(std::fs::read(&path).unwrap(), b"started\n");
/// ```
#[derive(Clone)]
pub struct OpenOptions {
    /// What has not been set since, and what only the system understands.
    std: fs::OpenOptions,
    access: Access,
    /// Whether `std` may have anything set.
    is_custom: bool,
}

/// The settings that mean something to every backend. std's cannot be read back.
#[derive(Clone, Default)]
struct Access {
    read: Option<bool>,
    write: Option<bool>,
    append: Option<bool>,
    truncate: Option<bool>,
    create: Option<bool>,
    create_new: Option<bool>,
}

impl fmt::Debug for OpenOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_std().fmt(f)
    }
}

macro_rules! access_setters {
    ($($(#[$attribute:meta])* $name:ident;)*) => {
        $(
            $(#[$attribute])*
            pub fn $name(&mut self, $name: bool) -> &mut Self {
                self.access.$name = Some($name);
                self
            }
        )*

        pub(super) fn to_std(&self) -> fs::OpenOptions {
            let mut std = self.std.clone();
            $(self.access.$name.map(|value| std.$name(value));)*
            std
        }
    };
}

macro_rules! setters {
    ($($(#[$attribute:meta])* $name:ident($type:ty);)*) => {$(
        $(#[$attribute])*
        pub fn $name(&mut self, $name: $type) -> &mut Self {
            self.std.$name($name);
            self.is_custom = true;
            self
        }
    )*};
}

impl OpenOptions {
    /// Everything off.
    pub fn new() -> Self {
        Self { is_custom: false, ..fs::OpenOptions::new().into() }
    }

    access_setters! {
        /// Allows reading.
        read;
        /// Allows writing.
        write;
        /// Allows writing, always at the end.
        append;
        /// Empties the file.
        truncate;
        /// Creates the file if it is missing.
        create;
        /// Creates the file, and fails if anything is there.
        create_new;
    }

    setters! {
        /// The permissions of a new file, before the umask.
        #[cfg(unix)]
        mode(u32);
        /// More flags for `open`.
        #[cfg(unix)]
        custom_flags(i32);
        /// More flags for `CreateFile`.
        #[cfg(windows)]
        custom_flags(u32);
        /// The access to ask `CreateFile` for.
        #[cfg(windows)]
        access_mode(u32);
        /// What others may do with the file meanwhile.
        #[cfg(windows)]
        share_mode(u32);
        /// The attributes of a new file.
        #[cfg(windows)]
        attributes(u32);
        /// How far the server of a named pipe may act as this user.
        #[cfg(windows)]
        security_qos_flags(u32);
    }

    /// Opens a file with these options.
    #[track_caller]
    pub fn open<P: AsRef<Path>>(&self, path: P) -> impl Future<Output = io::Result<File>> + use<P> {
        let (options, only_reads, site) = (self.clone(), self.only_reads(), Location::caller());
        let opened = cached_or_on_disk(
            path,
            move |disk, path| only_reads.then(|| disk.cached_open(path, site))?,
            move |disk, path| disk.open(path, &options, site),
        );
        async move { Ok(File::new(opened.await?, site)) }
    }

    fn only_reads(&self) -> bool {
        let Access { read, write, append, truncate, create, create_new } = self.access;
        let changes = [write, append, truncate, create, create_new].contains(&Some(true));
        read == Some(true) && !changes && !self.is_custom
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(options: fs::OpenOptions) -> Self {
        Self { std: options, access: Access::default(), is_custom: true }
    }
}

/// How to make a folder, as [`std::fs::DirBuilder`] says it.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let path = folder.path().join("a/b");
/// phaseloop::run(phaseloop::fs::DirBuilder::new().recursive(true).create(&path)).unwrap();
/// assert!(path.is_dir());
/// ```
#[derive(Debug, Default)]
pub struct DirBuilder {
    pub(super) recursive: bool,
    #[cfg(unix)]
    pub(super) mode: Option<u32>,
}

impl DirBuilder {
    /// One folder, with the usual permissions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes missing parents too, and accepts a folder that exists.
    pub fn recursive(&mut self, recursive: bool) -> &mut Self {
        self.recursive = recursive;
        self
    }

    /// The permissions of new folders, before the umask.
    #[cfg(unix)]
    pub fn mode(&mut self, mode: u32) -> &mut Self {
        self.mode = Some(mode);
        self
    }

    /// Makes the folder.
    #[track_caller]
    pub fn create<P: AsRef<Path>>(&self, path: P) -> impl Future<Output = io::Result<()>> + use<P> {
        let (options, owned) = (Self { ..*self }, path.as_ref().to_owned());
        on_disk(path, move |disk| disk.create_dir(&owned, &options))
    }

    pub(super) fn to_std(&self) -> fs::DirBuilder {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(self.recursive);
        #[cfg(unix)]
        if let Some(mode) = self.mode {
            builder.mode(mode);
        }
        builder
    }
}
