//! What programs rely on tokio for, and a plain phaseloop loop does not give.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};

use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{self, JoinSet, LocalSet};
use tokio::time::{self, Duration, Instant};

use crate::OnDrop;

/// Far more steps than fit in a millisecond. Work that takes them all has starved the timer.
const STARVED: u32 = 5_000_000;

/// A flag that a timer sets, a millisecond from now.
fn alarm() -> Arc<AtomicBool> {
    let (flag, timer) = (Arc::new(AtomicBool::new(false)), time::sleep(Duration::from_millis(1)));
    let rung = flag.clone();
    tokio::spawn(async move {
        timer.await;
        rung.store(true, SeqCst);
    });
    flag
}

#[test]
fn the_return_of_main_ends_the_program() {
    #[tokio::main]
    async fn program(dropped: Arc<AtomicBool>) -> u8 {
        let guard = OnDrop(move || dropped.store(true, SeqCst));
        tokio::spawn(async move {
            let _guard = guard;
            time::sleep(Duration::from_secs(3600)).await;
        });
        task::yield_now().await;
        7
    }

    let dropped = Arc::new(AtomicBool::new(false));
    assert_eq!(program(dropped.clone()), 7);
    assert!(dropped.load(SeqCst));
}

#[test]
fn no_task_is_polled_once_main_has_returned() {
    #[tokio::main(flavor = "current_thread")]
    async fn program(polls: Arc<AtomicU32>) {
        let (_sender, receiver) = oneshot::channel::<()>();
        let woken = polls.clone();
        tokio::spawn(async move { (receiver.await, woken.fetch_add(1, SeqCst)) });
        task::yield_now().await;
        tokio::spawn(async move { polls.fetch_add(1, SeqCst) });
    }

    let polls = Arc::new(AtomicU32::new(0));
    program(polls.clone());
    assert_eq!(polls.load(SeqCst), 0);
}

#[tokio::test]
async fn a_chain_of_spawns_does_not_starve_a_timer() {
    type Spawn = fn(std::pin::Pin<Box<dyn Future<Output = ()> + Send>>) -> task::JoinHandle<()>;

    fn link(spawn: Spawn, length: u32, rung: Arc<AtomicBool>, end: oneshot::Sender<u32>) {
        spawn(Box::pin(async move {
            if rung.load(SeqCst) || length == STARVED {
                end.send(length).unwrap();
            } else {
                link(spawn, length + 1, rung, end);
            }
        }));
    }

    for spawn in [tokio::spawn as Spawn, task::spawn_local] {
        let (end, length) = oneshot::channel();
        let chain = async {
            link(spawn, 0, alarm(), end);
            length.await.unwrap()
        };
        assert!(LocalSet::new().run_until(chain).await < STARVED);
    }
}

#[tokio::test]
async fn a_channel_that_is_always_ready_does_not_starve_a_timer() {
    let (rung, (sender, mut receiver)) = (alarm(), mpsc::unbounded_channel());
    let mut steps = 0;
    while !rung.load(SeqCst) && steps < STARVED {
        sender.send(steps + 1).unwrap();
        steps = receiver.recv().await.unwrap();
    }
    assert!(steps < STARVED);
}

#[tokio::test]
async fn an_overdue_timer_does_not_starve_another() {
    let (rung, past) = (alarm(), Instant::now() - Duration::from_millis(5));
    let mut steps = 0;
    while !rung.load(SeqCst) && steps < STARVED {
        time::sleep_until(past).await;
        steps += 1;
    }
    assert!(steps < STARVED);
}

#[tokio::test(start_paused = true)]
async fn the_first_tick_of_an_interval_is_ready_at_once() {
    let mut ticks = time::interval(Duration::from_secs(1));
    for expected in [true, false] {
        let ticked = tokio::select! { biased; _ = ticks.tick() => true, () = async {} => false };
        assert_eq!(ticked, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_reset_into_the_past_wakes_at_once() {
    struct Flag(AtomicBool);

    impl std::task::Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, SeqCst);
        }
    }

    let (start, woken) = (Instant::now(), Arc::new(Flag(AtomicBool::new(false))));
    let mut sleep = Box::pin(time::sleep(Duration::from_secs(60)));
    let waker = woken.clone().into();
    assert!(sleep.as_mut().poll(&mut std::task::Context::from_waker(&waker)).is_pending());
    time::sleep(Duration::from_secs(1)).await;
    sleep.as_mut().reset(start);
    assert!(woken.0.load(SeqCst) && sleep.is_elapsed());
}

