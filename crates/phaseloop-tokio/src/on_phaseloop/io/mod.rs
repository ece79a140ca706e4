//! tokio's I/O traits and utilities, with phaseloop's standard streams and readiness.

#[cfg(unix)]
pub mod unix;

pub use phaseloop::io::{Interest, Ready};
#[cfg(unix)]
pub use phaseloop::io::{Stderr, Stdin, Stdout, stderr, stdin, stdout};
pub use real_tokio::io::*;

#[cfg(unix)]
#[track_caller]
pub(super) fn require_io() {
    assert!(
        super::runtime::Handle::current().settings().io,
        "IO is disabled on this runtime: call `enable_io` or `enable_all` on its builder"
    );
}
