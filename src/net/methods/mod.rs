//! The methods that several public types have. Each only forwards to the [backend](super::backend).
//!
//! Most macros take the path from `self` to what has the operation, such as `.0` or `.pipe()?`.
//! Methods that wait are not `async fn`, so that they can note their caller. A file that uses a
//! macro imports all of this module, which has the names that the macros mention.
#![macro_use]

#[macro_use]
mod datagram;
#[macro_use]
mod handle;
#[macro_use]
mod options;
#[macro_use]
mod stream;
#[macro_use]
mod waiting;

pub(super) use std::io;
pub(super) use std::panic::Location;
pub(super) use std::task::{Context, Poll};

pub(super) use socket2::{Domain, Type};

pub(super) use super::backend::{Caller, Handle, Listener, Socket, awaited, tried};
pub(super) use super::halves::WriteShare;
pub(super) use crate::io::traits::{impl_read, impl_write};
pub(super) use crate::io::{Interest, Ready};
pub(super) use crate::runtime::{Direction, Peer};
pub(super) use crate::sys::UninitBuf;
