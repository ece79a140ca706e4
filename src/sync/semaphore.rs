use std::fmt;
use std::panic::Location;
use std::ptr;
use std::rc::Rc;

use super::permits::{AcquireError, HasPermits, Held, MAX_PERMITS, Permits, TryAcquireError};
use crate::runtime::waiters::{Awaited, Label};

/// Hands out a limited number of permits, in the order in which they were asked for.
///
/// A waiter for many permits holds up those behind it. Cancelling a wait loses only its place.
///
/// ```
/// use phaseloop::sync::Semaphore;
///
/// phaseloop::run(async {
///     let connections = Semaphore::new(2);
///     let first = connections.acquire().await.unwrap();
///     let _second = connections.acquire().await.unwrap();
///     assert!(connections.try_acquire().is_err());
///     drop(first);
///     assert_eq!(connections.available_permits(), 1);
/// });
/// ```
pub struct Semaphore(Permits);

impl HasPermits for Semaphore {
    #[inline(always)]
    fn permits(&self) -> &Permits {
        &self.0
    }
}

#[inline(always)]
#[track_caller]
fn label() -> Label {
    Label::new(Awaited::Permit, Location::caller())
}

impl Semaphore {
    /// The most permits that can be available at once.
    pub const MAX_PERMITS: usize = MAX_PERMITS;

    /// A semaphore with this many permits.
    ///
    /// # Panics
    /// If that is over [`Self::MAX_PERMITS`].
    #[track_caller]
    pub const fn new(permits: usize) -> Self {
        assert!(permits <= MAX_PERMITS, "a semaphore may not have more than MAX_PERMITS permits");
        Self(Permits::new(permits))
    }

    /// The same as [`Self::new`].
    #[track_caller]
    pub const fn const_new(permits: usize) -> Self {
        Self::new(permits)
    }

    /// The permits that could be acquired now.
    #[inline]
    pub fn available_permits(&self) -> usize {
        self.0.available()
    }

    /// Adds `n` permits, which go to the waiters first.
    ///
    /// # Panics
    /// If that would make over [`Self::MAX_PERMITS`].
    #[track_caller]
    pub fn add_permits(&self, n: usize) {
        assert!(
            self.0.available().saturating_add(n) <= MAX_PERMITS,
            "number of added permits ({n}) would overflow MAX_PERMITS ({MAX_PERMITS})"
        );
        self.0.release(n);
    }

    /// Removes up to `n` of the available permits, and returns how many that was.
    pub fn forget_permits(&self, n: usize) -> usize {
        self.0.take_up_to(n)
    }

    /// Waits for a permit. Fails if the semaphore is closed first.
    #[inline]
    #[track_caller]
    pub fn acquire(&self) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        self.acquire_many(1)
    }

    /// Waits for `n` permits. Fails if the semaphore is closed first.
    #[inline]
    #[track_caller]
    pub fn acquire_many(
        &self,
        n: u32,
    ) -> impl Future<Output = Result<SemaphorePermit<'_>, AcquireError>> {
        Held::take(self, n as usize, label(), |held| held.map(SemaphorePermit))
    }

    /// Takes a permit if one is available.
    #[inline]
    #[track_caller]
    pub fn try_acquire(&self) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        self.try_acquire_many(1)
    }

    /// Takes `n` permits if so many are available.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many(&self, n: u32) -> Result<SemaphorePermit<'_>, TryAcquireError> {
        Held::try_take(self, n as usize, label()).map(SemaphorePermit)
    }

    /// [`Self::acquire`], for a permit that can move to another task.
    #[inline]
    #[track_caller]
    pub fn acquire_owned(
        self: Rc<Self>,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        self.acquire_many_owned(1)
    }

    /// [`Self::acquire_many`], for permits that can move to another task.
    #[inline]
    #[track_caller]
    pub fn acquire_many_owned(
        self: Rc<Self>,
        n: u32,
    ) -> impl Future<Output = Result<OwnedSemaphorePermit, AcquireError>> {
        Held::take(self, n as usize, label(), |held| held.map(OwnedSemaphorePermit))
    }

    /// [`Self::try_acquire`], for a permit that can move to another task.
    #[inline]
    #[track_caller]
    pub fn try_acquire_owned(self: Rc<Self>) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        self.try_acquire_many_owned(1)
    }

    /// [`Self::try_acquire_many`], for permits that can move to another task.
    #[inline]
    #[track_caller]
    pub fn try_acquire_many_owned(
        self: Rc<Self>,
        n: u32,
    ) -> Result<OwnedSemaphorePermit, TryAcquireError> {
        Held::try_take(self, n as usize, label()).map(OwnedSemaphorePermit)
    }

    /// Fails every wait, now and from now on. Permits that are held stay valid.
    pub fn close(&self) {
        self.0.close();
    }

    /// Whether [`Self::close`] has been called.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore").field("permits", &self.available_permits()).finish()
    }
}

/// Permits of a [`Semaphore`], which go back to it when this is dropped.
///
/// ```
/// let semaphore = phaseloop::sync::Semaphore::new(3);
/// let mut permits = semaphore.try_acquire_many(3).unwrap();
/// permits.split(1).unwrap().forget();
/// drop(permits);
/// assert_eq!(semaphore.available_permits(), 2);
/// ```
#[must_use = "the permit is released at once if it is not kept"]
pub struct SemaphorePermit<'a>(Held<&'a Semaphore>);

/// A [`SemaphorePermit`] that keeps its semaphore alive, and so can move to another task.
///
/// ```
/// use std::rc::Rc;
///
/// phaseloop::run(async {
///     let semaphore = Rc::new(phaseloop::sync::Semaphore::new(1));
///     let permit = semaphore.clone().acquire_owned().await.unwrap();
///     phaseloop::spawn(async move { drop(permit) }).await.unwrap();
///     assert_eq!(semaphore.available_permits(), 1);
/// });
/// ```
#[must_use = "the permit is released at once if it is not kept"]
pub struct OwnedSemaphorePermit(Held<Rc<Semaphore>>);

macro_rules! permit_methods {
    ($name:ident $(<$life:lifetime>)?, $semaphore:ty) => {
        impl $name$(<$life>)? {
            /// Drops the permits without giving them back.
            pub fn forget(mut self) {
                self.0.count = 0;
            }

            /// Takes over the permits of `other`.
            ///
            /// # Panics
            /// If they are another semaphore's.
            #[track_caller]
            pub fn merge(&mut self, other: Self) {
                assert!(
                    ptr::eq::<Semaphore>(&*self.0.source, &*other.0.source),
                    "merging permits from different semaphore instances"
                );
                let sum = self.0.count.checked_add(other.0.count);
                self.0.count = sum.expect("number of permits overflowed");
                other.forget();
            }

            /// Moves `n` of the permits to a new value, unless there are fewer.
            #[track_caller]
            pub fn split(&mut self, n: usize) -> Option<Self> {
                self.0.count = self.0.count.checked_sub(n)?;
                Some(Self(Held::new(Clone::clone(&self.0.source), n, label())))
            }

            /// The semaphore that the permits are from.
            pub fn semaphore(&self) -> &$semaphore {
                &self.0.source
            }

            /// How many permits this holds.
            pub fn num_permits(&self) -> usize {
                self.0.count
            }
        }

        impl fmt::Debug for $name$(<$life>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).field("permits", &self.0.count).finish()
            }
        }
    };
}

permit_methods!(SemaphorePermit<'_>, Semaphore);
permit_methods!(OwnedSemaphorePermit, Rc<Semaphore>);
