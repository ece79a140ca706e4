//! tokio's cooperative budget, which keeps what is always ready from starving the loop.

use std::pin::pin;
use std::task::{Context, Poll};

/// For a tokio before 1.39, which has no `consume_budget`.
#[allow(dead_code, reason = "which is used depends on the version of tokio")]
mod older {
    use real_tokio::sync::Semaphore;

    pub(super) async fn consume_budget() {
        drop(Semaphore::new(1).acquire().await);
    }
}

/// Spends a unit, after yielding if none is left.
#[allow(deprecated, unused_imports, reason = "which is used depends on the version of tokio")]
pub(super) fn spend() -> impl Future<Output = ()> {
    use older::*;
    {
        // The inner import wins wherever it has the name.
        use real_tokio::task::*;
        consume_budget()
    }
}

pub(super) fn poll_spend(cx: &mut Context<'_>) -> Poll<()> {
    pin!(spend()).poll(cx)
}
