//! TCP: a reliable stream with a handshake, a window, half close and resets.

mod listener;
mod retransmit;

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;

pub(super) use listener::Listener;
use rustix::io::Errno;

use super::wire::Flag;
use super::{BlockId, HostId, Kind, Network, Packet, Payload, SendFault, SocketId, Sockets};
use crate::clock::Tick;
use crate::sys::Conditions;
use crate::util::append_slices;

/// The bytes that one end may have written and the other has yet to read.
const WINDOW: usize = 256 << 10;

#[cfg(unix)]
const BROKEN_PIPE: Errno = Errno::PIPE;
#[cfg(not(unix))]
const BROKEN_PIPE: Errno = Errno::SHUTDOWN;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Connecting,
    /// The server's end, until the client has acknowledged it.
    Answering {
        listener: SocketId,
    },
    Open,
    Reset,
}

pub(super) struct Stream {
    state: State,
    peer: SocketId,
    peer_host: HostId,
    peer_addr: SocketAddr,
    /// All that the peer has written and this end has not read, whether or not it has arrived.
    inbox: VecDeque<u8>,
    /// Offsets into what the peer has written.
    read: u64,
    arrived: u64,
    written: u64,
    /// How much of the window this end's writes take up.
    unread_by_peer: usize,
    has_fin: bool,
    has_sent_fin: bool,
    /// No packet may arrive before one that was sent earlier.
    last_arrival: Tick,
    held_by: Option<BlockId>,
}

impl Stream {
    fn new(state: State, peer: SocketId, peer_host: HostId, peer_addr: SocketAddr) -> Self {
        Self {
            state,
            peer,
            peer_host,
            peer_addr,
            inbox: VecDeque::new(),
            read: 0,
            arrived: 0,
            written: 0,
            unread_by_peer: 0,
            has_fin: false,
            has_sent_fin: false,
            last_arrival: Tick::MIN,
            held_by: None,
        }
    }

    #[inline]
    pub(super) fn readable(&self) -> usize {
        (self.arrived - self.read) as usize
    }

    /// As on Linux, a writer is woken only when there is room for a good deal.
    #[inline]
    fn has_room(&self) -> bool {
        self.unread_by_peer <= WINDOW / 3 * 2
    }

    #[inline]
    fn is_over(&self) -> bool {
        self.state == State::Reset || self.has_fin && self.has_sent_fin
    }

    pub(super) fn peer_addr(&self) -> Option<SocketAddr> {
        (self.state == State::Open && !self.is_over()).then_some(self.peer_addr)
    }

    #[inline]
    pub(super) fn conditions(&self) -> Conditions {
        let is_ended = self.has_fin || self.is_over();
        let may_write = self.state == State::Open && self.has_room();
        Conditions::READABLE.when(self.readable() > 0 || is_ended)
            | Conditions::WRITABLE.when(may_write || self.has_sent_fin || self.is_over())
            | Conditions::READ_CLOSED.when(is_ended)
            | Conditions::HUNG_UP.when(self.is_over())
    }
}

impl Sockets {
    #[inline]
    pub(super) fn stream(&mut self, id: SocketId) -> Result<&mut Stream, Errno> {
        match &mut self.get(id)?.kind {
            Kind::Stream(stream) => Ok(stream),
            _ => Err(Errno::NOTCONN),
        }
    }
}

impl Network {
    pub(super) fn dial(
        &mut self,
        id: SocketId,
        to: HostId,
        source: SocketAddr,
        target: SocketAddr,
    ) -> io::Result<()> {
        self.has_had_streams = true;
        let socket = self.sockets.get(id)?;
        socket.kind = Kind::Stream(Stream::new(State::Connecting, SocketId::NONE, to, target));
        let (from, payload) = (socket.host, Payload::Syn { source, target });
        let syn = Packet { from, to, sender: id, held_by: None, sent_at: self.now, payload };
        self.wire.send(self.wire.arrival(self.now, from, to), syn);
        Ok(())
    }

