//! Instruments: counted futures, destructors that act, and panics that can be examined.

use std::cell::{Cell, RefCell};
use std::env;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::{Pin, pin};
use std::process::Command;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use phaseloop::io::Async;
use phaseloop::{current_phase, spawn_eager};

#[path = "local_stream.rs"]
pub(crate) mod local_stream;

use self::local_stream::LocalStream;
use crate::log::log;

pub(crate) const HOUR: Duration = Duration::from_secs(3600);

pub(crate) fn log_phase() {
    log(current_phase().map_or("None".into(), |phase| format!("{phase:?}")));
}

/// Starts waiting now, and logs the label when the wait is over.
pub(crate) fn log_after(label: impl ToString + 'static, wait: impl Future + 'static) {
    spawn_eager(async {
        wait.await;
        log(label);
    });
}

/// Counts the polls and drops of the futures that it wraps, and keeps their last waker.
#[derive(Clone, Default)]
pub(crate) struct Probe(Rc<Counts>);

#[derive(Default)]
struct Counts {
    polls: Cell<usize>,
    drops: Cell<usize>,
    waker: RefCell<Option<Waker>>,
}

impl Probe {
    pub(crate) fn wrap<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let (counts, dropped) = (self.0.clone(), self.guard());
        let mut future = Box::pin(future);
        // Not an async block, which would drop the guard on completion, before it is itself dropped.
        poll_fn(move |cx| {
            let _ = &dropped;
            counts.polls.set(counts.polls.get() + 1);
            counts.waker.replace(Some(cx.waker().clone()));
            future.as_mut().poll(cx)
        })
    }

    /// A future that never finishes.
    pub(crate) fn pending(&self) -> impl Future<Output = ()> + use<> {
        self.wrap(std::future::pending())
    }

    /// A value that counts as a drop.
    pub(crate) fn guard(&self) -> impl Sized + use<> {
        let counts = self.0.clone();
        on_drop(move || counts.drops.set(counts.drops.get() + 1))
    }

    pub(crate) fn polls_and_drops(&self) -> (usize, usize) {
        (self.0.polls.get(), self.0.drops.get())
    }

    pub(crate) fn waker(&self) -> Waker {
        self.0.waker.borrow().clone().expect("the future has been polled")
    }
}

pub(crate) struct OnDrop<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

pub(crate) fn on_drop<F: FnOnce()>(action: F) -> OnDrop<F> {
    OnDrop(Some(action))
}

/// Owns `value` for ever, whether or not it is polled.
pub(crate) async fn holding<T>(_value: T) {
    std::future::pending().await
}

/// Wakes itself and returns `Pending` once, as libraries do to be fair.
pub(crate) async fn self_wake() {
    let mut woken = false;
    poll_fn(|cx| {
        if std::mem::replace(&mut woken, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

/// Polls `future` again at every microtask, for a while, before it waits in earnest.
pub(crate) async fn pester<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    for _ in 0..10 {
        if let Poll::Ready(output) = futures::poll!(&mut future) {
            return output;
        }
        self_wake().await;
    }
    future.await
}

/// A waker that is not the loop's.
#[derive(Default)]
pub(crate) struct CountingWaker(AtomicUsize);

impl Wake for CountingWaker {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

impl CountingWaker {
    pub(crate) fn poll<F: Future + ?Sized>(
        self: &Arc<Self>,
        future: Pin<&mut F>,
    ) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&self.clone().into()))
    }

    pub(crate) fn wakes(&self) -> usize {
        self.0.load(Ordering::SeqCst)
    }
}

/// A watched socket and its peer.
pub(crate) fn socket_pair() -> (Async<LocalStream>, LocalStream) {
    let (ours, peer) = local_stream::pair();
    ours.set_nonblocking(true).unwrap();
    (Async::new(ours).unwrap(), peer)
}

/// Waits for a socket that is already readable.
pub(crate) async fn io() {
    let (socket, _peer) = local_stream::readable_pair();
    Async::new(socket).unwrap().readable().await.unwrap();
}

thread_local! {
    static PANIC_FILE: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn panic_message<T>(action: impl FnOnce() -> T) -> String {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let _ =
                PANIC_FILE.try_with(|file| file.replace(info.location().unwrap().file().into()));
            print(info);
        }));
    });
    let payload = panic::catch_unwind(AssertUnwindSafe(action)).err().expect("a panic");
    match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().unwrap().to_string(),
    }
}

/// Asserts that `action` panics in the caller's own file, with each of `words` in the message.
#[track_caller]
pub(crate) fn assert_misuse<T>(words: &[&str], action: impl FnOnce() -> T) {
    let message = panic_message(action);
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
    assert_eq!(PANIC_FILE.take(), Location::caller().file(), "{message}");
}

/// Runs the test named `test` again in a process of its own, where `body` runs. Returns that
/// process's stderr here, and `None` there.
pub(crate) fn in_own_process(test: &str, body: impl FnOnce()) -> Option<String> {
    const MARK: &str = "PHASELOOP_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        body();
        return None;
    }
    // A program for another processor cannot start itself. See `scripts/test-targets`.
    let mut words = env::var_os("PHASELOOP_TEST_EMULATOR")
        .into_iter()
        .chain([env::current_exe().unwrap().into()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    let output = command.args([test, "--exact", "--nocapture"]).env(MARK, "1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains(" 1 passed"), "{output:?}");
    Some(String::from_utf8_lossy(&output.stderr).into_owned())
}
