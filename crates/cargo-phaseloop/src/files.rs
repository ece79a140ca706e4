//! File operations whose errors name the path.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, flock};

pub(crate) fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))
}

/// Leaves a file that is right already alone, since cargo rebuilds by the time of the last change.
/// A link at `path` is replaced, and never written through.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if !path.is_symlink() && fs::read(path).is_ok_and(|old| old == contents.as_ref()) {
        return Ok(());
    }
    replace(path, |draft| fs::write(draft, contents))
}

/// Makes `path` a symbolic link to `original`.
pub(crate) fn link(original: &Path, path: &Path) -> Result<()> {
    if fs::read_link(path).is_ok_and(|old| old == original) {
        return Ok(());
    }
    replace(path, |draft| std::os::unix::fs::symlink(original, draft))
}

/// Replaces `path` in one step, so that neither Ctrl-C nor another run sees half of it.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let draft = path.with_file_name(format!("{OWN_PREFIX}{}", std::process::id()));
    fs::create_dir_all(parent(path))
        .and_then(|()| make(&draft))
        .and_then(|()| fs::rename(&draft, path))
        .with_context(|| format!("cannot write {path:?}"))
}

/// How the names of this program's drafts and markers begin.
pub(crate) const OWN_PREFIX: &str = ".cargo-phaseloop-";

/// Removes a folder, if there is one, and none of what its links point to.
pub(crate) fn remove_folder(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {path:?}")),
    }
}

/// Copies a file, or a folder with all that is in it, through `edit`.
pub(crate) fn copy(from: &Path, to: &Path, edit: &dyn Fn(&Path, Vec<u8>) -> Vec<u8>) -> Result<()> {
    let cannot = || format!("cannot read {from:?}");
    if !from.is_dir() {
        return write(to, edit(to, fs::read(from).with_context(cannot)?));
    }
    for entry in fs::read_dir(from).with_context(cannot)? {
        let name = entry.with_context(cannot)?.file_name();
        copy(&from.join(&name), &to.join(&name), edit)?;
    }
    Ok(())
}

/// Keeps other runs out until the file is dropped.
pub(crate) fn lock(path: &Path) -> Result<File> {
    let open = || {
        fs::create_dir_all(parent(path))?;
        let file = File::create(path)?;
        flock(&file, FlockOperation::LockExclusive)?;
        io::Result::Ok(file)
    };
    open().with_context(|| format!("cannot lock {path:?}"))
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Resolves `..` by the text alone, as cargo does.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// A path as text for a manifest. cargo has already refused a project whose path is not UTF-8.
pub(crate) fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