    /// Gives `take` up to `most` bytes, in two pieces.
    #[inline]
    pub(crate) fn read(
        &mut self,
        id: SocketId,
        (most, peek): (usize, bool),
        mut take: impl FnMut(&[u8]),
    ) -> io::Result<usize> {
        let stream = self.sockets.stream(id)?;
        let count = stream.readable().min(most);
        if count == 0 && most > 0 && !stream.has_fin {
            let is_over = stream.is_over();
            self.sockets.get(id)?.take_error()?;
            return if is_over { Ok(0) } else { Err(Errno::WOULDBLOCK.into()) };
        }
        let (front, back) = stream.inbox.as_slices();
        let from_front = count.min(front.len());
        take(&front[..from_front]);
        take(&back[..count - from_front]);
        if !peek {
            stream.inbox.drain(..count);
            stream.read += count as u64;
            let peer = stream.peer;
            if let Ok(writer) = self.sockets.stream(peer) {
                let had_room = writer.has_room();
                writer.unread_by_peer -= count;
                if !had_room && writer.has_room() {
                    self.sockets.touch(peer);
                }
            }
        }
        Ok(count)
    }

    /// The peer's host, and how much of `length` bytes a write would take, if the write would send.
    pub(crate) fn next_write(&mut self, id: SocketId, length: usize) -> Option<(HostId, usize)> {
        let stream = self.sockets.stream(id).ok()?;
        let count = length.min(WINDOW - stream.unread_by_peer);
        (stream.state == State::Open && !stream.has_sent_fin && count > 0)
            .then_some((stream.peer_host, count))
    }

