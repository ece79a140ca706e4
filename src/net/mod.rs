//! TCP, UDP, Unix sockets and pipes, with tokio's names and signatures.
//!
//! An operation that has to wait resumes in the poll phase; one that need not goes straight on.
//! Streams are read and written through the [`prelude`](crate::prelude)'s traits, or tokio's with
//! the `tokio` feature. Everything here is `Send` and `Sync`, and works on any loop.
//!
//! ```
//! use phaseloop::net::{TcpListener, TcpStream};
//! use phaseloop::prelude::*;
//!
//! phaseloop::run(async {
//!     let listener = TcpListener::bind("127.0.0.1:0").await?;
//!     let mut client = TcpStream::connect(listener.local_addr()?).await?;
//!     let (mut server, _) = listener.accept().await?;
//!     client.write_all(b"hi").await?;
//!     assert_eq!(server.read(&mut [0; 8]).await?, 2);
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```

// The methods that several public types have, as macros that forward.
mod methods;

// The public types.
mod lookup;
pub mod tcp;
mod udp;
#[cfg(unix)]
pub mod unix;

// What is behind them.
mod backend;
#[cfg(unix)]
pub(crate) mod duplicate;
mod halves;
pub(crate) mod readiness;

pub use lookup::{ToSocketAddrs, lookup_host};
pub use tcp::{listener::TcpListener, socket::TcpSocket, stream::TcpStream};
pub use udp::UdpSocket;
#[cfg(unix)]
pub use unix::{
    datagram::UnixDatagram, listener::UnixListener, socket::UnixSocket, stream::UnixStream,
};
