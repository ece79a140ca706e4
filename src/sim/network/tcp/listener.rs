//! TCP listeners: the server's side of a handshake, and the backlog.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

use rustix::io::Errno;

use super::{State, Stream};
use crate::sim::network::address::seen_by;
use crate::sim::network::{
    Flag, Kind, Network, Packet, Payload, Protocol, Socket, SocketId, Sockets,
};
use crate::sys::Conditions;

/// As on Linux, whatever a listener asks for.
const LONGEST_BACKLOG: usize = 4096;

pub(in crate::sim::network) struct Listener {
    /// The connections that have been made and not accepted.
    ready: VecDeque<SocketId>,
    /// Those whose handshake is under way.
    handshakes: Vec<SocketId>,
    backlog: usize,
    /// The clients that found the backlog full, and keep trying.
    refused: VecDeque<Packet>,
}

impl Listener {
    pub(in crate::sim::network) fn conditions(&self) -> Conditions {
        Conditions::READABLE.when(!self.ready.is_empty())
    }
}

impl Sockets {
    fn listener(&mut self, id: SocketId) -> Result<&mut Listener, Errno> {
        match &mut self.get(id)?.kind {
            Kind::Listener(listener) => Ok(listener),
            _ => Err(Errno::INVAL),
        }
    }
}

impl Network {
    pub(crate) fn listen(&mut self, id: SocketId, backlog: usize) -> io::Result<()> {
        if self.sockets.listener(id).is_ok() {
            return Ok(());
        }
        self.bind_if_unbound(id)?;
        // Linux takes one more than it is asked to.
        let backlog = backlog.min(LONGEST_BACKLOG) + 1;
        let (ready, handshakes, refused) = Default::default();
        self.sockets.get(id)?.kind =
            Kind::Listener(Listener { ready, handshakes, backlog, refused });
        Ok(())
    }

    pub(crate) fn accept(&mut self, id: SocketId) -> io::Result<(SocketId, SocketAddr)> {
        let listener = self.sockets.listener(id)?;
        let accepted = listener.ready.pop_front().ok_or(Errno::WOULDBLOCK)?;
        self.admit_next(id);
        let is_v6 = self.sockets.get(accepted)?.local.is_ipv6();
        Ok((accepted, seen_by(is_v6, self.sockets.stream(accepted)?.peer_addr)))
    }

    pub(in crate::sim::network) fn on_syn(&mut self, syn: Packet) {
        let Payload::Syn { source, target } = syn.payload else { return };
        let found = self.ports.find((syn.to, Protocol::Tcp), target, source);
        let Some(Socket { id: listener, local, kind: Kind::Listener(queues), .. }) =
            found.and_then(|id| self.sockets.find(id))
        else {
            return self.refuse(&syn);
        };
        if queues.ready.len() + queues.handshakes.len() >= queues.backlog {
            return queues.refused.push_back(syn);
        }
        let (listener, local) = (*listener, seen_by(local.is_ipv6(), target));
        let stream = Stream::new(State::Answering { listener }, syn.sender, syn.from, source);
        let id = self.sockets.insert(syn.to, local, Kind::Stream(stream));
        self.sockets.listener(listener).expect("it was there just now").handshakes.push(id);
        self.send_segment(id, Flag::SynAck, None, 0);
    }

    pub(super) fn complete_handshake(&mut self, listener: SocketId, id: SocketId) {
        self.end_handshake(listener, id).ready.push_back(id);
        self.sockets.touch(listener);
    }

    /// The client of a handshake has gone.
    pub(super) fn abandon_handshake(&mut self, listener: SocketId, id: SocketId) {
        self.end_handshake(listener, id);
        self.remove(id);
        self.admit_next(listener);
    }

    /// Gives a place in the backlog that has come free to the client that has waited longest.
    fn admit_next(&mut self, listener: SocketId) {
        let Ok(listener) = self.sockets.listener(listener) else { return };
        if let Some(syn) = listener.refused.pop_front() {
            self.on_syn(syn);
        }
    }

    fn end_handshake(&mut self, listener: SocketId, id: SocketId) -> &mut Listener {
        let listener = self.sockets.listener(listener).expect("a handshake ends with its listener");
        let place = listener.handshakes.iter().position(|other| *other == id);
        listener.handshakes.remove(place.expect("its handshake is under way"));
        listener
    }

    /// Turns away every client that has not been accepted.
    pub(super) fn close_listener(&mut self, id: SocketId) {
        let Ok(listener) = self.sockets.listener(id) else { return };
        let refused = std::mem::take(&mut listener.refused);
        let unaccepted =
            Vec::from_iter(listener.ready.drain(..).chain(listener.handshakes.drain(..)));
        refused.iter().for_each(|syn| self.refuse(syn));
        for stream in unaccepted {
            self.send_segment(stream, Flag::Reset, None, 0);
            self.remove(stream);
        }
    }
}
