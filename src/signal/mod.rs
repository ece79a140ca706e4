//! Signals, as callbacks of the poll phase.
//!
//! A listener hears every signal from its creation on, whether or not it is awaited just then.
//! Each listener of each loop hears it, and repeats may merge into one.
//!
//! A wait for a signal holds the loop only in the main future, so a task that listens for Ctrl-C
//! does not keep a finished program alive.
//!
//! While a signal has a listener it does not have its default effect, and a handler that the
//! program installed earlier still runs. When the last listener is dropped, the signal does again
//! whatever it did before.

mod listeners;
pub mod unix;

use std::io;

/// Waits for Ctrl-C, which is `SIGINT`. It listens from this call until the future is done or
/// dropped. After that Ctrl-C ends the process again, unless there is another listener.
///
/// ```no_run
/// phaseloop::run(async {
///     phaseloop::signal::ctrl_c().await.unwrap();
///     println!("shutting down; press Ctrl-C again to stop at once");
/// });
/// ```
#[track_caller]
pub fn ctrl_c() -> impl Future<Output = io::Result<()>> {
    let listener = unix::signal(unix::SignalKind::interrupt());
    async {
        let mut listener = listener?;
        std::future::poll_fn(|cx| listener.poll_arrival(cx)).await
    }
}