#[tokio::test]
async fn tasks_start_in_the_order_of_spawns_and_wakes() {
    let (log, mut entries) = mpsc::unbounded_channel();
    let (wake, woken) = oneshot::channel();
    let (first, second, third) = (log.clone(), log.clone(), log);
    tokio::spawn(async move { (woken.await, second.send(2)) });
    task::yield_now().await;
    tokio::spawn(async move { first.send(1) });
    wake.send(()).unwrap();
    tokio::spawn(async move { third.send(3) });
    for expected in 1..=3 {
        assert_eq!(entries.recv().await, Some(expected));
    }
}

#[tokio::test]
async fn a_blocking_job_can_spawn_and_block_on() {
    let job = task::spawn_blocking(|| {
        let task = tokio::spawn(async { (task::id(), 1) });
        let (id, inner) = (task.id(), task::spawn_blocking(|| 2));
        Handle::current().block_on(async {
            time::sleep(Duration::from_millis(1)).await;
            assert_eq!(task.await.unwrap(), (id, 1));
            inner.await.unwrap()
        })
    });
    assert_eq!(job.await.unwrap(), 2);
}

#[tokio::test]
async fn a_thread_can_spawn_under_enter() {
    let runtime = Handle::current();
    let thread = std::thread::spawn(move || {
        assert!(Handle::try_current().unwrap_err().is_missing_context());
        let _entered = runtime.enter();
        tokio::spawn(async { std::thread::current().id() })
    });
    assert_eq!(thread.join().unwrap().await.unwrap(), std::thread::current().id());
}

#[tokio::test(flavor = "multi_thread")]
async fn block_in_place_can_wait_for_new_tasks() {
    let answer = tokio::spawn(async {
        task::block_in_place(|| {
            Handle::current().block_on(async {
                let task = tokio::spawn(time::sleep(Duration::from_millis(1)));
                task.await.unwrap();
                task::spawn_blocking(|| 42).await.unwrap()
            })
        })
    });
    assert_eq!(answer.await.unwrap(), 42);
}

#[tokio::test]
async fn a_destructor_can_spawn() {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    let guard = OnDrop(move || {
        let sender = sender.clone();
        tokio::spawn(async move { sender.send("cleaned up") });
    });
    let task = tokio::spawn(async move {
        let _guard = guard;
        pending::<()>().await
    });
    task.abort();
    assert_eq!(receiver.recv().await, Some("cleaned up"));
}

#[tokio::test(start_paused = true)]
async fn a_join_set_yields_in_the_order_of_finishing_and_aborts_on_drop() {
    let after = |seconds| async move {
        time::sleep(Duration::from_secs(seconds)).await;
        seconds
    };
    let mut set = JoinSet::from_iter([3, 1, 2].map(after));
    let endless = set.spawn(pending());
    time::sleep(Duration::from_secs(4)).await;
    for expected in 1..=3 {
        assert_eq!(set.join_next().await.unwrap().unwrap(), expected);
    }
    assert!(set.try_join_next().is_none());
    drop(set);
    task::yield_now().await;
    assert!(endless.is_finished());
}

