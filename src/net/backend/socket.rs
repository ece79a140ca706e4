//! The operations of streams and datagram sockets.

use std::io::{self, IoSlice, IoSliceMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::{SockAddr, Type};

use super::{Address, Caller, Handle};
use crate::io::evented::Evented;
use crate::io::{Interest, Ready};
use crate::runtime::observe::Site;
use crate::runtime::{Core, Direction, Peer, Wait, current, with_loop};
use crate::schedule::Yield;
use crate::sys::UninitBuf;

/// A full receiver mostly has room again within a turn, so rests start at 2 µs and double.
const REST_DOUBLINGS: u8 = 10;
const LONGEST_REST: Duration = Duration::from_millis(2);

/// A socket that is in use.
pub(crate) struct Socket {
    pub(super) io: Evented<Handle>,
    /// How often in a row a send has found its receiver full.
    refusals: AtomicU8,
}

/// The operations that a system socket shares with pipes, and that [`Evented`] describes.
macro_rules! as_for_any_descriptor {
    ($(fn $name:ident$(<$generic:ident>)?($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        #[inline]
        pub(crate) fn $name$(<$generic>)?(&self, $($argument: $type),*) -> $output {
            self.io.$name($($argument),*)
        }
    )*};
}

impl Socket {
    as_for_any_descriptor! {
        fn poll_read_into(cx: &Context<'_>, space: &mut UninitBuf<'_>) -> Poll<io::Result<()>>;
        fn poll_read_slices(cx: &Context<'_>, buffers: &mut [IoSliceMut<'_>]) -> Poll<io::Result<usize>>;
        fn poll_write_from(cx: &Context<'_>, data: &[u8]) -> Poll<io::Result<usize>>;
        fn poll_write_slices(cx: &Context<'_>, data: &[IoSlice<'_>]) -> Poll<io::Result<usize>>;
        fn poll_flushed(cx: &Context<'_>) -> Poll<io::Result<()>>;
        fn poll_closed(cx: &Context<'_>) -> Poll<io::Result<()>>;
        fn close_for_writing() -> io::Result<()>;
        fn try_read_into(space: &mut UninitBuf<'_>) -> io::Result<usize>;
        fn try_read_slices(buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize>;
        fn try_write_from(data: &[u8]) -> io::Result<usize>;
        fn try_write_slices(data: &[IoSlice<'_>]) -> io::Result<usize>;
        fn poll_ready(cx: &Context<'_>, direction: Direction) -> Poll<io::Result<()>>;
        fn until_ready(interest: Interest, site: Site) -> impl Future<Output = io::Result<()>>;
        fn ready(interest: Interest, site: Site) -> impl Future<Output = io::Result<Ready>>;
        fn try_io<R>(interest: Interest, call: impl FnOnce() -> io::Result<R>) -> io::Result<R>;
        fn async_io<R>(interest: Interest, site: Site, call: impl FnMut() -> io::Result<R>) -> impl Future<Output = io::Result<R>>;
    }

    /// Puts a socket that is connected, or needs no connection, on the running loop.
    #[track_caller]
    pub(crate) fn adopt(handle: Handle, peer: Peer, site: Site) -> io::Result<Self> {
        Ok(Self { io: handle.adopt(peer, site)?, refusals: 0.into() })
    }

    /// Two Unix sockets that are connected to each other.
    #[cfg(unix)]
    #[track_caller]
    pub(crate) fn pair(kind: Type, peers: [Peer; 2], site: Site) -> io::Result<[Self; 2]> {
        let (left, right) = crate::sys::socket::open_pair(kind)?;
        Ok([
            Self::adopt(Handle::Os(left), peers[0], site)?,
            Self::adopt(Handle::Os(right), peers[1], site)?,
        ])
    }

    /// Connects the given stream socket, or else a new one. As in libuv, the outcome is told in the
    /// poll phase, even on loopback, or in the pending phase if it is known at once.
    pub(crate) async fn connect<S>(
        request: io::Result<(Option<Handle>, SockAddr)>,
        (wrap, peer): (fn(Self) -> S, Peer),
        site: Site,
    ) -> io::Result<S> {
        let started = request.and_then(|(given, address)| {
            let open = || Handle::open(address.domain(), Type::STREAM);
            let handle = given.map_or_else(open, Handle::nonblocking)?;
            handle.start_connect(&address)?;
            Self::adopt(handle, peer, site)
        });
        if started.is_err() && current::with(|core| core.is_some()) {
            Yield::pending(site).await;
        }
        let socket = started?;
        let (registered, mut wait) = (&socket.io.registered, Wait::IDLE);
        std::future::poll_fn(|cx| registered.poll_ready(&mut wait, cx, (Direction::Write, site)))
            .await?;
        registered.assume_ready(Direction::Write);
        socket.handle().take_error()?.map_or(Ok(wrap(socket)), Err)
    }

    pub(crate) fn handle(&self) -> &Handle {
        self.io.get()
    }

    pub(crate) fn into_handle(self) -> Handle {
        self.io.registered.into_inner()
    }

    /// Lends `f` the loop and the caller's wait.
    #[inline(always)]
    pub(super) fn with_wait<R>(
        &self,
        (caller, direction): (Caller<'_>, Direction),
        f: impl FnOnce((&Core, &mut Wait), &Context<'_>, Site) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        match caller {
            Caller::Try => Poll::Pending,
            Caller::Poll(waker) => self.io.registered.with_shared_wait(direction, |core, wait| {
                f((core, wait), &Context::from_waker(waker), self.io.site)
            }),
            Caller::Await(waker, wait, site) => {
                with_loop(|core| f((core, wait), &Context::from_waker(waker), site))
            }
        }
    }

    #[inline(always)]
    fn receive_with<R>(
        &self,
        caller: Caller<'_>,
        call: impl FnMut(&Handle) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        if let Caller::Try = caller {
            return Poll::Ready(self.io.attempt(Direction::Read, call));
        }
        self.with_wait((caller, Direction::Read), |wait, cx, site| {
            self.io.registered.poll_io(wait, cx, (Direction::Read, site), call)
        })
    }

    /// Takes or copies a datagram, or copies what a stream has.
    #[inline]
    pub(crate) fn receive(
        &self,
        caller: Caller<'_>,
        space: &mut UninitBuf<'_>,
        peek: bool,
    ) -> Poll<io::Result<usize>> {
        self.receive_with(caller, |handle| handle.receive(space, peek))
    }

    #[inline]
    pub(crate) fn receive_from<A: Address>(
        &self,
        caller: Caller<'_>,
        space: &mut UninitBuf<'_>,
        peek: bool,
    ) -> Poll<io::Result<(usize, A)>> {
        self.receive_with(caller, |handle| {
            let (count, sender) = handle.receive_from(space, peek)?;
            Ok((count, A::from_system(sender)?))
        })
    }

    /// Sends one datagram.
    #[inline]
    pub(crate) fn send(
        &self,
        caller: Caller<'_>,
        data: &[u8],
        target: Option<&SockAddr>,
    ) -> Poll<io::Result<usize>> {
        let send = |handle: &Handle| handle.send_datagram(data, target);
        if let Caller::Try = caller {
            return Poll::Ready(self.io.attempt(Direction::Write, send));
        }
        // A Unix socket is writable even while the one that it sends to is full.
        let is_refusal = |error: &io::Error| {
            error.kind() == io::ErrorKind::WouldBlock
                && target.is_some_and(SockAddr::is_unix)
                && self.io.probe().is_writable()
        };
        let call = |handle: &Handle| match send(handle) {
            Err(error) if is_refusal(&error) => Ok(None),
            result => result.map(Some),
        };
        self.with_wait((caller, Direction::Write), |(core, wait), cx, site| {
            let origin = (Direction::Write, site);
            if let Some(count) = ready!(self.io.registered.poll_io((core, wait), cx, origin, call))?
            {
                self.refusals.store(0, Relaxed);
                return Poll::Ready(Ok(count));
            }
            let before = self.refusals.load(Relaxed);
            self.refusals.store(REST_DOUBLINGS.min(before + 1), Relaxed);
            *wait =
                core.timers.start_rest(core, LONGEST_REST / (1 << (REST_DOUBLINGS - before)), site);
            let _always_pending = wait.poll(core, cx);
            Poll::Pending
        })
    }
}
