//! Files and folders. Each request resumes in the poll phase. It runs on the loop's pool, unless
//! Linux can answer it from its cache.
//!
//! ```
//! use phaseloop::fs;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("note");
//! phaseloop::run(async {
//!     fs::write(&path, "hello").await?;
//!     assert_eq!(fs::metadata(&path).await?.len(), 5);
//!     assert_eq!(fs::read_to_string(&path).await?, "hello");
//!     fs::remove_file(&path).await
//! })
//! .unwrap();
//! ```
//!
//! Results and errors are those of [`std::fs`]. A request starts at its first poll, and goes on if
//! its future is dropped. A path that is passed by value lives until the request ends:
//!
//! ```
//! let deleted_on_drop = tempfile::NamedTempFile::new().unwrap();
//! assert_eq!(phaseloop::run(phaseloop::fs::read(deleted_on_drop)).unwrap(), b"");
//! ```

mod backend;
mod file;
mod file_io;
mod options;
mod paths;
mod read_dir;
mod request;
mod watch;

pub use std::fs::FileTimes;

pub use file::File;
pub use options::{DirBuilder, OpenOptions};
pub use paths::*;
pub use read_dir::{DirEntry, ReadDir, read_dir};
pub use watch::{Change, ChangeKind, Watch, watch, watch_polling};
