//! Loom runs each model in every order that its threads allow. `scripts/plant-bugs` shows that
//! each fails when the line that it protects is weakened.

#[cfg(not(any(loom, phaseloop_loom)))]
compile_error!(
    "run `cargo test` inside loom-tests/, and put `--cfg loom` in RUSTFLAGS if you set it"
);

mod failures;
mod handle;
mod join;
mod memory;
mod pool;
mod support;
mod users;
mod waits;
mod wake;
mod wakeup;
