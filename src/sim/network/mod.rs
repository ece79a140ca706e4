//! The hosts' sockets, as a kernel keeps them: every operation ends at once or would block, and a
//! poller reports readiness. Errors and corner cases follow Linux.

mod address;
mod ports;
mod tcp;
mod udp;
mod wire;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

pub(crate) use address::{HostId, MOST_HOSTS};
pub(crate) use ports::Protocol;
use rustix::io::Errno;
pub(crate) use wire::{BlockId, Flag, Packet, Payload};

use crate::clock::Tick;
use crate::sys::{Conditions, Interest, Report, Trigger};
use crate::util::Pages;

/// Names a socket until it is closed, and no other afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SocketId {
    slot: u32,
    serial: u32,
}

impl SocketId {
    pub(super) const NONE: Self = Self { slot: u32::MAX, serial: 0 };
}

/// How one send departs from the usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SendFault {
    /// The bytes from this one on take so much longer. What is sent later stays behind them.
    Late {
        from_byte: usize,
        by: Tick,
    },
    /// The packet, and on a stream all that follows, waits for a delay to end.
    Held(BlockId),
    Lost,
    /// A second copy of the datagram waits for a delay to end.
    Duplicated(BlockId),
}

enum Kind {
    /// A TCP socket that neither listens nor connects yet.
    Fresh,
    Listener(tcp::Listener),
    Stream(tcp::Stream),
    Datagram(udp::Datagrams),
}

/// What the poller wants to hear of a socket.
#[derive(Clone, Copy)]
struct Watch {
    key: usize,
    interest: Interest,
    trigger: Trigger,
}

struct Socket {
    id: SocketId,
    host: HostId,
    /// The port is zero until the socket is bound.
    local: SocketAddr,
    /// Whether [`ports::Ports`] lists the socket. An accepted one uses its listener's port.
    has_port: bool,
    error: Option<Errno>,
    watch: Option<Watch>,
    /// Whether the socket is in [`Sockets::changed`].
    has_changed: bool,
    kind: Kind,
}

impl Socket {
    fn place(&self) -> (HostId, Protocol) {
        let is_udp = matches!(self.kind, Kind::Datagram(_));
        (self.host, if is_udp { Protocol::Udp } else { Protocol::Tcp })
    }

    fn take_error(&mut self) -> Result<(), Errno> {
        self.error.take().map_or(Ok(()), Err)
    }

    #[inline]
    fn conditions(&self) -> Conditions {
        let conditions = match &self.kind {
            Kind::Fresh => Conditions::WRITABLE | Conditions::HUNG_UP,
            Kind::Listener(listener) => listener.conditions(),
            Kind::Stream(stream) => stream.conditions(),
            Kind::Datagram(datagrams) => datagrams.conditions(),
        };
        conditions | Conditions::FAILED.when(self.error.is_some())
    }
}

#[derive(Default)]
struct Sockets {
    table: Pages<Socket>,
    opened: u32,
    /// Those that the next poll has to look at, in the order in which they changed.
    changed: Vec<SocketId>,
}

impl Sockets {
    #[inline]
    fn find(&mut self, id: SocketId) -> Option<&mut Socket> {
        self.table.get_mut(id.slot).filter(|socket| socket.id == id)
    }

    /// A handle outlives its socket only if the socket's host has gone down.
    #[inline]
    fn get(&mut self, id: SocketId) -> Result<&mut Socket, Errno> {
        self.find(id).ok_or(Errno::CONNABORTED)
    }

    fn insert(&mut self, host: HostId, local: SocketAddr, kind: Kind) -> SocketId {
        let slot = self.table.insert(Socket {
            id: SocketId::NONE,
            host,
            local,
            has_port: false,
            error: None,
            watch: None,
            has_changed: false,
            kind,
        });
        self.opened = self.opened.wrapping_add(1);
        let id = SocketId { slot, serial: self.opened };
        self.table.get_mut(slot).expect("it was inserted just now").id = id;
        id
    }

    /// Has the next poll look at a socket whose readiness may have changed.
    #[inline]
    fn touch(&mut self, id: SocketId) {
        if let Some(socket) = self.find(id)
            && socket.watch.is_some()
            && !std::mem::replace(&mut socket.has_changed, true)
        {
            self.changed.push(id);
        }
    }
}

