//! One adapter for each runtime. Its `sample` lists the suites that the runtime can run.

#[cfg(any(feature = "phaseloop", feature = "tokio", feature = "smol", feature = "glommio"))]
#[macro_use]
mod borrowing_net;
#[cfg(any(feature = "phaseloop", feature = "tokio"))]
#[macro_use]
mod tokio_shaped;

#[cfg(feature = "compio")]
mod compio;
#[cfg(feature = "futures")]
mod futures;
#[cfg(feature = "glommio")]
mod glommio;
#[cfg(feature = "monoio")]
mod monoio;
#[cfg(feature = "phaseloop")]
mod phaseloop;
#[cfg(feature = "smol")]
mod smol;
#[cfg(feature = "tokio")]
mod tokio;

use crate::give_up;
use crate::job::{Job, Report};

pub fn sample(job: Job) -> Report {
    match job.runtime {
        #[cfg(feature = "phaseloop")]
        "phaseloop" => phaseloop::sample(job),
        #[cfg(feature = "tokio")]
        "tokio" | "tokio-localset" => tokio::sample(job),
        #[cfg(feature = "smol")]
        "smol" | "smol-parked" => smol::sample(job),
        #[cfg(feature = "futures")]
        "futures" => futures::sample(job),
        #[cfg(feature = "monoio")]
        "monoio" | "monoio-uring" => monoio::sample(job),
        #[cfg(feature = "compio")]
        "compio" => compio::sample(job),
        #[cfg(feature = "glommio")]
        "glommio" => glommio::sample(job),
        name => give_up(format!("this sampler was built without `{name}`")),
    }
}
