//! UDP: datagrams that are lost when their way is blocked or their receiver is full.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

use rustix::io::Errno;

use super::address::seen_by;
use super::{HostId, Kind, Network, Packet, Payload, Protocol, SendFault, Socket, SocketId};
use crate::clock::Tick;
use crate::sys::Conditions;

const LARGEST_DATAGRAM: usize = 65_507;

/// A receiver keeps this many bytes, counting [`OVERHEAD`] for each datagram.
const BUFFER: usize = 1 << 20;
const OVERHEAD: usize = 256;

#[derive(Default)]
pub(super) struct Datagrams {
    pub(super) peer: Option<SocketAddr>,
    inbox: VecDeque<(SocketAddr, Box<[u8]>)>,
    buffered: usize,
    /// The hosts to which a datagram is late, and when it arrives. Later ones stay behind it.
    late: Vec<(HostId, Tick)>,
}

impl Datagrams {
    #[inline]
    pub(super) fn conditions(&self) -> Conditions {
        Conditions::READABLE.when(!self.inbox.is_empty()) | Conditions::WRITABLE
    }
}

impl Socket {
    #[inline]
    fn datagrams(&mut self) -> Result<&mut Datagrams, Errno> {
        match &mut self.kind {
            Kind::Datagram(datagrams) => Ok(datagrams),
            _ => Err(Errno::OPNOTSUPP),
        }
    }
}

impl Network {
    /// The host that a datagram would go to, if the send would work.
    pub(crate) fn next_datagram(
        &mut self,
        id: SocketId,
        target: Option<SocketAddr>,
    ) -> Option<HostId> {
        let target = target.or(self.sockets.find(id)?.datagrams().ok()?.peer)?;
        self.route(id, target).ok().map(|(to, ..)| to)
    }

    #[inline]
    pub(crate) fn send_datagram(
        &mut self,
        id: SocketId,
        data: &[u8],
        target: Option<SocketAddr>,
        fault: Option<SendFault>,
    ) -> io::Result<usize> {
        let target =
            target.or(self.sockets.get(id)?.datagrams()?.peer).ok_or(Errno::DESTADDRREQ)?;
        if target.port() == 0 {
            return Err(Errno::INVAL.into());
        }
        let (to, source, target) = self.route(id, target)?;
        if data.len() > LARGEST_DATAGRAM {
            return Err(Errno::MSGSIZE.into());
        }
        let socket = self.sockets.get(id)?;
        socket.take_error()?;
        let (from, late) = (socket.host, &mut socket.datagrams()?.late);
        let payload = Payload::Datagram { source, target, data: data.into() };
        let mut packet = Packet { from, to, sender: id, held_by: None, sent_at: self.now, payload };
        late.retain(|(_, arrival)| *arrival > self.now);
        let ahead = late.iter().filter(|(host, _)| *host == to).map(|(_, arrival)| *arrival);
        let mut arrival = ahead.fold(self.wire.arrival(self.now, from, to), Tick::max);
        match fault {
            None => {}
            Some(SendFault::Lost) => return Ok(data.len()),
            Some(SendFault::Late { by, .. }) => {
                arrival = arrival.saturating_add(by);
                late.push((to, arrival));
            }
            Some(SendFault::Held(delay)) => packet.held_by = Some(delay),
            Some(SendFault::Duplicated(delay)) => {
                self.wire.send(arrival, packet.clone());
                packet.held_by = Some(delay);
            }
        }
        self.wire.send(arrival, packet);
        Ok(data.len())
    }

    /// Gives `take` the next datagram, and returns its sender.
    #[inline]
    pub(crate) fn receive_datagram(
        &mut self,
        id: SocketId,
        peek: bool,
        take: impl FnOnce(&[u8]),
    ) -> io::Result<SocketAddr> {
        let socket = self.sockets.get(id)?;
        socket.take_error()?;
        let (is_v6, datagrams) = (socket.local.is_ipv6(), socket.datagrams()?);
        let (source, data) = datagrams.inbox.front().ok_or(Errno::WOULDBLOCK)?;
        take(data);
        let source = seen_by(is_v6, *source);
        if !peek {
            datagrams.buffered -= data.len() + OVERHEAD;
            datagrams.inbox.pop_front();
        }
        Ok(source)
    }

    #[inline]
    pub(super) fn on_datagram(&mut self, mut packet: Packet) {
        let Payload::Datagram { source, target, ref mut data } = packet.payload else { return };
        let id =
            self.ports.find((packet.to, Protocol::Udp), target, source).unwrap_or(SocketId::NONE);
        let receiver = self.sockets.find(id).and_then(|socket| socket.datagrams().ok());
        let Some(receiver) = receiver.filter(|it| it.peer.is_none_or(|peer| peer == source)) else {
            return self.answer(&packet, Payload::Unreachable { receiver: packet.sender, target });
        };
        if receiver.buffered + data.len() + OVERHEAD <= BUFFER {
            receiver.buffered += data.len() + OVERHEAD;
            receiver.inbox.push_back((source, std::mem::take(data)));
            self.sockets.touch(id);
        }
    }

    /// Only a socket that is connected to `target` is told.
    pub(super) fn on_unreachable(&mut self, id: SocketId, target: SocketAddr) {
        if let Some(socket) = self.sockets.find(id)
            && socket.datagrams().is_ok_and(|datagrams| datagrams.peer == Some(target))
        {
            socket.error = Some(Errno::CONNREFUSED);
            self.sockets.touch(id);
        }
    }
}
