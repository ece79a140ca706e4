//! Programs on a runtime's own files and standard output. Every file is in the cache.
//!
//! Each adapter compiles this file as its own submodule, as it does `channels.rs`.

use std::os::fd::AsFd;
use std::path::Path;

use super::{AsyncReadExt, AsyncWriteExt, copy, count_lines, fs, stdout};
use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::support::measure::rounds;
use crate::workloads::drive;

const LINE: &[u8] = b"2031-04-05T06:07:08Z INFO a request was answered in 12 ms: 200\n";
const CHUNK: usize = 8 << 10;

pub fn run<R: Runtime>(job: Job) -> Report {
    drive::<R>(job, Needs::Io, async move {
        let folder = tempfile::tempdir().unwrap();
        let path = &folder.path().join("file");
        match job.workload {
            "read" => read(job, path).await,
            "chunks" => chunks(job, path).await,
            "lines" => lines(job, path).await,
            "metadata" => metadata(job, path).await,
            "writes" => writes(job, path).await,
            "append" => append(job, path).await,
            "copy" => copies(job, path, async |to| fs::copy(path, to).await.unwrap()).await,
            "copy-stream" => copies(job, path, async |to| copy_stream(path, to).await).await,
            "list" => list(job, folder.path(), false).await,
            "walk" => list(job, folder.path(), true).await,
            "stdout" => print_lines(job, path).await,
            _ => job.unsupported(),
        }
    })
}

fn fill(path: &Path, size: usize) {
    std::fs::write(path, vec![7; size]).unwrap();
}

fn size_of(path: &Path) -> usize {
    std::fs::metadata(path).unwrap().len() as usize
}

async fn read(job: Job, path: &Path) -> Report {
    fill(path, job.size);
    rounds(job, 1, async || assert_eq!(fs::read(path).await.unwrap().len(), job.size)).await
}

/// Times one read of a file of `size` bytes.
async fn chunks(job: Job, path: &Path) -> Report {
    fill(path, job.size);
    let mut buffer = vec![0; CHUNK];
    rounds(job, job.size.div_ceil(CHUNK), async || {
        let (mut file, mut total) = (fs::File::open(path).await.unwrap(), 0);
        while let count @ 1.. = file.read(&mut buffer).await.unwrap() {
            total += count;
        }
        assert_eq!(total, job.size);
    })
    .await
}

async fn lines(job: Job, path: &Path) -> Report {
    std::fs::write(path, LINE.repeat(job.size)).unwrap();
    rounds(job, job.size, async || {
        assert_eq!(count_lines(fs::File::open(path).await.unwrap()).await, job.size);
    })
    .await
}

async fn metadata(job: Job, path: &Path) -> Report {
    fill(path, 3);
    rounds(job, 1, async || assert_eq!(fs::metadata(path).await.unwrap().len(), 3)).await
}

/// Times one of `size` writes between flushes.
async fn writes(job: Job, path: &Path) -> Report {
    let (mut file, mut total) = (fs::File::create(path).await.unwrap(), 0);
    rounds(job, job.size, async || {
        for _ in 0..job.size {
            file.write_all(LINE).await.unwrap();
        }
        file.flush().await.unwrap();
        total += job.size * LINE.len();
        assert_eq!(size_of(path), total);
    })
    .await
}

/// Opens a log, adds a line and closes the log.
async fn append(job: Job, path: &Path) -> Report {
    let mut total = 0;
    let report = rounds(job, 1, async || {
        let mut log = fs::OpenOptions::new().create(true).append(true).open(path).await.unwrap();
        log.write_all(LINE).await.unwrap();
        log.flush().await.unwrap();
        total += LINE.len();
    })
    .await;
    assert_eq!(size_of(path), total);
    report
}

/// Each copy is a new file, since ext4 sends one that replaces another straight to the disk.
async fn copies(job: Job, path: &Path, copy_to: impl AsyncFn(&Path) -> u64) -> Report {
    fill(path, job.size);
    let target = path.with_extension("copy");
    rounds(job, 1, async || {
        assert_eq!((copy_to(&target).await as usize, size_of(&target)), (job.size, job.size));
        std::fs::remove_file(&target).unwrap();
    })
    .await
}

async fn copy_stream(from: &Path, to: &Path) -> u64 {
    let mut source = fs::File::open(from).await.unwrap();
    let mut target = fs::File::create(to).await.unwrap();
    let count = copy(&mut source, &mut target).await.unwrap();
    target.flush().await.unwrap();
    count
}

/// Times one of `size` entries.
async fn list(job: Job, folder: &Path, with_metadata: bool) -> Report {
    (0..job.size).for_each(|number| fill(&folder.join(number.to_string()), 0));
    rounds(job, job.size, async || {
        let (mut entries, mut count) = (fs::read_dir(folder).await.unwrap(), 0);
        while let Some(entry) = entries.next_entry().await.unwrap() {
            assert!(!with_metadata || entry.metadata().await.unwrap().is_file());
            count += 1;
        }
        assert_eq!(count, job.size);
    })
    .await
}

/// Writes a line and flushes. Meanwhile stdout is a file, since the harness reads the real one.
async fn print_lines(job: Job, path: &Path) -> Report {
    let real = std::io::stdout().as_fd().try_clone_to_owned().unwrap();
    rustix::stdio::dup2_stdout(std::fs::File::create(path).unwrap()).unwrap();
    let (mut output, mut total) = (stdout(), 0);
    let report = rounds(job, 1, async || {
        output.write_all(LINE).await.unwrap();
        output.flush().await.unwrap();
        total += LINE.len();
    })
    .await;
    rustix::stdio::dup2_stdout(real).unwrap();
    assert_eq!(size_of(path), total);
    report
}
