//! The methods that several public types have, each written once.
//!
//! Most macros take `this => expression`, which reaches the type's `Evented` from `this: &Self`
//! and may use `?`. Methods that wait are not `async fn`, so that they can note their caller.

pub(super) mod datagram;
pub(super) mod halves;
pub(super) mod handle;
pub(super) mod options;
pub(super) mod waiting;
