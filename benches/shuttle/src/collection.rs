//! The tests' own bug collection, built once for each runtime.

#[path = "../../../tests/testing/bugs/program.rs"]
mod program;

pub(crate) use program::Program;

#[path = "../../../tests/testing/bugs"]
pub(crate) mod on_phaseloop {
    use phaseloop::spawn;

    use super::program::{Program, programs};

    pub(crate) mod tasks;
    pub(crate) mod timing;
}

/// Shuttle has no clock, pool or sockets, so it runs only the races between tasks.
#[path = "../../../tests/testing/bugs"]
#[allow(clippy::duplicate_mod)]
pub(crate) mod on_shuttle {
    use shuttle::future::spawn;

    use super::program::{Program, programs};

    pub(crate) mod tasks;
}
