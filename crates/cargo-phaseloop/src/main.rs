//! `cargo phaseloop`: runs cargo on an unmodified project, with every crate's `tokio` replaced by
//! phaseloop's facade.
//!
//! The replacement is a `[patch]`, and a patch changes the lock file. So cargo is pointed at a
//! *shadow* of the workspace: links to the project's files, beside edited copies of a few
//! manifests and of the lock file. Everything lies in `phaseloop` under the target folder:
//!
//! | Folder | Holds |
//! | --- | --- |
//! | `test`, `build` | cargo's output, for test builds and for all others |
//! | `packages` | phaseloop, the facade, the real tokio under another name, and the new `tokio` |
//! | `test-*`, `build-*` | the shadow of one workspace |

use std::process::ExitCode;

#[cfg(unix)]
mod child;
#[cfg(unix)]
mod cli;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod launch;
#[cfg(unix)]
mod lockfile;
#[cfg(unix)]
mod manifest;
#[cfg(unix)]
mod packages;
#[cfg(unix)]
mod prepare;
#[cfg(unix)]
mod project;
#[cfg(unix)]
mod shadow;
#[cfg(unix)]
mod summary;
#[cfg(unix)]
mod test_output;
#[cfg(unix)]
mod unshadow;

#[cfg(unix)]
fn main() -> ExitCode {
    let result = if unshadow::is_called() { unshadow::run() } else { launch::run(&cli::parse()) };
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        // As cargo does.
        ExitCode::from(101)
    })
}

#[cfg(not(unix))]
fn main() -> ExitCode {
    eprintln!("error: `cargo phaseloop` needs Unix. Here, depend on `phaseloop-tokio` instead.");
    ExitCode::FAILURE
}