#[derive(Default)]
pub(crate) struct Network {
    /// The world sets this before each operation.
    pub(super) now: Tick,
    pub(super) hosts: usize,
    pub(super) wire: wire::Wire,
    sockets: Sockets,
    ports: ports::Ports,
    /// Reports for the sockets that went down with their hosts, which other hosts' tasks may hold.
    closed_reports: Vec<Report>,
    has_had_streams: bool,
}

impl Network {
    pub(crate) fn open(&mut self, host: HostId, protocol: Protocol, is_v6: bool) -> SocketId {
        let kind = match protocol {
            Protocol::Tcp => Kind::Fresh,
            Protocol::Udp => Kind::Datagram(udp::Datagrams::default()),
        };
        let nowhere =
            if is_v6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        self.sockets.insert(host, SocketAddr::new(nowhere, 0), kind)
    }

    pub(crate) fn bind(
        &mut self,
        id: SocketId,
        address: SocketAddr,
        shares_port: bool,
    ) -> io::Result<()> {
        let socket = self.sockets.get(id)?;
        if socket.local.port() != 0 {
            return Err(Errno::INVAL.into());
        }
        if socket.local.is_ipv6() != address.is_ipv6() {
            return Err(if address.is_ipv6() { Errno::AFNOSUPPORT } else { Errno::INVAL }.into());
        }
        if !address::is_local(address.ip()) && HostId::of(address.ip()) != Some(socket.host) {
            return Err(Errno::ADDRNOTAVAIL.into());
        }
        let port = self.ports.bind(socket.place(), address, (id, shares_port))?;
        (socket.local, socket.has_port) = (SocketAddr::new(address.ip(), port), true);
        Ok(())
    }

    fn bind_if_unbound(&mut self, id: SocketId) -> io::Result<()> {
        let local = self.sockets.get(id)?.local;
        if local.port() == 0 { self.bind(id, local, false) } else { Ok(()) }
    }

    /// Binds the socket if need be. Returns the host that `target` means to it, and the source and
    /// target that its packets carry.
    fn route(
        &mut self,
        id: SocketId,
        target: SocketAddr,
    ) -> io::Result<(HostId, SocketAddr, SocketAddr)> {
        let socket = self.sockets.get(id)?;
        if target.is_ipv6() && socket.local.is_ipv4() {
            return Err(Errno::AFNOSUPPORT.into());
        }
        let (from, target) = (socket.host, address::destination(target));
        let to = match HostId::of(target.ip()) {
            Some(to) if to.index() < self.hosts => to,
            None if address::is_local(target.ip()) => from,
            _ => {
                let message = format!("no host has the address {} in this simulation", target.ip());
                return Err(io::Error::new(io::ErrorKind::NetworkUnreachable, message));
            }
        };
        self.bind_if_unbound(id)?;
        let source = address::source(from, self.sockets.get(id)?.local, target.ip());
        if to != from && address::is_local(source.ip()) {
            return Err(Errno::INVAL.into());
        }
        Ok((to, source, target))
    }

    pub(crate) fn connect(&mut self, id: SocketId, target: SocketAddr) -> io::Result<()> {
        let (to, source, target) = self.route(id, target)?;
        let socket = self.sockets.get(id)?;
        socket.local = address::seen_by(socket.local.is_ipv6(), source);
        match &mut socket.kind {
            Kind::Datagram(datagrams) => datagrams.peer = Some(target),
            Kind::Fresh => self.dial(id, to, source, target)?,
            Kind::Listener(_) | Kind::Stream(_) => return Err(Errno::ISCONN.into()),
        }
        Ok(())
    }

    pub(crate) fn host_of(&mut self, id: SocketId) -> Option<HostId> {
        self.sockets.find(id).map(|socket| socket.host)
    }

    pub(crate) fn local_addr(&mut self, id: SocketId) -> io::Result<SocketAddr> {
        Ok(self.sockets.get(id)?.local)
    }

    pub(crate) fn peer_addr(&mut self, id: SocketId) -> io::Result<SocketAddr> {
        let socket = self.sockets.get(id)?;
        let peer = match &socket.kind {
            Kind::Stream(stream) => stream.peer_addr(),
            Kind::Datagram(datagrams) => datagrams.peer,
            Kind::Fresh | Kind::Listener(_) => None,
        };
        Ok(address::seen_by(socket.local.is_ipv6(), peer.ok_or(Errno::NOTCONN)?))
    }

