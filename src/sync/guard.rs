//! A lock's data, and the two kinds of access to it that all the public guards wrap.
//!
//! # Ownership
//! A [`Lock`] has a fixed number of permits, which only this file takes, and none is ever added.
//! A [`Shared`] holds one of them and an [`Exclusive`] holds all. Each points into the data of the
//! lock whose permits it holds, and its `Held` borrows that lock or keeps it alive.
//!
//! A closure that maps a guard of `T` may return anything that lives as long as `T` does, and the
//! new guard's type forgets `T`. So a public guard that can be mapped has `T: 'a` if it borrows its
//! lock for `'a`. If it owns its lock, `T` is the lock's own data, invariantly, or else `'static`.

use std::cell::UnsafeCell;
use std::rc::Rc;

use super::permits::{HasPermits, Held, Permits, Source};
use crate::runtime::waiters::Label;

pub(super) struct Lock<T: ?Sized> {
    permits: Permits,
    /// How many permits there are, which is not zero.
    size: u32,
    data: UnsafeCell<T>,
}

impl<T> Lock<T> {
    pub(super) const fn new(data: T, size: u32) -> Self {
        assert!(size > 0);
        Self { permits: Permits::new(size as usize), size, data: UnsafeCell::new(data) }
    }

    pub(super) fn into_inner(self) -> T {
        self.data.into_inner()
    }
}

impl<T: ?Sized> Lock<T> {
    pub(super) fn get_mut(&mut self) -> &mut T {
        self.data.get_mut()
    }

    #[inline(always)]
    pub(super) fn borrowed(&self) -> Key<&Permits, T> {
        self.key(&self.permits)
    }

    #[inline(always)]
    fn key<S>(&self, source: S) -> Key<S, T> {
        Key { source, size: self.size, data: self.data.get() }
    }
}

/// `Mutex` or `RwLock`.
pub(super) trait HasLock {
    type Data: ?Sized;

    /// Always the same lock, which is a field of `self`.
    fn inner(&self) -> &Lock<Self::Data>;

    #[inline(always)]
    fn owned(self: Rc<Self>) -> Key<Rc<Self>, Self::Data> {
        let Key { size, data, .. } = self.inner().key(());
        Key { source: self, size, data }
    }
}

impl<L: HasLock + ?Sized> HasPermits for L {
    #[inline(always)]
    fn permits(&self) -> &Permits {
        &self.inner().permits
    }
}

/// A lock's permits together with the data that they guard.
pub(super) struct Key<S, T: ?Sized> {
    source: S,
    size: u32,
    data: *mut T,
}

const NEVER_CLOSED: &str = "a lock's permits are never closed";

impl<S: Source, T: ?Sized> Key<S, T> {
    #[inline]
    pub(super) fn shared<G>(
        self,
        label: Label,
        wrap: impl Fn(Shared<S, T>) -> G,
    ) -> impl Future<Output = G> {
        let data = self.data;
        Held::take(self.source, 1, label, move |held| {
            wrap(Shared { data, held: held.expect(NEVER_CLOSED) })
        })
    }

    #[inline]
    pub(super) fn exclusive<G>(
        self,
        label: Label,
        wrap: impl Fn(Exclusive<S, T>) -> G,
    ) -> impl Future<Output = G> {
        let data = self.data;
        Held::take(self.source, self.size as usize, label, move |held| {
            wrap(Exclusive { data, held: held.expect(NEVER_CLOSED) })
        })
    }

    #[inline]
    pub(super) fn try_shared(self, label: Label) -> Option<Shared<S, T>> {
        Some(Shared { data: self.data, held: Held::try_take(self.source, 1, label).ok()? })
    }

    #[inline]
    pub(super) fn try_exclusive(self, label: Label) -> Option<Exclusive<S, T>> {
        let held = Held::try_take(self.source, self.size as usize, label).ok()?;
        Some(Exclusive { data: self.data, held })
    }
}

pub(super) struct Shared<S: Source, T: ?Sized> {
    data: *const T,
    held: Held<S>,
}

impl<S: Source, T: ?Sized> Shared<S, T> {
    #[inline(always)]
    pub(super) fn get(&self) -> &T {
        // SAFETY: while this holds a permit, no `Exclusive` exists.
        unsafe { &*self.data }
    }

    pub(super) fn source(&self) -> &S {
        &self.held.source
    }

    pub(super) fn map<U: ?Sized>(self, f: impl FnOnce(&T) -> &U) -> Shared<S, U> {
        Shared { data: f(self.get()), held: self.held }
    }

