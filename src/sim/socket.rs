//! A simulated socket, with the operations that `net` asks of a system one.

use std::io::{self, IoSlice};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use socket2::{Domain, SockAddr, Type};

use super::chaos::{Send, SendOutcome};
use super::network::{Network, Protocol, SendFault, SocketId};
use super::world::World;
use crate::runtime::remote::LoopId;
use crate::runtime::{Core, current, not_simulated, simulated_loop};
use crate::sys::simulated::Addresses;
use crate::sys::{Conditions, Interest, SimulatedDescriptor, Trigger};

/// Names a socket from any thread. Only its own loop can act on it.
#[derive(Clone, Copy)]
struct Key {
    home: LoopId,
    id: SocketId,
}

pub(crate) struct Socket {
    key: Key,
    protocol: Protocol,
    is_v6: bool,
    /// Libraries set options on a descriptor, and pass it through `into_std`. This real socket,
    /// which is never connected, is made only for them.
    placeholder: OnceLock<socket2::Socket>,
    /// Many programs set only this option, and need no placeholder for it.
    pub(crate) nodelay: AtomicBool,
}

impl Key {
    /// Code of a host that has gone down must neither see an error nor get any further, so an
    /// operation that fails for it gives `if_host_is_down` instead.
    #[inline]
    fn call<R>(
        self,
        if_host_is_down: impl FnOnce() -> io::Result<R>,
        f: impl FnOnce(&Core, &World) -> io::Result<R>,
    ) -> io::Result<R> {
        let elsewhere = || {
            Err(io::Error::other(
                "a socket of a simulation works only in its own run, on that thread",
            ))
        };
        match World::with(self.home, f).unwrap_or_else(elsewhere) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock && World::is_caller_dead() => {
                if_host_is_down()
            }
            result => result,
        }
    }

    /// For an operation that never waits.
    fn control(self, f: impl FnOnce(&mut Network, SocketId) -> io::Result<()>) -> io::Result<()> {
        self.call(|| Ok(()), |core, world| f(&mut world.network(core), self.id))
    }

    /// For an operation that may wait.
    #[inline]
    fn transfer<R>(self, f: impl FnOnce(&mut Network, SocketId) -> io::Result<R>) -> io::Result<R> {
        self.call(would_block, |core, world| f(&mut world.network(core), self.id))
    }

    /// Lets an exploration interfere with a send, whose destination and length `plan` works out.
    #[inline]
    fn send(
        self,
        plan: impl FnOnce(&mut Network) -> Option<Send<'static>>,
        start: &[u8],
        send: impl FnOnce(&mut Network, Option<SendFault>) -> io::Result<usize>,
    ) -> io::Result<usize> {
        self.call(would_block, |core, world| {
            let planned = core.schedule_hook().and_then(|_| {
                let mut network = world.network(core);
                network.host_of(self.id).zip(plan(&mut network))
            });
            match planned.map(|(host, send)| world.before_send(core, host, Send { start, ..send }))
            {
                None => send(&mut world.network(core), None),
                Some(SendOutcome::Goes(fault)) => send(&mut world.network(core), fault),
                Some(SendOutcome::Stopped) => {
                    world.network(core).report_again(self.id);
                    would_block()
                }
            }
        })
    }
}

fn would_block<R>() -> io::Result<R> {
    Err(io::ErrorKind::WouldBlock.into())
}

fn nowhere() -> io::Result<SocketAddr> {
    Ok((Ipv4Addr::UNSPECIFIED, 0).into())
}

fn ip_address(address: &SockAddr) -> io::Result<SocketAddr> {
    address.as_socket().ok_or_else(|| not_simulated("a Unix socket"))
}

