//! Files and child processes.

use super::drive;
use crate::job::{Job, Report};
use crate::runtime::{Needs, System};
use crate::support::measure::rounds;

pub fn run<R: System>(job: Job) -> Report {
    match job.workload {
        "read-file" => drive::<R>(job, Needs::Io, read_file::<R>(job)),
        "child" => drive::<R>(job, Needs::Io, child::<R>(job)),
        _ => job.unsupported(),
    }
}

/// Opens, reads and closes a cached file of `size` bytes.
async fn read_file<R: System>(job: Job) -> Report {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, vec![7; job.size]).unwrap();
    rounds(job, 1, async || {
        let bytes = R::read_file(file.path().to_owned()).await;
        assert_eq!((bytes.len(), bytes.last()), (job.size, Some(&7)));
    })
    .await
}

async fn child<R: System>(job: Job) -> Report {
    rounds(job, 1, async || assert!(R::run_child("/bin/true").await)).await
}
