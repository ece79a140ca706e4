//! Which types may cross threads. `src/task/must_not_compile.rs` checks the bounds on functions.

use std::cell::Cell;
use std::rc::Rc;

use phaseloop::time::{Interval, Sleep};
use phaseloop::{AbortHandle, EventLoop, Handle, JoinError, JoinHandle, JoinSet, KeepAlive, Timer};

/// Whether the type has the trait: an inherent constant hides a trait's, if its bounds hold.
macro_rules! has {
    ($type:ty: $bound:path) => {{
        struct Probe<T>(T);
        #[allow(dead_code)]
        trait Otherwise {
            const HAS: bool = false;
        }
        impl<T> Otherwise for Probe<T> {}
        #[allow(dead_code)]
        impl<T: $bound> Probe<T> {
            const HAS: bool = true;
        }
        <Probe<$type>>::HAS
    }};
}

macro_rules! assert_send_and_sync {
    ($expected:literal: $($type:ty),*) => {$(
        let found = [has!($type: Send), has!($type: Sync)];
        assert_eq!(found, [$expected; 2], stringify!($type));
    )*};
}

#[test]
fn what_reaches_a_local_value_stays_on_its_thread() {
    assert_send_and_sync!(false: EventLoop, Timer, JoinHandle<Rc<()>>, JoinSet<Rc<()>>);
    assert_send_and_sync!(false: phaseloop::Unref<std::future::Ready<Rc<()>>>);
}

#[test]
fn channels_and_locks_stay_on_their_thread() {
    use phaseloop::sync::{self, broadcast, mpsc, oneshot, watch};
    assert_send_and_sync!(false: sync::Mutex<()>, sync::RwLock<()>, sync::Semaphore, sync::Notify);
    assert_send_and_sync!(false: sync::MutexGuard<'static, ()>, sync::RwLockReadGuard<'static, ()>);
    assert_send_and_sync!(false: sync::Barrier, sync::OnceCell<()>, sync::OwnedSemaphorePermit);
    assert_send_and_sync!(false: mpsc::Sender<()>, oneshot::Sender<()>, oneshot::Receiver<()>);
    assert_send_and_sync!(false: watch::Receiver<()>, broadcast::Sender<()>);
}

#[test]
fn handles_and_timers_may_cross() {
    assert_send_and_sync!(true: JoinHandle<Cell<u8>>, JoinSet<Cell<u8>>, AbortHandle, JoinError);
    assert_send_and_sync!(true: Handle, KeepAlive, Sleep, Interval);
}
