use std::convert::Infallible;
use std::fmt;
use std::panic::Location;

use super::permits::{Held, Permits};
use crate::runtime::waiters::{Awaited, Label};

/// A value that the first task to ask for it computes, while the others wait.
///
/// If that task fails, panics or is cancelled, the next in line tries.
///
/// ```
/// phaseloop::run(async {
///     let port = phaseloop::sync::OnceCell::new();
///     assert_eq!(*port.get_or_init(|| async { 80 }).await, 80);
///     assert_eq!(*port.get_or_init(|| async { 443 }).await, 80);
/// });
/// ```
pub struct OnceCell<T> {
    value: std::cell::OnceCell<T>,
    /// The one permit to compute the value. Closed once there is a value.
    turn: Permits,
}

/// Why [`OnceCell::set`] gave the value back.
#[derive(Debug, PartialEq, Eq)]
pub enum SetError<T> {
    /// The cell has a value.
    AlreadyInitializedError(T),
    /// A task is computing one.
    InitializingError(T),
}

error_text!(SetError<T: fmt::Debug> {
    Self::AlreadyInitializedError(_) => "AlreadyInitializedError",
    Self::InitializingError(_) => "InitializingError",
});

impl<T> SetError<T> {
    /// Whether the cell had a value.
    pub fn is_already_init_err(&self) -> bool {
        matches!(self, Self::AlreadyInitializedError(_))
    }

    /// Whether a task was computing one.
    pub fn is_initializing_err(&self) -> bool {
        matches!(self, Self::InitializingError(_))
    }
}

impl<T> OnceCell<T> {
    /// An empty cell.
    pub const fn new() -> Self {
        Self { value: std::cell::OnceCell::new(), turn: Permits::new(1) }
    }

    /// The same as [`Self::new`].
    pub const fn const_new() -> Self {
        Self::new()
    }

    /// A cell with this value, or an empty one.
    pub fn new_with(value: Option<T>) -> Self {
        value.map_or_else(Self::new, Self::from)
    }

    /// Whether the cell has a value.
    pub fn initialized(&self) -> bool {
        self.get().is_some()
    }

    /// The value, if there is one.
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// The value, if there is one.
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.value.get_mut()
    }

    /// Stores `value`, unless the cell has one or is being given one.
    pub fn set(&self, value: T) -> Result<(), SetError<T>> {
        if self.initialized() {
            Err(SetError::AlreadyInitializedError(value))
        } else if self.turn.available() == 0 {
            Err(SetError::InitializingError(value))
        } else {
            self.store(value);
            Ok(())
        }
    }

    fn store(&self, value: T) {
        self.value.get_or_init(|| value);
        self.turn.close();
    }

    /// The value, which `f` computes if there is none.
    #[track_caller]
    pub fn get_or_init<F, Fut>(&self, f: F) -> impl Future<Output = &T>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = T>,
    {
        let value = self.get_or_try_init(|| async { Ok::<_, Infallible>(f().await) });
        async {
            let Ok(value) = value.await;
            value
        }
    }

    /// Like [`Self::get_or_init`], but an error from `f` is returned and leaves the cell empty.
    #[track_caller]
    pub fn get_or_try_init<E, F, Fut>(&self, f: F) -> impl Future<Output = Result<&T, E>>
    where
        F: FnOnce() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        let label = Label::new(Awaited::Initialization, Location::caller());
        async move {
            if let Some(_turn) = Held::take(&self.turn, 1, label, Result::ok).await {
                self.store(f().await?);
            }
            Ok(self.get().expect("the turn is closed only once there is a value"))
        }
    }

    /// The value, if there is one.
    pub fn into_inner(self) -> Option<T> {
        self.value.into_inner()
    }

    /// Takes the value out, and leaves the cell empty.
    pub fn take(&mut self) -> Option<T> {
        std::mem::take(self).into_inner()
    }
}

impl<T> Default for OnceCell<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<T> for OnceCell<T> {
    fn from(value: T) -> Self {
        let cell = Self::new();
        cell.store(value);
        cell
    }
}

impl<T: Clone> Clone for OnceCell<T> {
    fn clone(&self) -> Self {
        Self::new_with(self.get().cloned())
    }
}

impl<T: PartialEq> PartialEq for OnceCell<T> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl<T: Eq> Eq for OnceCell<T> {}

impl<T: fmt::Debug> fmt::Debug for OnceCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OnceCell").field("value", &self.get()).finish()
    }
}