    pub(super) fn try_map<U: ?Sized>(
        self,
        f: impl FnOnce(&T) -> Option<&U>,
    ) -> Result<Shared<S, U>, Self> {
        match f(self.get()) {
            Some(part) => Ok(Shared { data: part, held: self.held }),
            None => Err(self),
        }
    }
}

/// The `*mut` makes it invariant in `T`, as a `&mut T` is.
pub(super) struct Exclusive<S: Source, T: ?Sized> {
    data: *mut T,
    held: Held<S>,
}

impl<S: Source, T: ?Sized> Exclusive<S, T> {
    #[inline(always)]
    pub(super) fn get(&self) -> &T {
        // SAFETY: this holds all the permits, so no other guard exists.
        unsafe { &*self.data }
    }

    #[inline(always)]
    pub(super) fn get_mut(&mut self) -> &mut T {
        // SAFETY: as in `get`, and this guard is borrowed exclusively.
        unsafe { &mut *self.data }
    }

    pub(super) fn source(&self) -> &S {
        &self.held.source
    }

    pub(super) fn map<U: ?Sized>(mut self, f: impl FnOnce(&mut T) -> &mut U) -> Exclusive<S, U> {
        Exclusive { data: f(self.get_mut()), held: self.held }
    }

    pub(super) fn try_map<U: ?Sized>(
        mut self,
        f: impl FnOnce(&mut T) -> Option<&mut U>,
    ) -> Result<Exclusive<S, U>, Self> {
        match f(self.get_mut()) {
            Some(part) => Ok(Exclusive { data: part, held: self.held }),
            None => Err(self),
        }
    }

    /// Lets readers in, if `f` finds a part to keep reading.
    ///
    /// # Safety
    /// The guard has not been mapped. A part reached through `&mut`, such as the inside of a `Cell`,
    /// could be changed by the new readers.
    pub(super) unsafe fn try_downgrade<U: ?Sized>(
        mut self,
        label: Label,
        f: impl FnOnce(&T) -> Option<&U>,
    ) -> Result<Shared<S, U>, Self> {
        let Some(data) = f(self.get()).map(std::ptr::from_ref) else { return Err(self) };
        self.held.keep_one(label);
        Ok(Shared { data, held: self.held })
    }
}

/// Implements `Deref`, `Debug` and `Display` for a guard whose first field is a [`Shared`], and with
/// `mut` also `DerefMut` for one whose first field is an [`Exclusive`].
macro_rules! guard_traits {
    (mut [$($generics:tt)*] $guard:ty => $target:ident) => {
        guard_traits!([$($generics)*] $guard => $target);

        impl<$($generics)*> std::ops::DerefMut for $guard {
            #[inline]
            fn deref_mut(&mut self) -> &mut $target {
                self.0.get_mut()
            }
        }
    };
    ([$($generics:tt)*] $guard:ty => $target:ident) => {
        impl<$($generics)*> std::ops::Deref for $guard {
            type Target = $target;

            #[inline]
            fn deref(&self) -> &$target {
                self.0.get()
            }
        }

        impl<$($generics)*> std::fmt::Debug for $guard where $target: std::fmt::Debug {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.get().fmt(f)
            }
        }

        impl<$($generics)*> std::fmt::Display for $guard where $target: std::fmt::Display {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.get().fmt(f)
            }
        }
    };
}

/// Defines a guard's `map` and `try_map`, from a `$from` to a `$mapped` for a part of type `V`.
/// The generic parameters are given in tokio's order, which differs between its locks.
macro_rules! map_methods {
    ([$($generics:tt)*] $from:ident => $mapped:ident<$($argument:tt),*> $(, $mut:tt)?) => {
        /// Narrows the guard to a part of the data. This is no method, so as not to hide the data's.
        pub fn map<$($generics)*>(this: Self, f: F) -> $mapped<$($argument),*>
        where
            F: FnOnce(&$($mut)? $from) -> &$($mut)? V,
        {
            $mapped(this.0.map(f))
        }

        /// Like [`Self::map`], but gives the guard back if `f` finds no such part.
        pub fn try_map<$($generics)*>(mut this: Self, f: F) -> Result<$mapped<$($argument),*>, Self>
        where
            F: FnOnce(&$($mut)? $from) -> Option<&$($mut)? V>,
        {
            match this.0.try_map(f) {
                Ok(part) => return Ok($mapped(part)),
                Err(whole) => this.0 = whole,
            }
            Err(this)
        }
    };
}
