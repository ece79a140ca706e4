//! Keeps a loop awake between messages from other threads that follow closely on each other.

use std::cell::Cell;
use std::time::Duration;

use super::{Message, Remote};
use crate::runtime::spin::{SPIN_LIMIT, Spinner, spin};
use crate::sys::monotonic_nanos;
use crate::util::shim;

/// This many wakes in a row are taken for a stream, such as a channel that a thread is filling.
const STREAM_WAKES: u8 = 4;
/// How long a stream is left to gather, which is less than waking from a sleep takes. A loop that
/// took each item as it came would fight the sender for the channel's cache lines, and slow both.
const STREAM_GAP: Duration = Duration::from_micros(4);

/// For the loop's own thread.
#[derive(Default)]
pub(crate) struct MailWatch {
    spinner: Cell<Spinner>,
    /// When the last sleep ended, if it brought mail.
    last_mail: Cell<Option<i64>>,
    wakes_in_a_row: Cell<u8>,
}

impl MailWatch {
    /// Notes a message that a sleep has brought.
    #[inline]
    pub(crate) fn note(&self, message: &Message) {
        let wakes = self.wakes_in_a_row.get().saturating_add(1);
        self.wakes_in_a_row.set(if matches!(message, Message::Wake(_)) { wakes } else { 0 });
        if !shim::MODEL && self.last_mail.get().is_none() {
            self.last_mail.set(Some(monotonic_nanos()));
        }
    }

    /// Spins if more mail is likely in a moment. Returns what is left of `timeout`.
    #[inline]
    pub(crate) fn before_sleep(
        &self,
        remote: &Remote,
        timeout: Option<Duration>,
    ) -> Option<Duration> {
        let Some(last_mail) = self.last_mail.take() else { return timeout };
        let is_stream = self.wakes_in_a_row.get() >= STREAM_WAKES;
        if !is_stream && remote.has_mail() || timeout.is_some_and(|left| left <= SPIN_LIMIT) {
            return timeout;
        }
        let (began, mut spinner) = (monotonic_nanos(), self.spinner.get());
        let is_due = began - last_mail < SPIN_LIMIT.as_nanos() as i64 && spinner.should_spin();
        if is_due {
            let gap = if is_stream { STREAM_GAP } else { Duration::ZERO };
            spinner.record(spin(gap, || remote.has_mail()));
        }
        self.spinner.set(spinner);
        let spent = || Duration::from_nanos((monotonic_nanos() - began) as u64);
        timeout.map(|timeout| timeout.saturating_sub(spent()))
    }
}