#[tokio::test]
async fn task_locals_follow_their_future() {
    tokio::task_local!(static USER: &'static str);

    let read = || async {
        task::yield_now().await;
        USER.get()
    };
    let (a, b) = (tokio::spawn(USER.scope("a", read())), tokio::spawn(USER.scope("b", read())));
    assert_eq!(tokio::try_join!(a, b).unwrap(), ("a", "b"));
}

#[tokio::test]
async fn select_favours_no_branch() {
    let mut wins = [0; 3];
    for _ in 0..300 {
        wins[tokio::select! { () = async {} => 0, () = async {} => 1, () = async {} => 2 }] += 1;
    }
    assert!(wins.iter().all(|&count| count > 30), "{wins:?}");
}

#[cfg(unix)]
#[tokio::test]
async fn a_signal_stays_caught_after_its_listener_is_dropped() {
    use tokio::signal::unix::{SignalKind, signal};

    drop(signal(SignalKind::user_defined1()).unwrap());
    let mut last = signal(SignalKind::user_defined2()).unwrap();
    // The first would end this process if it had its default effect.
    let script = format!("kill -USR1 {0} && kill -USR2 {0}", std::process::id());
    let status = tokio::process::Command::new("sh").args(["-c", &script]).status().await;
    assert!(status.unwrap().success());
    assert_eq!(last.recv().await, Some(()));
}

#[cfg(unix)]
#[tokio::test]
async fn an_async_fd_is_ready_until_a_read_would_block() -> std::io::Result<()> {
    use std::io::{Read, Write};

    let (reader, mut writer) = std::os::unix::net::UnixStream::pair()?;
    reader.set_nonblocking(true)?;
    #[allow(deprecated, reason = "the newer form is unsafe")]
    let reader = tokio::io::unix::AsyncFd::new(reader)?;
    tokio::spawn(async move { (writer.write_all(b"x"), pending::<()>().await) });
    for expected in [Some(1), None] {
        let read = reader.readable().await?.try_io(|fd| fd.get_ref().read(&mut [0; 8]));
        assert_eq!(read.ok().transpose()?, expected);
    }
    assert!(time::timeout(Duration::from_millis(1), reader.readable()).await.is_err());
    Ok(())
}

#[cfg(unix)]
#[tokio::test]
async fn output_collects_even_a_stream_that_was_set() {
    let mut command = tokio::process::Command::new("echo");
    let output = command.arg("hi").stdout(std::process::Stdio::null()).output().await;
    assert_eq!(output.unwrap().stdout, b"hi\n");
}

/// Makes a future anew at each poll, as some `Stream`s do.
#[cfg(unix)]
macro_rules! polled_afresh {
    ($future:expr) => {
        std::future::poll_fn(|cx| std::pin::pin!($future).poll(cx))
    };
}

#[cfg(unix)]
#[tokio::test]
async fn a_child_and_a_signal_wake_a_task_whose_future_is_gone() {
    use tokio::signal::unix::{SignalKind, signal};

    let mut listener = signal(SignalKind::window_change()).unwrap();
    let script = "sleep 0.05; kill -WINCH $PPID; sleep 0.05";
    let mut child = tokio::process::Command::new("sh").args(["-c", script]).spawn().unwrap();
    let both = tokio::spawn(async move {
        polled_afresh!(listener.recv()).await;
        polled_afresh!(child.wait()).await
    });
    assert!(tokio::time::timeout(crate::PATIENCE, both).await.unwrap().unwrap().unwrap().success());
}

/// Libraries such as tower make their timeouts of a `sleep`.
#[cfg(unix)]
#[tokio::test]
async fn a_reply_from_a_slow_task_beats_a_sleep() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    for wakes_the_client in [false, true] {
        let (mut client, mut server) = tokio::net::UnixStream::pair().unwrap();
        let (nudge, mut nudges) = mpsc::unbounded_channel();
        let reply = tokio::spawn(async move {
            let mut limit = std::pin::pin!(time::sleep(Duration::from_millis(200)));
            client.write_u8(1).await.unwrap();
            loop {
                tokio::select! {
                    biased;
                    reply = client.read_u8() => break reply.ok(),
                    () = &mut limit => break None,
                    Some(()) = nudges.recv() => {}
                }
            }
        });
        server.read_u8().await.unwrap();
        std::thread::sleep(Duration::from_millis(210));
        server.write_u8(2).await.unwrap();
        wakes_the_client.then(|| nudge.send(()));
        assert_eq!(reply.await.unwrap(), Some(2));
    }
}