impl Socket {
    /// Opens a socket on the current host, or gives `None` outside a simulation.
    pub(crate) fn open(domain: Domain, kind: Type) -> Option<io::Result<Self>> {
        current::with(|core| {
            let (core, world) = core.zip(core.and_then(World::of))?;
            if domain != Domain::IPV4 && domain != Domain::IPV6 {
                return Some(Err(not_simulated("a Unix socket")));
            }
            let protocol = if kind == Type::STREAM { Protocol::Tcp } else { Protocol::Udp };
            let (host, is_v6) = (World::current_host(), domain == Domain::IPV6);
            let id = match World::is_caller_dead() {
                true => SocketId::NONE,
                false => world.network(core).open(host, protocol, is_v6),
            };
            Some(Ok(Self::new(Key { home: core.id, id }, protocol, is_v6)))
        })
    }

    fn new(key: Key, protocol: Protocol, is_v6: bool) -> Self {
        Self { key, protocol, is_v6, placeholder: OnceLock::new(), nodelay: false.into() }
    }

    /// The simulated socket that a real one stands for, or `None` outside a simulation.
    ///
    /// That is the socket whose placeholder it is, or else a new one with its address. A socket
    /// that is connected to something real cannot be simulated.
    pub(crate) fn standing_for(real: &socket2::Socket) -> Option<io::Result<Self>> {
        Some(Self::take_over(simulated_loop()?, real))
    }

    fn take_over(home: LoopId, real: &socket2::Socket) -> io::Result<Self> {
        let (kind, local) = (real.r#type()?, real.local_addr().ok());
        let local = local.as_ref().map_or_else(nowhere, ip_address)?;
        let identity = crate::sys::socket::identity(real)?;
        let lent = World::with(home, |_, world| world.lent_sockets.borrow_mut().remove(&identity));
        if let Some(id) = lent.flatten() {
            let protocol = if kind == Type::STREAM { Protocol::Tcp } else { Protocol::Udp };
            let socket = Self::new(Key { home, id }, protocol, local.is_ipv6());
            let _ = socket.placeholder.set(real.try_clone()?);
            return Ok(socket);
        }
        if real.peer_addr().is_ok() {
            return Err(not_simulated("a connection to the real network"));
        }
        let socket = Self::open(Domain::for_address(local), kind).expect("this is a simulation")?;
        let meant = World::with(home, |_, world| world.directory.take_intended_address(identity));
        let local = meant.flatten().unwrap_or(local);
        if local.port() != 0 {
            socket.bind(&local.into())?;
        }
        Ok(socket)
    }

    /// # Panics
    /// If the process has no descriptor to spare.
    pub(crate) fn placeholder(&self) -> &socket2::Socket {
        self.placeholder.get_or_init(|| {
            let domain = if self.is_v6 { Domain::IPV6 } else { Domain::IPV4 };
            let kind = if self.protocol == Protocol::Tcp { Type::STREAM } else { Type::DGRAM };
            let real = crate::sys::socket::open(domain, kind)
                .expect("a simulated socket's options need a real descriptor");
            // Linux then refuses to send on it, although it says that the shutdown has failed.
            let _ = real.shutdown(std::net::Shutdown::Write);
            real
        })
    }

    /// Leaves the socket open, until [`Self::standing_for`] finds it again by its placeholder.
    pub(crate) fn into_placeholder(mut self) -> socket2::Socket {
        if let Ok(identity) = crate::sys::socket::identity(self.placeholder()) {
            let id = std::mem::replace(&mut self.key.id, SocketId::NONE);
            World::with(self.key.home, |_, world| {
                world.lent_sockets.borrow_mut().insert(identity, id)
            });
        }
        self.placeholder.take().expect("it was made just now")
    }

    pub(crate) fn descriptor(&self) -> Box<dyn SimulatedDescriptor> {
        Box::new(self.key)
    }

    pub(crate) fn bind(&self, address: &SockAddr) -> io::Result<()> {
        let shares_port = self.placeholder.get().is_some_and(crate::sys::socket::shares_port);
        self.key.control(|network, id| network.bind(id, ip_address(address)?, shares_port))
    }

    /// Starts to connect a stream, or sets the peer of a datagram socket.
    pub(crate) fn connect(&self, address: &SockAddr) -> io::Result<()> {
        self.key.control(|network, id| network.connect(id, ip_address(address)?))
    }

    pub(crate) fn listen(&self, backlog: u32) -> io::Result<()> {
        self.key.control(|network, id| network.listen(id, backlog as usize))
    }

    pub(crate) fn accept(&self) -> io::Result<(Self, SocketAddr)> {
        let (id, address) = self.key.transfer(Network::accept)?;
        Ok((Self::new(Key { id, ..self.key }, Protocol::Tcp, self.is_v6), address))
    }

    pub(crate) fn stop_writing(&self) -> io::Result<()> {
        self.key.control(Network::stop_writing)
    }

    pub(crate) fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.key.call(|| Ok(None), |core, world| world.network(core).take_error(self.key.id))
    }

