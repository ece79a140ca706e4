//! Gets a body's output from a run's own thread to the test's. Not part of the public API.

use std::fmt::Debug;
use std::marker::PhantomData;

/// How an output `T` is sent, as a `K`.
#[derive(Debug)]
pub struct Carrier<T, K> {
    pub(super) pack: fn(T) -> K,
    /// An `Err` is a failure of which only the text could be carried.
    pub(super) unpack: fn(K) -> Result<T, String>,
}

impl<T> Carrier<T, T> {
    pub(super) const AS_IT_IS: Self = Self { pack: |output| output, unpack: Ok };
}

/// The output of an attribute's body. `(&&&OutputOf::body(&body)).carrier()` picks the first of the
/// implementations below that fits.
#[derive(Debug)]
pub struct OutputOf<T>(PhantomData<fn() -> T>);

impl<T> OutputOf<T> {
    /// Names the type.
    pub fn body<F: Future<Output = T>>(_: &impl FnMut() -> F) -> Self {
        Self(PhantomData)
    }
}

/// Finds the way, if there is one, to get an output to another thread.
pub trait Carry<T> {
    /// What is sent.
    type Packed: Send;

    /// With `None`, runs stay on the test's thread.
    fn carrier(&self) -> Option<Carrier<T, Self::Packed>>;
}

impl<T: Send> Carry<T> for &&OutputOf<T> {
    type Packed = T;

    fn carrier(&self) -> Option<Carrier<T, T>> {
        Some(Carrier::AS_IT_IS)
    }
}

impl<T: Send, E: Debug> Carry<Result<T, E>> for &OutputOf<Result<T, E>> {
    type Packed = Result<T, String>;

    fn carrier(&self) -> Option<Carrier<Result<T, E>, Self::Packed>> {
        let pack = |output: Result<T, E>| output.map_err(|error| format!("Error: {error:?}"));
        Some(Carrier { pack, unpack: |packed| packed.map(Ok) })
    }
}

impl<T> Carry<T> for OutputOf<T> {
    type Packed = ();

    fn carrier(&self) -> Option<Carrier<T, ()>> {
        None
    }
}
