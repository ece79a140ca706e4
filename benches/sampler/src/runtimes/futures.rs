//! futures' `LocalPool`, which has neither timers nor I/O.

use futures_executor::{LocalPool, LocalSpawner};
use futures_util::task::LocalSpawnExt;

use crate::job::{Job, Report};
use crate::runtime::{Needs, Runtime};
use crate::{give_up, workloads};

struct Futures;

scoped_tls::scoped_thread_local!(static SPAWNER: LocalSpawner);

pub fn sample(job: Job) -> Report {
    workloads::run_tasks_only::<Futures>(job)
}

impl Runtime for Futures {
    fn block_on<F: Future>(_: &str, _: Needs, main: F) -> F::Output {
        let mut pool = LocalPool::new();
        SPAWNER.set(&pool.spawner(), || pool.run_until(main))
    }

    fn spawn<F: Future + 'static>(task: F) -> impl Future<Output = F::Output> + 'static {
        SPAWNER.with(|spawner| spawner.spawn_local_with_handle(task)).unwrap()
    }

    fn detach(task: impl Future<Output = ()> + 'static) {
        SPAWNER.with(|spawner| spawner.spawn_local(task)).unwrap();
    }

    async fn register_idle_sources() {
        give_up("has no sockets or timers")
    }
}
