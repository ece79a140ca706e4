//! The operating system, and the raw pointers that safe wrappers around it need.

mod clock;
mod descriptor;
mod exit;
#[cfg(all(
    feature = "hermetic",
    target_os = "linux",
    target_pointer_width = "64",
    any(target_arch = "x86_64", target_arch = "aarch64"),
    not(any(loom, phaseloop_loom))
))]
mod interpose;
#[cfg(all(
    feature = "sim",
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    not(any(target_feature = "crt-static", loom, phaseloop_loom))
))]
mod interpose_sockets;
mod memory;
#[cfg(all(target_os = "linux", feature = "fs"))]
pub(crate) mod open;
#[cfg(any(feature = "fs", all(unix, feature = "stdio")))]
pub(crate) mod output;
pub(crate) mod overrides;
mod per_process;
#[cfg_attr(any(loom, phaseloop_loom), path = "model_poller.rs")]
mod poller;
mod probe;
pub(crate) mod sharing;
#[cfg(all(unix, feature = "signal"))]
pub(crate) mod signal;
pub(crate) mod simulated;
#[cfg(feature = "net")]
pub(crate) mod socket;
mod uninit_buf;

pub(crate) use clock::monotonic_nanos;
pub(crate) use descriptor::{
    AsSource, Borrowed, Descriptor, Interest, Owned, Report, Trigger, Watched,
};
pub(crate) use exit::at_exit;
pub(crate) use memory::{
    CACHED_ITEMS, LOOKAHEAD, discard_pages, prefault, prefetch, release_freed_memory,
};
#[cfg(all(unix, not(any(loom, phaseloop_loom))))]
pub(crate) use per_process::pthread_atfork;
pub(crate) use per_process::{PerProcess, Process};
pub(crate) use poller::{Events, Poller};
pub(crate) use probe::Conditions;
#[cfg(all(unix, any(feature = "net", feature = "stdio")))]
pub(crate) use probe::is_unreported;
#[cfg(any(unix, feature = "net"))]
pub(crate) use probe::probe;
pub(crate) use simulated::SimulatedDescriptor;
pub(crate) use uninit_buf::UninitBuf;
