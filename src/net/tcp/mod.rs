//! The halves of a [`TcpStream`](super::TcpStream).
//!
//! ```
//! use phaseloop::net::{TcpListener, TcpStream};
//! use phaseloop::prelude::*;
//!
//! phaseloop::run(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let (_reader, writer) = TcpStream::connect(listener.local_addr()?).await?.into_split();
//!     drop(writer);
//!     assert_eq!(listener.accept().await?.0.read(&mut [0]).await?, 0);
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```

pub(super) mod listener;
mod race;
pub(super) mod socket;
pub(super) mod stream;

pub use stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
