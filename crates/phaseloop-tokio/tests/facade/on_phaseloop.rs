//! What the feature adds.

use std::panic::catch_unwind;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use phaseloop::testing::Runner;
use phaseloop::{Phase, current_phase};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{self, Duration, Instant};

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn every_source_is_phaseloops_and_on_one_thread() -> std::io::Result<()> {
    let thread = tokio::spawn(async { std::thread::current().id() }).await?;
    assert_eq!(thread, std::thread::current().id());

    let folder = std::env::temp_dir();
    time::sleep(Duration::from_millis(1)).await;
    assert_eq!(current_phase(), Some(Phase::Timers));
    tokio::fs::metadata(folder).await?;
    assert_eq!(current_phase(), Some(Phase::Poll));
    tokio::task::yield_now().await;
    assert_eq!(current_phase(), Some(Phase::Check));

    let _: phaseloop::net::TcpListener = TcpListener::bind("127.0.0.1:0").await?;
    let _: phaseloop::process::Child = tokio::process::Command::new("true").spawn()?;
    let _: phaseloop::io::Stdout = tokio::io::stdout();
    Ok(())
}

#[tokio::test(start_paused = true, leaks = "deny")]
async fn virtual_time_is_exact_across_sockets() -> std::io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let mut client = TcpStream::connect(listener.local_addr()?).await?;
    let delay = Duration::new(3600, 1);
    let (start, mut reply) = (Instant::now(), String::new());
    let server = tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        time::sleep(delay).await;
        stream.write_all(b"late").await
    });
    time::timeout(2 * delay, client.read_to_string(&mut reply)).await??;
    assert_eq!((reply.as_str(), start.elapsed()), ("late", delay));
    server.await?
}

#[tokio::test(leaks = "deny")]
#[should_panic = "on_phaseloop.rs"]
async fn a_leak_is_reported_with_its_spawn_site() {
    tokio::spawn(time::sleep(Duration::from_secs(1)));
}

#[tokio::test]
#[should_panic = "unseen"]
async fn a_panic_in_a_detached_task_fails_the_test() {
    tokio::spawn(async { panic!("unseen") });
    tokio::task::yield_now().await;
}

#[tokio::test(explore = 200, order = "any")]
#[should_panic = "lost an update"]
async fn exploration_finds_a_race_between_tokio_tasks() {
    let counter = Arc::new(AtomicU32::new(0));
    let increment = |yields_first| {
        let counter = counter.clone();
        tokio::spawn(async move {
            if yields_first {
                time::sleep(Duration::from_millis(2)).await;
            }
            let seen = counter.load(SeqCst);
            time::sleep(Duration::from_millis(1)).await;
            counter.store(seen + 1, SeqCst);
        })
    };
    tokio::try_join!(increment(false), increment(true)).unwrap();
    assert_eq!(counter.load(SeqCst), 2, "lost an update");
}

#[tokio::test(explore = 20)]
async fn a_test_that_pauses_for_itself_can_be_explored() {
    time::pause();
    let start = Instant::now();
    time::advance(Duration::from_secs(60)).await;
    assert!(start.elapsed() >= Duration::from_secs(60));
    time::resume();
    assert!(phaseloop::time::is_paused());
}

async fn toss() -> bool {
    tokio::select! { () = async {} => true, () = async {} => false }
}

#[test]
fn select_repeats_from_run_to_run() {
    let tosses = || {
        Runner::new().run(|| async {
            let mut bits = 0_u64;
            for _ in 0..64 {
                bits = bits << 1 | u64::from(toss().await);
            }
            bits
        })
    };
    assert_eq!(tosses(), tosses());
}

#[test]
fn exploration_tries_each_branch_of_a_select() {
    for side in [true, false] {
        let explore =
            || Runner::new().explore(100).run(|| async { assert_eq!(toss().await, side) });
        assert!(catch_unwind(explore).is_err());
    }
}

#[phaseloop::test]
async fn tokio_code_runs_on_a_plain_loop() {
    let handle = tokio::runtime::Handle::current();
    let task = tokio::spawn(async { tokio::runtime::Handle::current().id() });
    assert_eq!(task.await.unwrap(), handle.id());
}

#[cfg(not(feature = "whole-graph"))]
#[tokio::test]
async fn code_that_is_wired_to_real_tokio_finds_a_runtime() {
    real_tokio::time::sleep(Duration::from_millis(1)).await;
    assert_eq!(real_tokio::spawn(async { 7 }).await.unwrap(), 7);
}

#[test]
fn tokios_tasks_keep_a_program_alive_only_while_one_of_its_own_is_unfinished() {
    static TICKS: AtomicU32 = AtomicU32::new(0);

    #[phaseloop::main(start_paused = true)]
    async fn program() {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        tokio::spawn(std::future::pending::<()>());
        tokio::spawn(async move {
            time::sleep(Duration::from_millis(3500)).await;
            sender.send(())
        });
        tokio::spawn(async move {
            while TICKS.load(SeqCst) < 100 {
                time::sleep(Duration::from_secs(1)).await;
                TICKS.fetch_add(1, SeqCst);
            }
        });
        phaseloop::spawn(async { receiver.await.unwrap() });
    }
    program();
    assert_eq!(TICKS.load(SeqCst), 3);
}

#[tokio::test]
async fn a_task_stays_in_the_scope_of_its_spawner() {
    use phaseloop::facade_support::{Scope, context};

    let host = Scope::new("db");
    let look = async { (context::<&str>().map(|name| *name), tokio::runtime::Handle::current()) };
    let (name, runtime) = host.enter(|| tokio::spawn(look)).await.unwrap();
    assert_eq!((name, runtime.id()), (Some("db"), tokio::runtime::Handle::current().id()));

    let endless = host.enter(|| tokio::spawn(std::future::pending::<()>()));
    host.cancel();
    assert!(endless.await.unwrap_err().is_cancelled());
}

#[test]
fn a_native_task_finds_the_runtime_of_its_loop() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let look =
        || async { phaseloop::spawn(async { tokio::runtime::Handle::current().id() }).await };
    assert_eq!(runtime.block_on(look()).unwrap(), runtime.handle().id());
    assert_eq!(runtime.handle().block_on(look()).unwrap(), runtime.handle().id());
}