    #[inline]
    pub(crate) fn write(
        &mut self,
        id: SocketId,
        data: &[io::IoSlice<'_>],
        fault: Option<SendFault>,
    ) -> io::Result<usize> {
        self.sockets.get(id)?.take_error()?;
        let stream = self.sockets.stream(id)?;
        if stream.has_sent_fin || stream.state == State::Reset {
            return Err(BROKEN_PIPE.into());
        }
        let length: usize = data.iter().map(|slice| slice.len()).sum();
        let count = length.min(WINDOW - stream.unread_by_peer);
        if stream.state != State::Open || count == 0 && length > 0 {
            return Err(Errno::WOULDBLOCK.into());
        }
        if count == 0 {
            return Ok(0);
        }
        stream.unread_by_peer += count;
        let (peer, start) = (stream.peer, stream.written);
        stream.written += count as u64;
        if let Some(SendFault::Held(delay)) = fault {
            stream.held_by = Some(delay);
        }
        if let Ok(reader) = self.sockets.stream(peer)
            && reader.state != State::Reset
        {
            append_slices(&mut reader.inbox, data, count);
        }
        let mut lateness = 0;
        if let Some(SendFault::Late { from_byte, by }) = fault {
            self.send_segment(id, Flag::Data, Some(start + from_byte as u64), 0);
            lateness = by;
        }
        self.send_segment(id, Flag::Data, None, lateness);
        Ok(count)
    }

    pub(crate) fn stop_writing(&mut self, id: SocketId) -> io::Result<()> {
        let stream = self.sockets.stream(id)?;
        if stream.is_over() {
            return Err(Errno::NOTCONN.into());
        }
        if !std::mem::replace(&mut stream.has_sent_fin, true) {
            self.send_segment(id, Flag::Fin, None, 0);
            self.sockets.touch(id);
        }
        Ok(())
    }

    /// Without an `offset`, the segment brings all that has been written.
    #[inline]
    fn send_segment(&mut self, id: SocketId, flag: Flag, offset: Option<u64>, lateness: Tick) {
        let Some(super::Socket { host, kind: Kind::Stream(stream), .. }) = self.sockets.find(id)
        else {
            return;
        };
        let (from, to) = (*host, stream.peer_host);
        let arrival = self.wire.arrival(self.now, from, to).max(stream.last_arrival);
        stream.last_arrival = arrival.saturating_add(lateness);
        let payload = Payload::Segment {
            receiver: stream.peer,
            flag,
            offset: offset.unwrap_or(stream.written),
        };
        self.wire.send(
            stream.last_arrival,
            Packet { from, to, sender: id, held_by: stream.held_by, sent_at: self.now, payload },
        );
    }

    /// Tells the peers of a socket that is about to be closed.
    pub(super) fn notify_peers_of_close(&mut self, id: SocketId, aborts: bool) {
        let Some(socket) = self.sockets.find(id) else { return };
        match &mut socket.kind {
            Kind::Stream(stream) if matches!(stream.state, State::Connecting | State::Reset) => {}
            Kind::Stream(stream) if !stream.is_over() && (aborts || stream.readable() > 0) => {
                self.send_segment(id, Flag::Reset, None, 0);
            }
            Kind::Stream(_) => drop(self.stop_writing(id)),
            Kind::Listener(_) => self.close_listener(id),
            Kind::Fresh | Kind::Datagram(_) => {}
        }
    }

    fn refuse(&mut self, packet: &Packet) {
        self.answer(
            packet,
            Payload::Segment { receiver: packet.sender, flag: Flag::Reset, offset: 0 },
        );
    }

    #[inline]
    pub(super) fn on_segment(&mut self, packet: &Packet, id: SocketId, flag: Flag, offset: u64) {
        let Some(stream) = self.sockets.stream(id).ok().filter(|it| it.state != State::Reset)
        else {
            // The end of a stream whose reader has gone loses nothing.
            if !matches!(flag, Flag::Reset | Flag::Fin) {
                self.refuse(packet);
            }
            return;
        };
        stream.arrived = stream.arrived.max(offset);
        stream.has_fin |= flag == Flag::Fin;
        match (flag, stream.state) {
            (Flag::Reset, _) => return self.on_reset(id),
            (_, State::Connecting) => {
                (stream.state, stream.peer) = (State::Open, packet.sender);
                self.send_segment(id, Flag::Ack, None, 0);
            }
            (_, State::Answering { listener }) => {
                stream.state = State::Open;
                self.complete_handshake(listener, id);
            }
            _ => {}
        }
        self.sockets.touch(id);
    }

    fn on_reset(&mut self, id: SocketId) {
        let Some(super::Socket { error, kind: Kind::Stream(stream), .. }) = self.sockets.find(id)
        else {
            return;
        };
        *error = match stream.state {
            State::Answering { listener } => return self.abandon_handshake(listener, id),
            _ if stream.is_over() => return,
            State::Connecting => Some(Errno::CONNREFUSED),
            _ if stream.has_fin => Some(BROKEN_PIPE),
            _ => Some(Errno::CONNRESET),
        };
        stream.state = State::Reset;
        stream.inbox.truncate(stream.readable());
        self.sockets.touch(id);
    }

    /// Resets both ends of a connection at once, as a firewall may. What is on its way is lost.
    pub(crate) fn reset(&mut self, id: SocketId) {
        if let Ok(peer) = self.sockets.stream(id).map(|stream| stream.peer) {
            self.on_reset(id);
            self.on_reset(peer);
        }
    }

    /// The bytes that a segment with this offset brings, if their stream is still there.
    pub(crate) fn newly_arriving(
        &mut self,
        id: SocketId,
        offset: u64,
    ) -> Option<impl ExactSizeIterator<Item = u8>> {
        let stream = self.sockets.stream(id).ok().filter(|stream| stream.state != State::Reset)?;
        let end = (offset.max(stream.arrived) - stream.read) as usize;
        Some(stream.inbox.range(stream.readable()..end).copied())
    }

    pub(crate) fn has_had_streams(&self) -> bool {
        self.has_had_streams
    }

    /// The open ends of connections between hosts, each with its own host and the other.
    pub(crate) fn connections(&self) -> impl Iterator<Item = (SocketId, HostId, HostId)> {
        self.sockets.table.iter().filter_map(move |(_, socket)| match &socket.kind {
            Kind::Stream(stream) if stream.peer_host != socket.host => {
                stream.peer_addr().map(|_| (socket.id, socket.host, stream.peer_host))
            }
            _ => None,
        })
    }
}
