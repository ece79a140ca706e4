//! What is done to a disk, and the words for it.

use std::fmt;
use std::path::Path;

/// `P` is a path.
#[derive(Clone, Copy)]
pub(crate) enum Action<P> {
    Open(P),
    /// Reads contents, names or metadata, or moves a position.
    Read(P),
    Create(P),
    Remove(P),
    Rename(P, P),
    Write(P, usize),
    Resize(P, u64),
    /// Changes permissions or times.
    Alter(P),
    Sync(P),
}

impl<P: AsRef<Path>> Action<P> {
    /// The same for actions that are much alike. There are few, whatever the names of the files.
    pub(in crate::sim) fn class(&self) -> u64 {
        let (sort, path) = match self {
            Self::Open(path) => (0, path),
            Self::Read(path) => (1, path),
            Self::Create(path) => (2, path),
            Self::Remove(path) => (3, path),
            Self::Rename(path, _) => (4, path),
            Self::Write(path, _) => (5, path),
            Self::Resize(path, _) => (6, path),
            Self::Alter(path) => (7, path),
            Self::Sync(path) => (8, path),
        };
        crate::util::mix(sort, path.as_ref().as_os_str().len() as u64)
    }
}

impl<P: AsRef<Path>> Action<P> {
    pub(crate) fn writes_same_file_as(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Write(a, _), Self::Write(b, _)) if a.as_ref() == b.as_ref())
    }

    /// Completes "its" for so many actions, which are writes to one file if there are several.
    pub(crate) fn describe_run(&self, count: usize) -> String {
        match self {
            Self::Write(path, _) if count > 1 => format!("{count} writes to {}", show(path)),
            _ => self.to_string(),
        }
    }
}

/// Completes "its".
impl<P: AsRef<Path>> fmt::Display for Action<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Open(path) => write!(f, "opening of {}", show(path)),
            Self::Read(path) => write!(f, "read of {}", show(path)),
            Self::Create(path) => write!(f, "creation of {}", show(path)),
            Self::Remove(path) => write!(f, "removal of {}", show(path)),
            Self::Rename(from, to) => write!(f, "rename of {} to {}", show(from), show(to)),
            Self::Write(path, length) => write!(f, "write of {length} byte(s) to {}", show(path)),
            Self::Resize(path, len) => write!(f, "resizing of {} to {len} byte(s)", show(path)),
            Self::Alter(path) => write!(f, "change to the metadata of {}", show(path)),
            Self::Sync(path) => write!(f, "sync of {}", show(path)),
        }
    }
}

/// From the root, and quoted unless it is plain.
fn show(path: impl AsRef<Path>) -> String {
    let path = Path::new("/").join(path);
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-".contains(letter);
    match path.to_str().filter(|text| text.chars().all(is_plain)) {
        Some(text) => text.to_owned(),
        None => format!("{path:?}"),
    }
}
