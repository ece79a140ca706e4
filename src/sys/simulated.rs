//! What a simulated socket has in place of a descriptor.

use std::io;

use super::{Conditions, Interest, Trigger};

/// The questions that a [`Descriptor`](super::Descriptor) otherwise puts to the system.
pub(crate) trait SimulatedDescriptor: Send + Sync {
    fn conditions(&self) -> Conditions;

    /// How many bytes have arrived and wait to be read.
    fn unread(&self) -> usize;

    /// Has the simulation report the socket, under `key`, when it is ready for `interest`.
    fn set_interest(&self, key: usize, interest: Interest, trigger: Trigger) -> io::Result<()>;
}
