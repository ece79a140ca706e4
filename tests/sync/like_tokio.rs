//! The same seeded programs give the same results, wakes and counts as on `tokio::sync`.

#![allow(clippy::duplicate_mod, reason = "the programs are compiled once for each crate")]

#[path = "."]
mod ours {
    use std::rc::Rc as Ptr;

    use phaseloop::sync;

    pub(super) mod programs;
}

#[path = "."]
mod tokios {
    use std::sync::Arc as Ptr;

    use tokio::sync;

    pub(super) mod programs;
}

fn compare(ours: fn(u64) -> Vec<String>, tokios: fn(u64) -> Vec<String>) {
    for seed in 0..400 {
        let (ours, tokios) = (ours(seed), tokios(seed));
        if let Some(at) =
            (0..ours.len().max(tokios.len())).find(|&at| ours.get(at) != tokios.get(at))
        {
            let before = ours[at.saturating_sub(12)..at].join("\n");
            panic!(
                "seed {seed}:\n{before}\nours:    {:?}\ntokio's: {:?}",
                ours.get(at),
                tokios.get(at)
            );
        }
    }
}

macro_rules! compared {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            compare(ours::programs::$name, tokios::programs::$name);
        }
    )*};
}

compared!(
    semaphore, mutex, rwlock, notify, once_cell, oneshot, bounded, unbounded, watch, broadcast
);
