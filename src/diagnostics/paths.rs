//! Source paths as reports show them: a library's starts at the library's name.

use std::fmt;

use crate::runtime::observe::Site;

/// The path from the package's folder on, if `path` is in a library that cargo or rustup fetched.
pub(super) fn within_library(path: &str) -> Option<&str> {
    let parts = Vec::from_iter(path.split(['/', '\\']));
    let first = (0..parts.len()).find_map(|at| match parts[at..] {
        ["registry", "src", index, _, _, ..] if index.contains('-') => Some(at + 3),
        ["git", "checkouts", _, _, _, ..] => Some(at + 2),
        // The copies that `cargo phaseloop` keeps in the target folder.
        ["phaseloop", "packages", _, _, "src", _, ..] => Some(at + 3),
        ["vendor", _, "src", _, ..] => Some(at + 1),
        ["rustc", _, "library", ..] | ["src", "rust", "library", ..] => Some(at + 2),
        ["rust", "deps", _, _, ..] => Some(at + 2),
        _ => None,
    })?;
    Some(&path[parts[..first].iter().map(|part| part.len() + 1).sum()..])
}

/// `path` in full if it is the user's, or else from the library's name on.
pub(crate) fn shorten(path: &str) -> &str {
    within_library(path).unwrap_or(path)
}

/// Prints a site as `src/main.rs:7:5` or `axum-0.8.9/src/serve.rs:32:9`.
#[derive(Clone, Copy)]
pub(crate) struct At(pub(crate) Site);

impl At {
    #[cfg(feature = "testing")]
    pub(crate) fn is_in_library(self) -> bool {
        within_library(self.0.file()).is_some()
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", shorten(self.0.file()), self.0.line(), self.0.column())
    }
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn only_a_librarys_path_is_shortened() {
        for (prefix, short) in [
            ("/home/me/.cargo/registry/src/index-1949cf8c/", "axum-0.8.9/src/serve.rs"),
            (r"C:\cargo\registry\src\index-1949cf8c\", r"axum-0.8.9\src\serve.rs"),
            ("/cargo/git/checkouts/", "axum-5c1e/8d0f/axum/src/serve.rs"),
            ("target/phaseloop/packages/test-1.55.1/", "phaseloop-real-tokio/src/sync/mutex.rs"),
            ("vendor/", "axum/src/serve.rs"),
            ("/rustc/59807616/", "library/core/src/pin.rs"),
            ("", "src/vendor/mod.rs"),
            ("", "crates/registry/src/store/disk.rs"),
            ("", "crates/registry/src/store/disk/page/mod.rs"),
        ] {
            assert_eq!(shorten(&format!("{prefix}{short}")), short);
        }
    }
}
