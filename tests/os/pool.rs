//! What the pool and the standard streams cost in CPU and threads.

use std::time::Duration;

use phaseloop::prelude::*;
use phaseloop::{spawn_blocking, time::sleep};
use rustix::time::{ClockId, clock_gettime};

use crate::support::*;

#[test]
fn the_loop_and_the_pool_use_no_cpu_after_a_burst() {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    isolated(|| {
        run(async {
            for number in 0..2000 {
                assert_eq!(spawn_blocking(move || number).await?, number);
            }
            let (before, pause) = (cpu_time(), Duration::from_millis(200));
            sleep(pause).await;
            spawn_blocking(move || std::thread::sleep(pause)).await?;
            assert!(cpu_time() - before < pause / 10);
            Ok(())
        });
    });
}

#[test]
fn a_job_does_not_wait_behind_the_one_that_a_spinning_thread_took() {
    run(async {
        for _ in 0..100 {
            for _ in 0..10 {
                spawn_blocking(|| ()).await?;
            }
            let (sender, receiver) = std::sync::mpsc::channel();
            let first = spawn_blocking(move || receiver.recv_timeout(PATIENCE / 2));
            spawn_blocking(move || sender.send(()));
            assert!(first.await?.is_ok());
        }
        Ok(())
    });
}

#[test]
fn a_write_does_not_depend_on_the_flush_that_usually_follows() {
    isolated(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        redirect(&file, 1);
        run(async {
            let mut output = phaseloop::io::stdout();
            for _ in 0..50 {
                output.write_all(b"x").await?;
                output.flush().await?;
            }
            output.write_all(b"x").await?;
            eventually(|| std::fs::read(&file).unwrap().len() == 51);
            Ok(())
        });
    });
}
