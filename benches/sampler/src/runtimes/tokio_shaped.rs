//! The part of an adapter that tokio and phaseloop share, since they share names and signatures.

/// Implements the traits with whichever `time`, `fs`, `Command`, `JoinHandle`, `spawn_blocking`,
/// sockets and I/O extension traits are in scope.
macro_rules! tokio_shaped {
    ($runtime:ty) => {
        impl Timers for $runtime {
            type Instant = time::Instant;

            fn now() -> time::Instant {
                time::Instant::now()
            }

            fn sleep(duration: Duration) -> impl Future + 'static {
                time::sleep(duration)
            }

            fn sleep_until(deadline: time::Instant) -> impl Future + 'static {
                time::sleep_until(deadline)
            }

            fn timeout<F: Future>(
                limit: Duration,
                work: F,
            ) -> impl Future<Output = Option<F::Output>> {
                map(time::timeout(limit, work), Result::ok)
            }
        }

        impl Reset<time::Instant> for time::Sleep {
            fn reset(self: std::pin::Pin<&mut Self>, deadline: time::Instant) {
                time::Sleep::reset(self, deadline);
            }
        }

        impl Abort for JoinHandle<()> {
            fn abort(&self) {
                JoinHandle::abort(self);
            }

            async fn was_cancelled(self) -> bool {
                self.await.is_err_and(|error| error.is_cancelled())
            }
        }

        impl Pool for $runtime {
            fn spawn_blocking(
                job: impl FnOnce() -> usize + Send + 'static,
            ) -> impl Future<Output = usize> {
                map(spawn_blocking(job), Result::unwrap)
            }
        }

        impl System for $runtime {
            async fn read_file(path: std::path::PathBuf) -> Vec<u8> {
                fs::read(path).await.unwrap()
            }

            async fn run_child(program: &str) -> bool {
                Command::new(program).status().await.unwrap().success()
            }
        }

        borrowing_net!($runtime, accepted: |(stream, _)| stream, bind: .await);
    };
}
