use std::fmt;
use std::panic::Location;
use std::rc::Rc;

use super::guard::{Exclusive, HasLock, Lock, Shared};
use super::mutex::{TryLockError, debug_lock};
use super::permits::Permits;
use crate::runtime::waiters::{Awaited, Label};

const MAX_READERS: u32 = u32::MAX >> 3;

/// A lock for many readers or one writer, which is granted in the order in which it was asked for.
///
/// A writer that waits holds up later readers, so a task that reads twice can deadlock with it.
/// Cancelling a wait loses only its place, and a panic does not poison the lock.
///
/// ```
/// use phaseloop::sync::RwLock;
///
/// phaseloop::run(async {
///     let lock = RwLock::new(1);
///     let (first, second) = (lock.read().await, lock.read().await);
///     assert!(lock.try_write().is_err());
///     let sum = *first + *second;
///     drop((first, second));
///     *lock.write().await = sum;
///     assert_eq!(lock.into_inner(), 2);
/// });
/// ```
pub struct RwLock<T: ?Sized>(Lock<T>);

#[inline(always)]
#[track_caller]
fn reading() -> Label {
    Label::new(Awaited::ReadLock, Location::caller())
}

#[inline(always)]
#[track_caller]
fn writing() -> Label {
    Label::new(Awaited::WriteLock, Location::caller())
}

impl<T: ?Sized> HasLock for RwLock<T> {
    type Data = T;

    #[inline(always)]
    fn inner(&self) -> &Lock<T> {
        &self.0
    }
}

impl<T> RwLock<T> {
    /// An unlocked lock around `value`.
    pub const fn new(value: T) -> Self {
        Self::with_max_readers(value, MAX_READERS)
    }

    /// A lock that lets in at most `max_reads` readers at once.
    ///
    /// # Panics
    /// If that is zero, or over `u32::MAX >> 3`.
    #[track_caller]
    pub const fn with_max_readers(value: T, max_reads: u32) -> Self {
        assert!(max_reads > 0, "a RwLock may not be created with 0 readers");
        assert!(
            max_reads <= MAX_READERS,
            "a RwLock may not be created with more than 536870911 readers"
        );
        Self(Lock::new(value, max_reads))
    }

    /// The same as [`Self::new`].
    pub const fn const_new(value: T) -> Self {
        Self::new(value)
    }

    /// The same as [`Self::with_max_readers`].
    #[track_caller]
    pub const fn const_with_max_readers(value: T, max_reads: u32) -> Self {
        Self::with_max_readers(value, max_reads)
    }

    /// The data.
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

impl<T: ?Sized> RwLock<T> {
    /// Waits until no writer holds the lock or is ahead in line.
    #[inline]
    #[track_caller]
    pub fn read(&self) -> impl Future<Output = RwLockReadGuard<'_, T>> {
        self.0.borrowed().shared(reading(), RwLockReadGuard)
    }

    /// Locks for reading if that needs no wait.
    #[track_caller]
    pub fn try_read(&self) -> Result<RwLockReadGuard<'_, T>, TryLockError> {
        self.0.borrowed().try_shared(reading()).map(RwLockReadGuard).ok_or(TryLockError(()))
    }

    /// Waits until nobody else holds the lock.
    #[inline]
    #[track_caller]
    pub fn write(&self) -> impl Future<Output = RwLockWriteGuard<'_, T>> {
        self.0.borrowed().exclusive(writing(), RwLockWriteGuard)
    }

    /// Locks for writing if that needs no wait.
    #[track_caller]
    pub fn try_write(&self) -> Result<RwLockWriteGuard<'_, T>, TryLockError> {
        self.0.borrowed().try_exclusive(writing()).map(RwLockWriteGuard).ok_or(TryLockError(()))
    }

    /// [`Self::read`], for a guard that can move to another task.
    #[inline]
    #[track_caller]
    pub fn read_owned(self: Rc<Self>) -> impl Future<Output = OwnedRwLockReadGuard<T>> {
        self.owned().shared(reading(), OwnedRwLockReadGuard)
    }

    /// [`Self::try_read`], for a guard that can move to another task.
    #[track_caller]
    pub fn try_read_owned(self: Rc<Self>) -> Result<OwnedRwLockReadGuard<T>, TryLockError> {
        self.owned().try_shared(reading()).map(OwnedRwLockReadGuard).ok_or(TryLockError(()))
    }

    /// [`Self::write`], for a guard that can move to another task.
    #[inline]
    #[track_caller]
    pub fn write_owned(self: Rc<Self>) -> impl Future<Output = OwnedRwLockWriteGuard<T>> {
        self.owned().exclusive(writing(), OwnedRwLockWriteGuard)
    }

    /// [`Self::try_write`], for a guard that can move to another task.
    #[track_caller]
    pub fn try_write_owned(self: Rc<Self>) -> Result<OwnedRwLockWriteGuard<T>, TryLockError> {
        self.owned().try_exclusive(writing()).map(OwnedRwLockWriteGuard).ok_or(TryLockError(()))
    }

    /// The data, which needs no locking while the lock is borrowed exclusively.
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut()
    }
}

impl<T> From<T> for RwLock<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Default> Default for RwLock<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for RwLock<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        debug_lock(f, "RwLock", self.try_read().as_ref().ok().map(|guard| guard as _))
    }
}

