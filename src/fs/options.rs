//! The builders for opening a file and for making a folder.

#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
#[cfg(windows)]
use std::os::windows::fs::OpenOptionsExt;
use std::panic::Location;
use std::path::Path;
use std::{fs, io};

use super::File;
use super::request::{keeping, request};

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
/// ```
#[derive(Clone, Debug)]
pub struct OpenOptions(fs::OpenOptions);

macro_rules! setters {
    ($($(#[$attribute:meta])* $name:ident($type:ty);)*) => {$(
        $(#[$attribute])*
        pub fn $name(&mut self, $name: $type) -> &mut Self {
            self.0.$name($name);
            self
        }
    )*};
}

impl OpenOptions {
    /// Everything off.
    pub fn new() -> Self {
        Self(fs::OpenOptions::new())
    }

    setters! {
        /// Allows reading.
        read(bool);
        /// Allows writing.
        write(bool);
        /// Allows writing, always at the end.
        append(bool);
        /// Empties the file.
        truncate(bool);
        /// Creates the file if it is missing.
        create(bool);
        /// Creates the file, and fails if anything is there.
        create_new(bool);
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
        let (options, owned, site) = (self.0.clone(), path.as_ref().to_owned(), Location::caller());
        let opened = keeping(path, request(move || options.open(owned)));
        async move { Ok(File::new(opened.await?, site)) }
    }
}

impl Default for OpenOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl From<fs::OpenOptions> for OpenOptions {
    fn from(options: fs::OpenOptions) -> Self {
        Self(options)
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
    recursive: bool,
    #[cfg(unix)]
    mode: Option<u32>,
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
        let (mut builder, owned) = (fs::DirBuilder::new(), path.as_ref().to_owned());
        builder.recursive(self.recursive);
        #[cfg(unix)]
        if let Some(mode) = self.mode {
            builder.mode(mode);
        }
        keeping(path, request(move || builder.create(owned)))
    }
}
