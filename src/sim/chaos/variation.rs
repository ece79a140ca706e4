//! What any network does, and so an exploration varies even without `chaos`.

use std::panic::Location;

use super::Send;
use crate::clock::{self, MICROSECOND};
use crate::runtime::{Choice, Core};
use crate::sim::network::{HostId, SendFault};
use crate::sim::world::World;

impl World {
    /// A stream's bytes may arrive in two pieces. Anything may take a little longer, which also
    /// joins one write to the next.
    pub(super) fn vary(&self, core: &Core, from: HostId, send: Send<'_>) -> Option<SendFault> {
        let (name, what) = (self.name(from), || self.describe_send(from, send));
        let choose = |kind, count, words: &dyn Fn(u64) -> String| {
            let choice =
                Choice { kind, subject: Some(&name), count, site: Location::caller(), words };
            Some(count)
                .filter(|count| *count > 1)
                .map(|_| core.choose(&choice))
                .filter(|it| *it > 0)
        };
        let split = |number| match number - 1 {
            0 => format!("{} arrived apart from what was written before", what()),
            first => format!("{} arrived in two pieces, split after byte {first}", what()),
        };
        if !send.is_datagram
            && let Some(number) = choose("split", send.length as u64 + 1, &split)
        {
            return Some(SendFault::Late { from_byte: number as usize - 1, by: MICROSECOND });
        }
        let spare = if from == send.to { 0 } else { self.spare_latency.get() / MICROSECOND };
        let late = |micros| {
            format!("{} took {:?} longer", what(), clock::between(0, micros as i64 * MICROSECOND))
        };
        let by = choose("latency", spare as u64 + 1, &late)? as i64 * MICROSECOND;
        self.spare_latency.set(self.spare_latency.get() - by);
        Some(SendFault::Late { from_byte: 0, by })
    }

    pub(super) fn describe_send(&self, from: HostId, send: Send<'_>) -> String {
        let (noun, time) = (if send.is_datagram { "datagram" } else { "write" }, self.elapsed());
        let (from, to) = (self.name(from), self.name(send.to));
        format!("the {noun} of {} byte(s) from {from} to {to} at {time:?}", send.length)
    }
}
