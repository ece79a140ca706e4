use std::cell::Cell;
use std::fs::File;
use std::io;
use std::pin::pin;
use std::process::{Child, Command, Output, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use phaseloop::{Builder, EventLoop, Phase, current_phase, spawn, unref, yield_now};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

/// Far longer than anything here takes.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
/// The exit code of a scenario that ran to its end. A filter that matched no test would give zero.
pub(crate) const FINISHED: i32 = 42;

/// In the test's own process, a command that runs this test again. In that second process, it runs
/// `scenario` and exits without the C library's exit hooks, which could hide a lost write.
pub(crate) fn child_running(scenario: impl FnOnce()) -> Command {
    if std::env::var_os("PHASELOOP_TEST_CHILD").is_some() {
        // SAFETY: these take no pointers. A shell starts background jobs with SIGINT ignored.
        unsafe {
            libc::alarm(PATIENCE.as_secs() as u32);
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
        scenario();
        // SAFETY: it takes no pointers.
        unsafe { libc::_exit(FINISHED) }
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env("PHASELOOP_TEST_CHILD", "1");
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

/// Checks that a child ran its scenario to the end, and returns what it printed on stderr.
#[track_caller]
pub(crate) fn finish(child: Child) -> String {
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    let stderr = String::from_utf8_lossy(&stderr).into_owned();
    assert_eq!(status.code(), Some(FINISHED), "{status}\n{stderr}");
    stderr
}

/// Runs `scenario` in a process of its own, and returns what it printed on stderr.
#[track_caller]
pub(crate) fn isolated(scenario: impl FnOnce()) -> String {
    finish(child_running(scenario).spawn().unwrap())
}

/// Runs `main` on a new loop, and fails rather than hang.
pub(crate) fn run<T>(main: impl Future<Output = io::Result<T>>) -> T {
    let limited = async { phaseloop::time::timeout(PATIENCE, main).await };
    phaseloop::run(limited).expect("it hung").unwrap()
}

pub(crate) fn paused() -> EventLoop {
    Builder::new().start_paused(true).build().unwrap()
}

/// A loop whose only pool thread is busy until the sender is dropped, so that jobs stay queued.
pub(crate) fn with_blocked_pool() -> (EventLoop, std::sync::mpsc::Sender<()>) {
    let event_loop = Builder::new().pool_threads(1).build().unwrap();
    let (release, released) = std::sync::mpsc::channel();
    let (start, started) = std::sync::mpsc::channel();
    let block = move || (start.send(()), released.recv());
    event_loop.block_on(unref(async { drop(phaseloop::spawn_blocking(block)) }));
    started.recv().unwrap();
    (event_loop, release)
}

/// Awaits `future` from the check phase, and checks that it resumes in the poll phase.
pub(crate) async fn in_poll<T>(future: impl Future<Output = T>) -> T {
    yield_now().await;
    let output = future.await;
    assert_eq!(current_phase(), Some(Phase::Poll));
    output
}

/// Polls `future` once, checks that it has to wait, and drops it.
pub(crate) async fn abandon(future: impl Future) {
    assert!(futures::poll!(pin!(future)).is_pending());
}

/// Checks that a wait which never ends holds the loop, and does not under `unref`.
pub(crate) fn check_holds<F: Future + 'static>(mut wait: impl FnMut() -> F) {
    for is_unref in [false, true] {
        let (event_loop, ended) = (Builder::new().build().unwrap(), Rc::new(Cell::new(false)));
        event_loop.enter(|| {
            let ended = ended.clone();
            let wait = wait().map(move |_| ended.set(true));
            if is_unref { spawn(unref(wait)) } else { spawn(wait) }
        });
        for _ in 0..3 {
            event_loop.turn(phaseloop::Wait::No);
        }
        assert_eq!((event_loop.is_alive(), ended.get()), (!is_unref, false));
    }
}

/// Checks that what `main` returns does not hold the loop.
pub(crate) fn check_lets_go<T>(main: impl Future<Output = T>) -> T {
    let event_loop = Builder::new().build().unwrap();
    let kept = event_loop.block_on(main);
    event_loop.turn(phaseloop::Wait::No);
    assert!(!event_loop.is_alive());
    kept
}

/// Checks that a paused clock does not wait for `wait`, which never ends.
pub(crate) fn check_is_no_real_work(wait: impl Future) {
    let began = Instant::now();
    let timed = async { phaseloop::time::timeout(PATIENCE / 2, wait).await };
    assert!(paused().block_on(timed).is_err());
    assert!(began.elapsed() < PATIENCE / 2);
}

#[track_caller]
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE / 2, "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Bytes in which any loss or swap shows.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

/// The master side of a new pty, and the terminal.
pub(crate) fn open_pty() -> (File, File) {
    // std opens with close-on-exec, which `openpt` cannot everywhere.
    let master =
        File::options().read(true).write(true).open("/dev/ptmx").unwrap_or_else(|_| {
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap().into()
        });
    pty::grantpt(&master).unwrap();
    pty::unlockpt(&master).unwrap();
    let name = pty::ptsname(&master, Vec::new()).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    (master, rustix::fs::open(name, flags, Mode::empty()).unwrap().into())
}

pub(crate) fn is_blocking(descriptor: impl std::os::fd::AsFd) -> bool {
    !rustix::fs::fcntl_getfl(descriptor).unwrap().contains(OFlags::NONBLOCK)
}

/// Sends a signal to this thread, so that the handler has run on return.
pub(crate) fn raise(signal: i32) {
    // SAFETY: it takes no pointers.
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

/// Makes descriptor 1 or 2 of this process lead to `place`.
pub(crate) fn redirect(place: impl std::os::fd::AsFd, stream: i32) {
    use std::os::fd::AsRawFd;
    std::io::Write::flush(&mut std::io::stdout()).unwrap();
    // SAFETY: both descriptors are open, and stay so.
    assert_eq!(unsafe { libc::dup2(place.as_fd().as_raw_fd(), stream) }, stream);
}
