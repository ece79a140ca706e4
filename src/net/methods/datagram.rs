//! The methods of UDP and Unix datagram sockets, whose field is a `Socket`.

/// The forms of one way to receive. `$polled` picks from the output what the `poll_*` form gives.
macro_rules! receive_methods {
    ($(#[$doc:meta])* $wait:ident $try:ident $poll:ident [$($wait_buf:ident $try_buf:ident)?]
        = $operation:ident($peek:literal) -> $output:ty, $poll_output:ty, $polled:expr) => {
        $(#[$doc])*
        /// What does not fit in `buf` is left out. It is cancel-safe.
        #[track_caller]
        pub fn $wait(&self, buf: &mut [u8]) -> impl Future<Output = io::Result<$output>> {
            awaited(Location::caller(), move |caller| self.0.$operation(caller, &mut UninitBuf::new(buf), $peek))
        }

        #[doc = concat!("Like [`Self::", stringify!($wait), "`], but gives `WouldBlock` and does not wait.")]
        pub fn $try(&self, buf: &mut [u8]) -> io::Result<$output> {
            tried(self.0.$operation(Caller::Try, &mut UninitBuf::new(buf), $peek))
        }

        #[doc = concat!("Polls [`Self::", stringify!($wait), "`].")]
        /// Of all `poll_*` calls that receive, only the latest is woken.
        #[cfg(feature = "tokio")]
        pub fn $poll(&self, cx: &mut Context<'_>, buf: &mut tokio::io::ReadBuf<'_>) -> Poll<io::Result<$poll_output>> {
            UninitBuf::of_read_buf(buf, |space| self.0.$operation(Caller::Poll(cx.waker()), space, $peek)).map_ok($polled)
        }
        $(
        #[doc = concat!("Like [`Self::", stringify!($wait), "`], appending to `buf`.")]
        #[cfg(feature = "tokio")]
        #[track_caller]
        pub fn $wait_buf<B: bytes::BufMut>(&self, buf: &mut B) -> impl Future<Output = io::Result<$output>> {
            awaited(Location::caller(), move |caller| UninitBuf::of_buf_mut(buf, |space| self.0.$operation(caller, space, $peek)))
        }

        #[doc = concat!("Like [`Self::", stringify!($wait_buf), "`], but gives `WouldBlock` and does not wait.")]
        #[cfg(feature = "tokio")]
        pub fn $try_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<$output> {
            tried(UninitBuf::of_buf_mut(buf, |space| self.0.$operation(Caller::Try, space, $peek)))
        }
        )?
    };
}

macro_rules! datagram_methods {
    ($address:ty) => {
        /// The address that the socket is connected to.
        pub fn peer_addr(&self) -> io::Result<$address> {
            self.handle().peer_addr()
        }

        /// Sends one datagram to the address that the socket is connected to. It is cancel-safe.
        #[track_caller]
        pub fn send(&self, buf: &[u8]) -> impl Future<Output = io::Result<usize>> {
            awaited(Location::caller(), move |caller| self.0.send(caller, buf, None))
        }

        /// Like [`Self::send`], but gives `WouldBlock` and does not wait.
        pub fn try_send(&self, buf: &[u8]) -> io::Result<usize> {
            tried(self.0.send(Caller::Try, buf, None))
        }

        /// Polls [`Self::send`]. Of all `poll_*` calls that send, only the latest is woken.
        pub fn poll_send(&self, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
            self.0.send(Caller::Poll(cx.waker()), buf, None)
        }

        receive_methods! {
            /// Waits for a datagram.
            recv try_recv poll_recv [recv_buf try_recv_buf] = receive(false) -> usize, (), drop
        }
        receive_methods! {
            /// Waits for a datagram, and says who sent it.
            recv_from try_recv_from poll_recv_from [recv_buf_from try_recv_buf_from]
                = receive_from(false) -> (usize, $address), $address, |(_, sender)| sender
        }
        receive_methods! {
            /// Waits for a datagram and copies it, leaving it to be received.
            peek try_peek poll_peek [] = receive(true) -> usize, (), drop
        }
        receive_methods! {
            /// Like [`Self::peek`], and says who sent the datagram.
            peek_from try_peek_from poll_peek_from []
                = receive_from(true) -> (usize, $address), $address, |(_, sender)| sender
        }
        ready_method!(.0);
        direction_methods!(readable, poll_recv_ready, READABLE, Read, .0);
        direction_methods!(writable, poll_send_ready, WRITABLE, Write, .0);
        custom_io_methods!(.0);
    };
}
