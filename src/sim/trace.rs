//! What a simulation tells traces and timelines: messages, faults and restarts, by host.

use std::fmt;

use super::network::{Flag, HostId, Packet, Payload};
use super::world::{Status, World};
use crate::clock;
use crate::runtime::Core;
use crate::runtime::observe::{Event, HostEvent, HostEventKind, HostName};

/// So many bytes of a message are shown, and so many items of a list.
const MOST_BYTES: usize = 32;
const MOST_LISTED: usize = 5;

/// The start of a message, on one line and with no terminal escapes.
fn preview(length: usize, bytes: impl Iterator<Item = u8>) -> String {
    let start = Vec::from_iter(bytes.take(MOST_BYTES));
    let more = if length > start.len() { "..." } else { "" };
    format!("{length} byte(s) \"{}\"{more}", start.escape_ascii())
}

/// `a, b and c`, unless there are no items.
pub(super) fn list(items: impl ExactSizeIterator<Item = String>) -> Option<String> {
    let more = items.len().saturating_sub(MOST_LISTED);
    let mut shown = Vec::from_iter(items.take(MOST_LISTED));
    shown.extend((more > 0).then(|| format!("{more} more")));
    let last = shown.pop()?;
    Some(if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) })
}

impl World {
    #[inline]
    pub(super) fn is_traced(core: &Core) -> bool {
        core.tasks.observers.wants_details()
    }

    fn host_name(&self, host: HostId) -> HostName {
        HostName { number: host.0, name: self.name(host) }
    }

    pub(super) fn tell(
        &self,
        core: &Core,
        host: HostId,
        kind: HostEventKind,
        text: fmt::Arguments<'_>,
    ) {
        if Self::is_traced(core) {
            let event = HostEvent { host: self.host_name(host), kind, time: self.elapsed(), text };
            core.tasks.observers.tell(|| Event::Host(&event));
        }
    }

    pub(super) fn tell_here(&self, host: HostId, kind: HostEventKind, text: fmt::Arguments<'_>) {
        Self::with(self.home, |core, _| self.tell(core, host, kind, text));
    }

    /// Tells of one end of the time for which a host is down, if it is.
    pub(super) fn tell_of_outage(&self, core: &Core, host: HostId, end: fn(u64) -> HostEventKind) {
        let text = match self.machine(host, |machine| machine.status) {
            Status::Up => return,
            Status::Killed => "killed",
            Status::Unpowered => "without power",
        };
        self.tell(core, host, end(!u64::from(host.0)), format_args!("{text}"));
    }

    /// Tells of a packet that is about to be delivered, unless it is only part of a handshake.
    pub(super) fn tell_of_packet(&self, core: &Core, packet: &Packet) {
        let text = match &packet.payload {
            Payload::Syn { target, .. } => format!("a connect to port {}", target.port()),
            Payload::Segment { receiver, flag: Flag::Data, offset } => {
                let mut network = self.network.borrow_mut();
                match network.newly_arriving(*receiver, *offset) {
                    Some(bytes) if bytes.len() > 0 => preview(bytes.len(), bytes),
                    Some(_) => return,
                    None => "data for a connection that is gone".to_owned(),
                }
            }
            Payload::Segment { flag: Flag::Fin, .. } => "the end of a stream".to_owned(),
            Payload::Segment { flag: Flag::Reset, .. } => "a reset".to_owned(),
            Payload::Datagram { target, data, .. } => {
                format!("{} on port {}", preview(data.len(), data.iter().copied()), target.port())
            }
            Payload::Segment { .. } | Payload::Unreachable { .. } => return,
        };
        let kind = HostEventKind::Message {
            from: self.host_name(packet.from),
            sent: clock::between(self.began, packet.sent_at),
        };
        self.tell(core, packet.to, kind, format_args!("{text}"));
    }

    /// `a, b and c`.
    pub(super) fn list(&self, hosts: &[HostId]) -> String {
        list(hosts.iter().map(|it| self.name(*it).to_string())).unwrap_or_else(|| "no host".into())
    }
}
