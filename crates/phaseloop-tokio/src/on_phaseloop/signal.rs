//! phaseloop's signals, under tokio's rule: once listened for, a signal never has its default
//! effect again.

/// Waits for Ctrl-C, from the first poll on.
pub async fn ctrl_c() -> std::io::Result<()> {
    unix::signal(unix::SignalKind::interrupt())?.recv().await;
    Ok(())
}

/// Any Unix signal.
pub mod unix {
    use std::collections::btree_map::{BTreeMap, Entry};
    use std::sync::{Mutex, PoisonError};

    pub use phaseloop::signal::unix::{Signal, SignalKind};

    use crate::on_phaseloop::io::require_io;

    /// A listener for each signal, which is never dropped.
    static KEPT: Mutex<BTreeMap<i32, Signal>> = Mutex::new(BTreeMap::new());

    /// Listens for a signal.
    ///
    /// # Panics
    /// As in tokio, outside a runtime that has I/O enabled.
    #[track_caller]
    pub fn signal(kind: SignalKind) -> std::io::Result<Signal> {
        require_io();
        let listener = phaseloop::signal::unix::signal(kind)?;
        let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
        if let Entry::Vacant(entry) = kept.entry(kind.as_raw_value()) {
            entry.insert(phaseloop::signal::unix::signal(kind)?);
        }
        Ok(listener)
    }
}
