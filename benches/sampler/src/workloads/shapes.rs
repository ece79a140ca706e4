//! Futures of many sizes, alignments and types.

use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::drive;
use super::tasks::spawn_join;
use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::support::future::self_wake;
use crate::support::latch;
use crate::support::measure::rounds;

pub fn run<R: Runtime>(job: Job) -> Report {
    match job.workload {
        "8B" => shaped::<R, 1, usize>(job),
        "128B" => shaped::<R, 16, usize>(job),
        "1KiB" => shaped::<R, 128, usize>(job),
        "8KiB" => shaped::<R, 1024, usize>(job),
        "64KiB" => shaped::<R, 8192, usize>(job),
        "align-64" => shaped::<R, 1, Align64>(job),
        "align-4096" => shaped::<R, 1, Align4096>(job),
        "many-types" => drive::<R>(job, Needs::Tasks, many_types::<R>(job)),
        _ => job.unsupported(),
    }
}

#[repr(align(64))]
struct Align64;

#[repr(align(4096))]
struct Align4096;

/// A future of `WORDS` words, aligned as `A` is, that returns its last word.
struct Shaped<const WORDS: usize, A>([usize; WORDS], [A; 0]);

impl<const WORDS: usize, A> Future for Shaped<WORDS, A> {
    type Output = usize;

    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<usize> {
        let words = black_box(&self.0);
        assert!(words.as_ptr().cast::<A>().is_aligned(), "misaligned future");
        Poll::Ready(words[WORDS - 1])
    }
}

fn shaped<R: Runtime, const WORDS: usize, A: 'static>(job: Job) -> Report {
    let spawn = |n| R::spawn(Shaped::<WORDS, A>([n; WORDS], []));
    drive::<R>(job, Needs::Tasks, spawn_join(job, spawn))
}

/// Tasks of 24 types and sizes, in a random order, each pending once.
async fn many_types<R: Runtime>(job: Job) -> Report {
    fn spawn_one<R: Runtime, const WORDS: usize>() {
        let words = [WORDS; WORDS];
        R::detach(async move {
            self_wake().await;
            assert_eq!(black_box(&words)[WORDS - 1], WORDS);
            latch::arrive();
        });
    }
    macro_rules! spawners {
        ($($words:literal)*) => { [$(spawn_one::<R, $words> as fn()),*] };
    }
    let spawners = spawners!(1 2 3 4 5 6 7 8 10 12 14 16 20 24 28 32 40 48 56 64 80 96 128 200);
    let mut random = fastrand::Rng::with_seed(1);
    rounds(job, job.size, async || {
        latch::expect(job.size);
        (0..job.size).for_each(|_| spawners[random.usize(..spawners.len())]());
        latch::all_arrived().await;
    })
    .await
}
