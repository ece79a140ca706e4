//! Pipes, and what goes with Unix sockets: addresses, credentials and the halves of a stream.

mod address;
mod credentials;
pub(super) mod datagram;
pub(super) mod listener;
pub mod pipe;
pub(super) mod socket;
pub(super) mod stream;

pub use address::SocketAddr;
pub use credentials::{Permissions, UCred, gid_t, mode_t, pid_t, uid_t};
pub use stream::{OwnedReadHalf, OwnedWriteHalf, ReadHalf, ReuniteError, WriteHalf};