    pub(crate) fn local_addr(&self) -> io::Result<SocketAddr> {
        self.key.call(nowhere, |core, world| world.network(core).local_addr(self.key.id))
    }

    pub(crate) fn peer_addr(&self) -> io::Result<SocketAddr> {
        self.key.call(nowhere, |core, world| world.network(core).peer_addr(self.key.id))
    }

    /// Gives `take` a datagram, or up to `most` bytes of a stream. Returns the datagram's sender.
    #[inline]
    pub(crate) fn receive(
        &self,
        most: usize,
        peek: bool,
        take: impl FnMut(&[u8]),
    ) -> io::Result<Option<SocketAddr>> {
        self.key.transfer(|network, id| match self.protocol {
            Protocol::Tcp => network.read(id, (most, peek), take).map(|_| None),
            Protocol::Udp => network.receive_datagram(id, peek, take).map(Some),
        })
    }

    #[inline]
    pub(crate) fn write(&self, data: &[IoSlice<'_>]) -> io::Result<usize> {
        let (socket, start) = (self.key.id, data.first().map_or(&[][..], |first| first));
        if self.protocol == Protocol::Udp {
            return self.send_to(start, None);
        }
        let plan = |network: &mut Network| {
            let (to, length) = network.next_write(socket, data.iter().map(|it| it.len()).sum())?;
            Some(Send { socket, to, is_datagram: false, length, start: &[] })
        };
        self.key.send(plan, start, |network, fault| network.write(socket, data, fault))
    }

    #[inline]
    pub(crate) fn send_to(&self, data: &[u8], target: Option<&SockAddr>) -> io::Result<usize> {
        let (socket, target) = (self.key.id, target.map(ip_address).transpose()?);
        let plan = |network: &mut Network| {
            let to = network.next_datagram(socket, target)?;
            Some(Send { socket, to, is_datagram: true, length: data.len(), start: &[] })
        };
        self.key
            .send(plan, data, |network, fault| network.send_datagram(socket, data, target, fault))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let linger = self.placeholder.get().and_then(|real| real.linger().ok()?);
        let (id, aborts) = (self.key.id, linger == Some(Duration::ZERO));
        World::send(self.key.home, move |core, world| world.network(core).close(id, aborts));
    }
}

impl SimulatedDescriptor for Key {
    fn conditions(&self) -> Conditions {
        let found = World::with(self.home, |core, world| world.network(core).conditions(self.id));
        found.unwrap_or(Conditions::FAILED)
    }

    fn unread(&self) -> usize {
        World::with(self.home, |core, world| world.network(core).unread(self.id)).unwrap_or(0)
    }

    fn set_interest(&self, key: usize, interest: Interest, trigger: Trigger) -> io::Result<()> {
        self.control(|network, id| {
            network.watch(id, key, interest, trigger);
            Ok(())
        })
    }
}

/// The address of a host, or `None` outside a simulation.
pub(crate) fn look_up(name: &str) -> Option<io::Result<IpAddr>> {
    let found = current::with(|core| Some(World::of(core?)?.directory.look_up(name)))?;
    Some(
        found.ok_or_else(|| {
            io::Error::other(format!("no host is named {name:?} in this simulation"))
        }),
    )
}
