//! The packets on their way between hosts, and what blocks them.

use std::collections::VecDeque;
use std::net::SocketAddr;

use super::{HostId, SocketId};
use crate::clock::{MILLISECOND, Tick};

/// Names a cut or a delay for as long as it lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flag {
    SynAck,
    Ack,
    Data,
    Fin,
    Reset,
}

#[derive(Clone)]
pub(crate) enum Payload {
    Syn {
        source: SocketAddr,
        target: SocketAddr,
    },
    /// A stream's bytes go straight to the receiver, which hides them until a segment's `offset`
    /// has passed them. So a segment that overtakes another cannot put a hole in the stream.
    Segment {
        receiver: SocketId,
        flag: Flag,
        offset: u64,
    },
    Datagram {
        source: SocketAddr,
        target: SocketAddr,
        data: Box<[u8]>,
    },
    /// Nobody took a datagram that `receiver` sent to `target`.
    Unreachable {
        receiver: SocketId,
        target: SocketAddr,
    },
}

#[derive(Clone)]
pub(crate) struct Packet {
    pub(crate) from: HostId,
    pub(crate) to: HostId,
    pub(crate) sender: SocketId,
    pub(crate) sent_at: Tick,
    /// A delay that the packet has to sit out.
    pub(crate) held_by: Option<BlockId>,
    pub(crate) payload: Payload,
}

impl Packet {
    /// TCP sends again until a packet gets through.
    fn is_reliable(&self) -> bool {
        matches!(self.payload, Payload::Syn { .. } | Payload::Segment { .. })
    }
}

/// Blocks the links from each of some hosts to each of some others. Both lists are sorted.
struct Cut {
    id: BlockId,
    from: Vec<HostId>,
    to: Vec<HostId>,
}

pub(crate) struct Wire {
    pub(crate) latency: Tick,
    /// By the time of arrival, and then in the order of sending.
    in_flight: VecDeque<(Tick, Packet)>,
    /// What found its way blocked, and is sent again when that ends.
    stalled: Vec<Packet>,
    cuts: Vec<Cut>,
    delays: Vec<BlockId>,
    unpowered: Vec<HostId>,
    blocks: u32,
}

impl Default for Wire {
    fn default() -> Self {
        Self {
            latency: MILLISECOND,
            in_flight: VecDeque::new(),
            stalled: Vec::new(),
            cuts: Vec::new(),
            delays: Vec::new(),
            unpowered: Vec::new(),
            blocks: 0,
        }
    }
}

impl Wire {
    /// When a packet that leaves now would arrive.
    #[inline]
    pub(super) fn arrival(&self, now: Tick, from: HostId, to: HostId) -> Tick {
        if from == to { now } else { now.saturating_add(self.latency) }
    }

    #[inline]
    pub(super) fn send(&mut self, arrival: Tick, packet: Packet) {
        if !packet.is_reliable() && self.is_cut(packet.from, packet.to) {
            return;
        }
        if self.in_flight.back().is_none_or(|(last, _)| *last <= arrival) {
            return self.in_flight.push_back((arrival, packet));
        }
        let place = self.in_flight.partition_point(|(time, _)| *time <= arrival);
        self.in_flight.insert(place, (arrival, packet));
    }

    #[inline]
    pub(crate) fn next_arrival(&self) -> Option<Tick> {
        self.in_flight.front().map(|(time, _)| *time)
    }

    pub(super) fn packets(&self) -> impl Iterator<Item = &Packet> {
        self.in_flight.iter().map(|(_, packet)| packet).chain(&self.stalled)
    }

    /// The next packet that has arrived by `now`.
    #[inline]
    pub(super) fn receive(&mut self, now: Tick) -> Option<Packet> {
        while self.next_arrival()? <= now {
            let (_, packet) = self.in_flight.pop_front()?;
            let is_held = self.is_held(&packet);
            if !is_held && self.is_open(&packet) {
                return Some(packet);
            }
            if is_held || packet.is_reliable() {
                self.stalled.push(packet);
            }
        }
        None
    }

    #[inline]
    fn is_held(&self, packet: &Packet) -> bool {
        packet.held_by.is_some_and(|id| self.delays.contains(&id))
    }

    #[inline]
    fn is_open(&self, packet: &Packet) -> bool {
        !self.is_cut(packet.from, packet.to) && self.unpowered.binary_search(&packet.to).is_err()
    }

    #[inline]
    fn is_cut(&self, from: HostId, to: HostId) -> bool {
        let cuts = |cut: &Cut| cut.from.binary_search(&from).and(cut.to.binary_search(&to)).is_ok();
        from != to && self.cuts.iter().any(cuts)
    }

    pub(crate) fn new_block(&mut self) -> BlockId {
        self.blocks += 1;
        BlockId(self.blocks)
    }

    pub(crate) fn cut(&mut self, id: BlockId, from: &[HostId], to: &[HostId]) {
        let [from, to] = [from, to].map(|hosts| {
            let mut hosts = hosts.to_vec();
            hosts.sort_unstable();
            hosts
        });
        self.cuts.push(Cut { id, from, to });
    }

    /// Starts a delay, which holds the packets that name it.
    pub(crate) fn delay(&mut self) -> BlockId {
        let id = self.new_block();
        self.delays.push(id);
        id
    }

    pub(crate) fn unblock(&mut self, now: Tick, id: BlockId) {
        self.cuts.retain(|cut| cut.id != id);
        self.delays.retain(|delay| *delay != id);
        self.resend_stalled(now);
    }

    pub(crate) fn set_power(&mut self, now: Tick, host: HostId, has_power: bool) {
        match (self.unpowered.binary_search(&host), has_power) {
            (Ok(place), true) => {
                self.unpowered.remove(place);
                self.resend_stalled(now);
            }
            (Err(place), false) => {
                self.unpowered.insert(place, host);
                // Only the host's own memory had these. A delayed packet is out on the network.
                self.stalled.retain(|packet| packet.from != host || packet.held_by.is_some());
            }
            _ => {}
        }
    }

    fn resend_stalled(&mut self, now: Tick) {
        for packet in std::mem::take(&mut self.stalled) {
            if self.is_held(&packet) || packet.is_reliable() && !self.is_open(&packet) {
                self.stalled.push(packet);
            } else {
                self.send(self.arrival(now, packet.from, packet.to), packet);
            }
        }
    }
}
