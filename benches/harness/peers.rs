//! The runtimes: one column each.

use crate::row::{Against, Row, Target};

pub(crate) const PHASELOOP: &str = "phaseloop";
pub(crate) const LIBUV: &str = "libuv";

pub(crate) struct Runtime {
    pub(crate) name: &'static str,
    /// The sampler's names for the ways to set it up. The column shows the best of them.
    pub(crate) variants: &'static [&'static str],
    uses_io_uring: bool,
}

pub(crate) static RUNTIMES: [Runtime; 9] = [
    runtime(&[PHASELOOP], false),
    runtime(&["tokio", "tokio-localset"], false),
    runtime(&["smol", "smol-parked"], false),
    runtime(&["futures"], false),
    runtime(&["monoio"], false),
    runtime(&["monoio-uring"], true),
    runtime(&["compio"], true),
    runtime(&["glommio"], true),
    runtime(&[LIBUV], false),
];

const fn runtime(variants: &'static [&'static str], uses_io_uring: bool) -> Runtime {
    Runtime { name: variants[0], variants, uses_io_uring }
}

impl Runtime {
    pub(crate) fn counts(&self, against: Against) -> bool {
        match against {
            Against::Best => self.name != PHASELOOP,
            Against::BestOnEpoll => self.name != PHASELOOP && !self.uses_io_uring,
            Against::Peer(name) => self.name == name,
        }
    }

    pub(crate) fn could_run(&self, row: &Row) -> bool {
        match self.name {
            PHASELOOP | "tokio" => true,
            LIBUV => matches!(row.target, Target::Times(_, Against::Peer(LIBUV))),
            _ => !matches!(row.suite(), "entries" | "paused"),
        }
    }

    pub(crate) fn runs_by_default(&self, row: &Row) -> bool {
        self.could_run(row)
            && match self.name {
                PHASELOOP | "tokio" | LIBUV => true,
                "compio" | "glommio" => row.all_peers && cfg!(feature = "more-peers"),
                _ => row.all_peers,
            }
    }

    /// The sampler's cargo feature that has this runtime, set up for `row`.
    pub(crate) fn feature(&self, row: &Row) -> &'static str {
        match (self.name, row.suite()) {
            ("tokio", "paused") => "tokio-paused",
            ("monoio" | "monoio-uring", "threads") => "monoio-threads",
            ("monoio-uring", _) => "monoio",
            (name, _) => name,
        }
    }
}