/// Defines what only a write guard that has not been mapped can do.
macro_rules! whole_write_guard_methods {
    ($read:ident<$first:tt>, $mapped:ident) => {
        /// The same access, as the type that [`Self::map`] returns.
        pub fn into_mapped(this: Self) -> $mapped<$first, T> {
            $mapped(this.0)
        }

        /// Turns into a read guard, with no moment in which a writer could get in.
        #[track_caller]
        pub fn downgrade(self) -> $read<$first, T> {
            Self::downgrade_map(self, |data| data)
        }

        /// [`Self::downgrade`], to a guard for a part of the data.
        #[track_caller]
        pub fn downgrade_map<F, V: ?Sized>(this: Self, f: F) -> $read<$first, V>
        where
            F: FnOnce(&T) -> &V,
        {
            Self::try_downgrade_map(this, |data| Some(f(data))).unwrap_or_else(|_| unreachable!())
        }

        /// Like [`Self::downgrade_map`], but gives the guard back if `f` finds no such part.
        #[track_caller]
        pub fn try_downgrade_map<F, V: ?Sized>(this: Self, f: F) -> Result<$read<$first, V>, Self>
        where
            F: FnOnce(&T) -> Option<&V>,
        {
            // SAFETY: mapping gives a guard of another type, which has no such method.
            unsafe { this.0.try_downgrade(reading(), f) }.map($read).map_err(Self)
        }
    };
}

/// Shared access to the data of an [`RwLock`], until this is dropped.
#[must_use = "the lock is released at once if the guard is not kept"]
pub struct RwLockReadGuard<'a, T: ?Sized + 'a>(Shared<&'a Permits, T>);

impl<'a, T: ?Sized> RwLockReadGuard<'a, T> {
    map_methods!([F, V: ?Sized] T => RwLockReadGuard<'a, V>);
}

/// Exclusive access to the data of an [`RwLock`], until this is dropped.
///
/// ```
/// let lock = phaseloop::sync::RwLock::new(1);
/// let mut writer = lock.try_write().unwrap();
/// *writer += 1;
/// let reader = writer.downgrade();
/// assert_eq!((*reader, *lock.try_read().unwrap()), (2, 2));
/// ```
#[must_use = "the lock is released at once if the guard is not kept"]
pub struct RwLockWriteGuard<'a, T: ?Sized + 'a>(Exclusive<&'a Permits, T>);

impl<'a, T: ?Sized> RwLockWriteGuard<'a, T> {
    map_methods!([F, V: ?Sized] T => RwLockMappedWriteGuard<'a, V>, mut);
    whole_write_guard_methods!(RwLockReadGuard<'a>, RwLockMappedWriteGuard);
}

/// An [`RwLockWriteGuard`] for a part of the data.
#[must_use = "the lock is released at once if the guard is not kept"]
pub struct RwLockMappedWriteGuard<'a, T: ?Sized + 'a>(Exclusive<&'a Permits, T>);

impl<'a, T: ?Sized> RwLockMappedWriteGuard<'a, T> {
    map_methods!([F, V: ?Sized] T => RwLockMappedWriteGuard<'a, V>, mut);
}

/// An [`RwLockReadGuard`] that keeps its lock alive, and so can move to another task.
///
/// ```
/// use std::rc::Rc;
/// use phaseloop::sync::{OwnedRwLockReadGuard, RwLock};
///
/// let whole = Rc::new(RwLock::new((1, "one"))).try_read_owned().unwrap();
/// assert_eq!(*OwnedRwLockReadGuard::map(whole, |pair| &pair.1), "one");
/// ```
pub struct OwnedRwLockReadGuard<T: ?Sized, U: ?Sized = T>(Shared<Rc<RwLock<T>>, U>);

impl<T: ?Sized, U: ?Sized + 'static> OwnedRwLockReadGuard<T, U> {
    map_methods!([F, V: ?Sized] U => OwnedRwLockReadGuard<T, V>);
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockReadGuard<T, U> {
    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        this.0.source()
    }
}

/// An [`RwLockWriteGuard`] that keeps its lock alive, and so can move to another task.
pub struct OwnedRwLockWriteGuard<T: ?Sized>(Exclusive<Rc<RwLock<T>>, T>);

impl<T: ?Sized> OwnedRwLockWriteGuard<T> {
    map_methods!([F, V: ?Sized] T => OwnedRwLockMappedWriteGuard<T, V>, mut);
    whole_write_guard_methods!(OwnedRwLockReadGuard<T>, OwnedRwLockMappedWriteGuard);

    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        this.0.source()
    }
}

/// An [`OwnedRwLockWriteGuard`] for a part of the data.
pub struct OwnedRwLockMappedWriteGuard<T: ?Sized, U: ?Sized = T>(Exclusive<Rc<RwLock<T>>, U>);

impl<T: ?Sized, U: ?Sized + 'static> OwnedRwLockMappedWriteGuard<T, U> {
    map_methods!([F, V: ?Sized] U => OwnedRwLockMappedWriteGuard<T, V>, mut);
}

impl<T: ?Sized, U: ?Sized> OwnedRwLockMappedWriteGuard<T, U> {
    /// The lock that is held.
    pub fn rwlock(this: &Self) -> &Rc<RwLock<T>> {
        this.0.source()
    }
}

guard_traits!([T: ?Sized] RwLockReadGuard<'_, T> => T);
guard_traits!(mut [T: ?Sized] RwLockWriteGuard<'_, T> => T);
guard_traits!(mut [T: ?Sized] RwLockMappedWriteGuard<'_, T> => T);
guard_traits!([T: ?Sized, U: ?Sized] OwnedRwLockReadGuard<T, U> => U);
guard_traits!(mut [T: ?Sized] OwnedRwLockWriteGuard<T> => T);
guard_traits!(mut [T: ?Sized, U: ?Sized] OwnedRwLockMappedWriteGuard<T, U> => U);
