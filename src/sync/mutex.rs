use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use super::guard::{Exclusive, HasLock, Lock};
use super::permits::Permits;
use crate::runtime::waiters::{Awaited, Label};

/// A lock that can be held across an `.await`, and is granted in the order in which it was asked for.
///
/// Cancelling a wait loses only its place, and a panic does not poison the lock. Data that is never
/// borrowed across an `.await` needs only a `RefCell`.
///
/// ```
/// use std::rc::Rc;
/// use phaseloop::sync::Mutex;
///
/// phaseloop::run(async {
///     let log = Rc::new(Mutex::new(Vec::new()));
///     let mut guard = log.lock().await;
///     let shared = log.clone();
///     let other = phaseloop::spawn(async move { shared.lock().await.push("second") });
///     phaseloop::yield_now().await;
///     guard.push("first");
///     drop(guard);
///     other.await.unwrap();
///     assert_eq!(*log.lock().await, ["first", "second"]);
/// });
/// ```
pub struct Mutex<T: ?Sized>(Lock<T>);

/// A [`Mutex`] or [`RwLock`](super::RwLock) could not be locked without waiting.
#[derive(Debug)]
pub struct TryLockError(pub(super) ());

error_text!(TryLockError { _ => "operation would block" });

#[inline(always)]
#[track_caller]
fn label() -> Label {
    Label::new(Awaited::Mutex, Location::caller())
}

impl<T: ?Sized> HasLock for Mutex<T> {
    type Data = T;

    #[inline(always)]
    fn inner(&self) -> &Lock<T> {
        &self.0
    }
}

impl<T> Mutex<T> {
    /// An unlocked mutex around `value`.
    pub const fn new(value: T) -> Self {
        Self(Lock::new(value, 1))
    }

    /// The same as [`Self::new`].
    pub const fn const_new(value: T) -> Self {
        Self::new(value)
    }

    /// The data.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T: ?Sized> Mutex<T> {
    /// Waits for the lock.
    #[inline]
    #[track_caller]
    pub fn lock(&self) -> impl Future<Output = MutexGuard<'_, T>> {
        self.0.borrowed().exclusive(label(), move |access| MutexGuard(access, self))
    }

    /// Takes the lock if it is free.
    #[track_caller]
    pub fn try_lock(&self) -> Result<MutexGuard<'_, T>, TryLockError> {
        let access = self.0.borrowed().try_exclusive(label()).ok_or(TryLockError(()))?;
        Ok(MutexGuard(access, self))
    }

    /// [`Self::lock`], for a guard that can move to another task.
    #[inline]
    #[track_caller]
    pub fn lock_owned(self: Rc<Self>) -> impl Future<Output = OwnedMutexGuard<T>> {
        self.owned().exclusive(label(), OwnedMutexGuard)
    }

    /// [`Self::try_lock`], for a guard that can move to another task.
    #[track_caller]
    pub fn try_lock_owned(self: Rc<Self>) -> Result<OwnedMutexGuard<T>, TryLockError> {
        self.owned().try_exclusive(label()).map(OwnedMutexGuard).ok_or(TryLockError(()))
    }

    /// The data, which needs no locking while the mutex is borrowed exclusively.
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

impl<T> From<T> for Mutex<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Mutex<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "Mutex", self.try_lock().as_ref().ok().map(|guard| guard as _))
    }
}

pub(super) fn debug_lock(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    data: Option<&dyn fmt::Debug>,
) -> fmt::Result {
    f.debug_struct(name).field("data", data.unwrap_or(&format_args!("<locked>"))).finish()
}

/// Access to the data of a [`Mutex`], which is unlocked when this is dropped.
#[must_use = "the mutex is unlocked at once if the guard is not kept"]
pub struct MutexGuard<'a, T: ?Sized>(Exclusive<&'a Permits, T>, &'a Mutex<T>);

impl<'a, T: ?Sized> MutexGuard<'a, T> {
    map_methods!([V: ?Sized, F] T => MappedMutexGuard<'a, V>, mut);

    /// The mutex that is locked.
    pub fn mutex(this: &Self) -> &'a Mutex<T> {
        this.1
    }
}

/// A [`MutexGuard`] for a part of the data.
///
/// ```
/// use phaseloop::sync::{Mutex, MutexGuard};
///
/// let pair = Mutex::new((1, 2));
/// *MutexGuard::map(pair.try_lock().unwrap(), |pair| &mut pair.1) += 1;
/// assert_eq!(pair.into_inner(), (1, 3));
/// ```
#[must_use = "the mutex is unlocked at once if the guard is not kept"]
pub struct MappedMutexGuard<'a, T: ?Sized + 'a>(Exclusive<&'a Permits, T>);

impl<'a, T: ?Sized> MappedMutexGuard<'a, T> {
    map_methods!([V: ?Sized, F] T => MappedMutexGuard<'a, V>, mut);
}

/// A [`MutexGuard`] that keeps its mutex alive, and so can move to another task.
///
/// ```
/// use std::rc::Rc;
///
/// phaseloop::run(async {
///     let count = Rc::new(phaseloop::sync::Mutex::new(0));
///     let mut guard = count.clone().lock_owned().await;
///     phaseloop::spawn(async move { *guard += 1 });
///     assert_eq!(*count.lock().await, 1);
/// });
/// ```
pub struct OwnedMutexGuard<T: ?Sized>(Exclusive<Rc<Mutex<T>>, T>);

impl<T: ?Sized> OwnedMutexGuard<T> {
    map_methods!([V: ?Sized, F] T => OwnedMappedMutexGuard<T, V>, mut);

    /// The mutex that is locked.
    pub fn mutex(this: &Self) -> &Rc<Mutex<T>> {
        this.0.source()
    }
}

/// An [`OwnedMutexGuard`] for a part of the data.
pub struct OwnedMappedMutexGuard<T: ?Sized, U: ?Sized = T>(Exclusive<Rc<Mutex<T>>, U>);

impl<T: ?Sized, U: ?Sized + 'static> OwnedMappedMutexGuard<T, U> {
    map_methods!([V: ?Sized, F] U => OwnedMappedMutexGuard<T, V>, mut);
}

guard_traits!(mut [T: ?Sized] MutexGuard<'_, T> => T);
guard_traits!(mut [T: ?Sized] MappedMutexGuard<'_, T> => T);
guard_traits!(mut [T: ?Sized] OwnedMutexGuard<T> => T);
guard_traits!(mut [T: ?Sized, U: ?Sized] OwnedMappedMutexGuard<T, U> => U);