    pub(crate) fn take_error(&mut self, id: SocketId) -> io::Result<Option<io::Error>> {
        Ok(self.sockets.get(id)?.error.take().map(Into::into))
    }

    pub(crate) fn conditions(&mut self, id: SocketId) -> Conditions {
        self.sockets.find(id).map_or(Conditions::HUNG_UP | Conditions::FAILED, |it| it.conditions())
    }

    /// How many bytes of a stream have arrived and wait to be read.
    pub(crate) fn unread(&mut self, id: SocketId) -> usize {
        self.sockets.stream(id).map_or(0, |stream| stream.readable())
    }

    pub(crate) fn watch(&mut self, id: SocketId, key: usize, interest: Interest, trigger: Trigger) {
        let watch = interest.contains(&true).then_some(Watch { key, interest, trigger });
        match self.sockets.find(id) {
            Some(socket) => socket.watch = watch,
            None => self.closed_reports.extend(watch.map(closed_report)),
        }
        self.sockets.touch(id);
    }

    /// Has the next poll report a socket that is ready, although nothing has changed.
    pub(super) fn report_again(&mut self, id: SocketId) {
        self.sockets.touch(id);
    }

    /// Whether a poll may have anything to report although no packet is due.
    #[inline]
    pub(super) fn has_changes(&self) -> bool {
        !self.sockets.changed.is_empty() || !self.closed_reports.is_empty()
    }

    /// Appends a report for each watched socket that is ready.
    #[inline]
    pub(super) fn poll(&mut self, reports: &mut Vec<Report>) {
        let Sockets { table, changed, .. } = &mut self.sockets;
        changed.retain(|id| {
            let Some(socket) = table.get_mut(id.slot).filter(|it| it.id == *id) else {
                return false;
            };
            let watch = socket.watch.filter(|watch| {
                let ready = socket.conditions().answers(watch.interest);
                let is_ready = ready != [false; 2];
                if is_ready {
                    reports.push(Report { key: watch.key, ready, is_urgent: false });
                }
                is_ready
            });
            // As epoll does, look again at the next poll.
            socket.has_changed = watch.is_some_and(|watch| watch.trigger == Trigger::Level);
            socket.has_changed
        });
        reports.append(&mut self.closed_reports);
    }

    /// Takes the next packet that has arrived. The caller passes it to [`Self::deliver`].
    #[inline]
    pub(super) fn next_packet(&mut self) -> Option<Packet> {
        self.wire.receive(self.now)
    }

    #[inline]
    pub(super) fn deliver(&mut self, packet: Packet) {
        match packet.payload {
            Payload::Syn { .. } => self.on_syn(packet),
            Payload::Segment { receiver, flag, offset } => {
                self.on_segment(&packet, receiver, flag, offset)
            }
            Payload::Datagram { .. } => self.on_datagram(packet),
            Payload::Unreachable { receiver, target } => self.on_unreachable(receiver, target),
        }
    }

    /// Sends `payload` back to where `packet` came from.
    fn answer(&mut self, packet: &Packet, payload: Payload) {
        let (from, to) = (packet.to, packet.from);
        let answer =
            Packet { from, to, sender: SocketId::NONE, held_by: None, sent_at: self.now, payload };
        self.wire.send(self.wire.arrival(self.now, from, to), answer);
    }

    /// With `aborts` a connection is reset, as with a linger time of zero.
    pub(crate) fn close(&mut self, id: SocketId, aborts: bool) {
        self.notify_peers_of_close(id, aborts);
        self.remove(id);
    }

    fn remove(&mut self, id: SocketId) {
        if self.sockets.find(id).is_some() {
            let socket = self.sockets.table.remove(id.slot);
            if socket.has_port {
                self.ports.release(socket.place(), socket.local.port(), id);
            }
        }
    }

    /// Closes all of a host's sockets. Without power, their peers hear nothing of that.
    pub(super) fn close_host(&mut self, host: HostId, has_power: bool) {
        let own = self.sockets.table.iter().filter(|(_, socket)| socket.host == host);
        for (id, watch) in Vec::from_iter(own.map(|(_, socket)| (socket.id, socket.watch))) {
            self.closed_reports.extend(watch.map(closed_report));
            if has_power { self.close(id, false) } else { self.remove(id) }
        }
    }
}

fn closed_report(watch: Watch) -> Report {
    Report { key: watch.key, ready: [true; 2], is_urgent: false }
}
