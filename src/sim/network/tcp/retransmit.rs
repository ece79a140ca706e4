//! What TCP's timers send to a host that has lost power.
//!
//! The wire keeps a packet until it gets through, so no stream needs a timer. But a power cut takes
//! away answers that peers are waiting for, and real peers would go on asking.

use std::collections::BTreeSet;

use super::{State, Stream};
use crate::sim::network::{Flag, HostId, Kind, Network, Payload, Socket, SocketId, address};

impl Stream {
    /// Whether this end needs `host` to answer a handshake or to open the window.
    fn is_waiting_on(&self, host: HostId) -> bool {
        self.peer_host == host && !self.is_over() && (self.state != State::Open || !self.has_room())
    }
}

impl Network {
    /// Has each stream that waits on `host` ask again. The packets stall until `host` has power.
    pub(in crate::sim) fn retransmit_to(&mut self, host: HostId) {
        let waiting = self.sockets.table.iter().filter_map(|(_, socket)| match &socket.kind {
            Kind::Stream(stream) if stream.is_waiting_on(host) => Some(socket.id),
            _ => None,
        });
        let waiting = Vec::from_iter(waiting);
        if waiting.is_empty() {
            return;
        }
        // A handshake that still has a packet on its way goes on by itself.
        let mut under_way = BTreeSet::<SocketId>::new();
        for packet in self.wire.packets() {
            under_way.insert(packet.sender);
            if let Payload::Segment { receiver, .. } = packet.payload {
                under_way.insert(receiver);
            }
        }
        for id in waiting {
            self.ask_again(id, under_way.contains(&id));
        }
    }

    /// Probes a full window, or repeats a handshake's last step unless a packet `is_under_way`.
    fn ask_again(&mut self, id: SocketId, is_under_way: bool) {
        let Some(Socket { host, local, kind: Kind::Stream(stream), .. }) = self.sockets.find(id)
        else {
            return;
        };
        match stream.state {
            State::Open => self.send_segment(id, Flag::Data, None, 0),
            State::Answering { .. } if !is_under_way => {
                self.send_segment(id, Flag::SynAck, None, 0)
            }
            State::Connecting if !is_under_way => {
                let (to, target) = (stream.peer_host, stream.peer_addr);
                let source = address::source(*host, *local, target.ip());
                drop(self.dial(id, to, source, target));
            }
            _ => {}
        }
    }
}
