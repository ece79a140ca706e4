//! The methods of UDP and Unix datagram sockets, whose field is an `Io`.

/// The three forms of one way to receive. `$call` takes the socket and a `UninitBuf`, and `$polled`
/// picks from its output what the `poll_*` form gives.
macro_rules! receive_methods {
    ($(#[$doc:meta])* $wait:ident $try:ident -> $output:ty, $poll:ident -> $poll_output:ty, $polled:expr, $call:expr) => {
        $(#[$doc])*
        /// What does not fit in `buf` is left out. It is cancel-safe.
        #[track_caller]
        pub fn $wait(&self, buf: &mut [u8]) -> impl Future<Output = std::io::Result<$output>> {
            let origin = ($crate::runtime::Direction::Read, std::panic::Location::caller());
            async move { self.0.retry(origin, |socket| $call(socket, &mut $crate::sys::UninitBuf::new(buf))).await }
        }

        #[doc = concat!("Like [`Self::", stringify!($wait), "`], but gives `WouldBlock` and does not wait.")]
        pub fn $try(&self, buf: &mut [u8]) -> std::io::Result<$output> {
            self.0.attempt($crate::runtime::Direction::Read, |socket| $call(socket, &mut $crate::sys::UninitBuf::new(buf)))
        }

        #[doc = concat!("Polls [`Self::", stringify!($wait), "`].")]
        /// Of all `poll_*` calls that receive, only the latest is woken.
        #[cfg(feature = "tokio")]
        pub fn $poll(
            &self,
            cx: &mut std::task::Context<'_>,
            buf: &mut tokio::io::ReadBuf<'_>,
        ) -> std::task::Poll<std::io::Result<$poll_output>> {
            $crate::sys::UninitBuf::of_read_buf(buf, |space| self.0.poll_receive(cx, |socket| $call(socket, space))).map_ok($polled)
        }
    };
}

/// The two forms that append to a `BufMut`.
macro_rules! receive_buf_methods {
    ($like:ident: $wait:ident $try:ident -> $output:ty, $call:expr) => {
        #[doc = concat!("Like [`Self::", stringify!($like), "`], appending to `buf`.")]
        #[cfg(feature = "tokio")]
        #[track_caller]
        pub fn $wait<B: bytes::BufMut>(&self, buf: &mut B) -> impl Future<Output = std::io::Result<$output>> {
            let origin = ($crate::runtime::Direction::Read, std::panic::Location::caller());
            async move {
                self.0.retry(origin, |socket| $crate::sys::UninitBuf::of_buf_mut(buf, |space| $call(socket, space))).await
            }
        }

        #[doc = concat!("Like [`Self::", stringify!($wait), "`], but gives `WouldBlock` and does not wait.")]
        #[cfg(feature = "tokio")]
        pub fn $try<B: bytes::BufMut>(&self, buf: &mut B) -> std::io::Result<$output> {
            self.0.attempt($crate::runtime::Direction::Read, |socket| {
                $crate::sys::UninitBuf::of_buf_mut(buf, |space| $call(socket, space))
            })
        }
    };
}

macro_rules! impl_datagram {
    ($type:ident, $address:ty) => {
        const _: () = {
            use std::io;

            use socket2::Socket;
            use $crate::net::methods::datagram::{receive_buf_methods, receive_methods};
            use $crate::net::methods::waiting::{custom_io_methods, direction_methods, ready_method};
            use $crate::net::socket::{Address, Io};
            use $crate::sys::UninitBuf;

            fn take<const PEEK: bool>(socket: &Socket, space: &mut UninitBuf<'_>) -> io::Result<usize> {
                space.receive(socket, PEEK)
            }

            fn take_from<const PEEK: bool>(socket: &Socket, space: &mut UninitBuf<'_>) -> io::Result<(usize, $address)> {
                Address::receive(socket, space, PEEK)
            }

            impl $type {
                #[track_caller]
                pub(in crate::net) fn adopt(socket: Socket, site: $crate::runtime::observe::Site) -> io::Result<Self> {
                    Io::adopt(socket, $crate::runtime::Peer::Nobody, site).map(Self)
                }

                /// The address that it is connected to.
                pub fn peer_addr(&self) -> io::Result<$address> {
                    Address::peer(self.socket())
                }

                /// Sends one datagram to the address that it is connected to. It is cancel-safe.
                #[track_caller]
                pub fn send(&self, buf: &[u8]) -> impl Future<Output = io::Result<usize>> {
                    self.0.send(buf, None, std::panic::Location::caller())
                }

                /// Like [`Self::send`], but gives `WouldBlock` and does not wait.
                pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
                    self.0.try_send(buf, None)
                }

                /// Polls [`Self::send`]. Of all `poll_*` calls that send, only the latest is woken.
                pub fn poll_send(&self, cx: &mut std::task::Context<'_>, buf: &[u8]) -> std::task::Poll<io::Result<usize>> {
                    self.0.poll_send(cx, buf, None)
                }

                receive_methods! {
                    /// Waits for a datagram.
                    recv try_recv -> usize, poll_recv -> (), drop, take::<false>
                }
                receive_methods! {
                    /// Waits for a datagram, and says who sent it.
                    recv_from try_recv_from -> (usize, $address),
                    poll_recv_from -> $address, |(_, sender)| sender, take_from::<false>
                }
                receive_methods! {
                    /// Waits for a datagram and copies it, leaving it to be received.
                    peek try_peek -> usize, poll_peek -> (), drop, take::<true>
                }
                receive_methods! {
                    /// Like [`Self::peek`], and says who sent it.
                    peek_from try_peek_from -> (usize, $address),
                    poll_peek_from -> $address, |(_, sender)| sender, take_from::<true>
                }
                receive_buf_methods!(recv: recv_buf try_recv_buf -> usize, take::<false>);
                receive_buf_methods!(recv_from: recv_buf_from try_recv_buf_from -> (usize, $address), take_from::<false>);

                ready_method!(this => this.0);
                direction_methods!(this => this.0, readable, poll_recv_ready, READABLE, Read);
                direction_methods!(this => this.0, writable, poll_send_ready, WRITABLE, Write);
                custom_io_methods!(this => this.0);
            }
        };
    };
}

pub(crate) use {impl_datagram, receive_buf_methods, receive_methods};
