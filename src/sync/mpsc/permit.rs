use std::iter::FusedIterator;
use std::mem::ManuallyDrop;

use super::Sender;
use super::channel::Channel;

/// Room for one value, which is given back if this is dropped.
///
/// ```
/// phaseloop::run(async {
///     let (sender, mut receiver) = phaseloop::sync::mpsc::channel(1);
///     let permit = sender.reserve().await.unwrap();
///     assert!(sender.try_send("no room").is_err());
///     permit.send("reserved");
///     assert_eq!(receiver.recv().await, Some("reserved"));
/// });
/// ```
pub struct Permit<'a, T>(pub(super) &'a Channel<T>);

impl<T> Permit<'_, T> {
    /// Sends `value`, even if the receiver has closed meanwhile.
    pub fn send(self, value: T) {
        ManuallyDrop::new(self).0.push(value);
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.0.unreserve(1);
    }
}

/// The [`Permit`]s from [`Sender::reserve_many`]. Those not taken are given back when this is dropped.
pub struct PermitIterator<'a, T> {
    pub(super) channel: &'a Channel<T>,
    pub(super) left: usize,
}

impl<'a, T> Iterator for PermitIterator<'a, T> {
    type Item = Permit<'a, T>;

    fn next(&mut self) -> Option<Permit<'a, T>> {
        self.left = self.left.checked_sub(1)?;
        Some(Permit(self.channel))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl<T> ExactSizeIterator for PermitIterator<'_, T> {}
impl<T> FusedIterator for PermitIterator<'_, T> {}

impl<T> Drop for PermitIterator<'_, T> {
    fn drop(&mut self) {
        if self.left > 0 {
            self.channel.unreserve(self.left);
        }
    }
}

/// A [`Permit`] that owns its sender, and so can move to another task.
pub struct OwnedPermit<T>(pub(super) Option<Sender<T>>);

impl<T> OwnedPermit<T> {
    /// Sends `value`, even if the receiver has closed meanwhile, and returns the sender.
    pub fn send(self, value: T) -> Sender<T> {
        let sender = self.into_sender();
        sender.0.push(value);
        sender
    }

    /// Gives the room back, and returns the sender.
    pub fn release(self) -> Sender<T> {
        let sender = self.into_sender();
        sender.0.unreserve(1);
        sender
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        other.0.as_ref().is_some_and(|sender| self.same_channel_as_sender(sender))
    }

    /// Whether this belongs to the channel of `sender`.
    pub fn same_channel_as_sender(&self, sender: &Sender<T>) -> bool {
        self.0.as_ref().is_some_and(|own| own.same_channel(sender))
    }

    fn into_sender(mut self) -> Sender<T> {
        self.0.take().expect("the sender is taken only as the permit ends")
    }
}

impl<T> Drop for OwnedPermit<T> {
    fn drop(&mut self) {
        if let Some(sender) = &self.0 {
            sender.0.unreserve(1);
        }
    }
}

debug_by_name!(Permit<'a, T>, PermitIterator<'a, T>, OwnedPermit<T>);
