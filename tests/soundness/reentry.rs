//! Code that a loop calls may drop that loop, and work that is sent to a closing loop is cancelled.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use phaseloop::{Builder, EventLoop, Handle, block_on, set_timeout, spawn, spawn_blocking};

const HOUR: Duration = Duration::from_secs(3600);
/// Far longer than anything here takes.
const PATIENCE: Duration = Duration::from_secs(60);

thread_local!(static LOOP: RefCell<Option<EventLoop>> = const { RefCell::new(None) });

/// Runs `body` under a subscriber that calls `action` at each span and event.
#[cfg(feature = "tracing")]
pub(crate) fn with_subscriber(action: fn(), body: impl FnOnce()) {
    use tracing::span::{Attributes, Id, Record};

    struct Calls(fn());

    impl tracing::Subscriber for Calls {
        fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
            true
        }
        fn new_span(&self, _: &Attributes<'_>) -> Id {
            self.0();
            Id::from_u64(1)
        }
        fn event(&self, _: &tracing::Event<'_>) {
            self.0();
        }
        fn record(&self, _: &Id, _: &Record<'_>) {}
        fn record_follows_from(&self, _: &Id, _: &Id) {}
        fn enter(&self, _: &Id) {}
        fn exit(&self, _: &Id) {}
    }
    tracing::subscriber::with_default(Calls(action), body);
}

#[test]
fn a_cancelled_timer_may_own_its_loop() {
    let (event_loop, owned) = (Builder::new().build().unwrap(), Rc::new(RefCell::new(None)));
    let slot = owned.clone();
    let (timer, task) = event_loop
        .enter(move || (set_timeout(HOUR, move || drop::<Rc<_>>(owned)), spawn(pending::<()>())));
    slot.replace(Some(event_loop));
    drop(slot);
    timer.cancel();
    assert!(task.is_finished());
}

#[test]
#[cfg(feature = "tracing")]
fn a_subscriber_may_drop_the_loop_between_turns() {
    let drop_the_loop = || drop(LOOP.take());
    with_subscriber(drop_the_loop, || {
        for cancels_a_timer in [false, true] {
            let (event_loop, value) = (Builder::new().build().unwrap(), Rc::new(()));
            let (sender, receiver) = futures::channel::oneshot::channel::<()>();
            let captured = value.clone();
            let timer = event_loop.enter(|| {
                spawn(receiver);
                set_timeout(HOUR, move || drop(captured))
            });
            LOOP.set(Some(event_loop));
            if cancels_a_timer {
                timer.cancel()
            } else {
                drop(sender)
            }
            assert!(LOOP.take().is_none());
            assert_eq!(Rc::strong_count(&value), 1);
        }
    });
}

/// Runs `job` on a loop's pool while the loop is dropped, and expects it to return true.
fn while_closing(job: impl FnOnce(Handle) -> bool + Send + 'static) {
    let (start, started) = mpsc::channel();
    let job = block_on(async {
        let handle = Handle::current();
        let job = spawn_blocking(move || start.send(()).is_ok() && job(handle));
        started.recv().unwrap();
        Some(job)
    });
    assert!(block_on(job.unwrap()).unwrap());
}

/// Sends tasks until one is cancelled, and returns false if one is left hanging instead.
fn send_until_cancelled(handle: &Handle) -> bool {
    loop {
        let (answer, answered) = mpsc::channel();
        handle.spawn(async move { answer.send(()) });
        if let Err(error) = answered.recv_timeout(PATIENCE) {
            return error == mpsc::RecvTimeoutError::Disconnected;
        }
    }
}

#[test]
fn a_job_sees_what_it_sends_to_a_closing_loop_cancelled() {
    while_closing(|handle| send_until_cancelled(&handle) && send_until_cancelled(&handle));
}

#[test]
fn so_does_a_thread_that_a_destructor_joins() {
    struct Joins(Option<std::thread::JoinHandle<bool>>, mpsc::Sender<bool>);

    impl Drop for Joins {
        fn drop(&mut self) {
            self.1.send(self.0.take().unwrap().join().unwrap()).unwrap();
        }
    }
    let (report, reported) = mpsc::channel();
    block_on(async {
        let handle = Handle::current();
        let joins = Joins(Some(std::thread::spawn(move || send_until_cancelled(&handle))), report);
        spawn(async move { (pending::<()>().await, drop(joins)) });
    });
    assert!(reported.recv().unwrap());
}

#[test]
fn a_job_may_wait_for_another_that_ends_while_the_loop_closes() {
    let (start, started) = mpsc::channel();
    let (give, given) = mpsc::channel();
    let (report, reported) = mpsc::channel();
    block_on(async {
        let (handle, start_too) = (Handle::current(), start.clone());
        give.send(spawn_blocking(move || start.send(()).is_ok() && send_until_cancelled(&handle)))
            .unwrap();
        spawn_blocking(move || {
            start_too.send(()).unwrap();
            report.send(block_on(phaseloop::time::timeout(PATIENCE, given.recv().unwrap())))
        });
        assert_eq!(started.iter().take(2).count(), 2);
    });
    assert!(matches!(reported.recv(), Ok(Ok(Ok(true)))));
}
