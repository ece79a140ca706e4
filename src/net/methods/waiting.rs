//! Readiness, and the reads and writes that go with it.

macro_rules! ready_method {
    ($this:ident => $io:expr) => {
        /// Waits for any of the kinds of readiness in `interest`, and says which hold.
        #[track_caller]
        pub fn ready(
            &self,
            interest: $crate::io::Interest,
        ) -> impl Future<Output = std::io::Result<$crate::io::Ready>> {
            let ($this, site) = (self, std::panic::Location::caller());
            async move { $io.ready(interest, site).await }
        }
    };
}

/// `$wait` and `$poll` for one direction.
macro_rules! direction_methods {
    ($this:ident => $io:expr, $wait:ident, $poll:ident, $interest:ident, $direction:ident) => {
        #[doc = concat!("Waits until it seems ", stringify!($wait), ".")]
        /// It goes on seeming so until an operation gives `WouldBlock`, as the very next one may.
        #[track_caller]
        pub fn $wait(&self) -> impl Future<Output = std::io::Result<()>> {
            let ($this, site) = (self, std::panic::Location::caller());
            async move { $io.until_ready($crate::io::Interest::$interest, site).await }
        }

        #[doc = concat!("Polls [`Self::", stringify!($wait), "`].")]
        /// Of all `poll_*` calls in this direction, only the latest is woken.
        pub fn $poll(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            let $this = self;
            $io.poll_ready(cx, $crate::runtime::Direction::$direction)
        }
    };
}

macro_rules! custom_io_methods {
    ($this:ident => $io:expr) => {
        /// Calls `f`, a system call of your own on this socket, if `interest` seems to hold.
        /// It must give `WouldBlock` only when the system did.
        pub fn try_io<R>(
            &self,
            interest: $crate::io::Interest,
            f: impl FnOnce() -> std::io::Result<R>,
        ) -> std::io::Result<R> {
            let $this = self;
            $io.try_io(interest, f)
        }

        /// Calls `f` whenever `interest` seems to hold, until it gives anything but `WouldBlock`.
        #[track_caller]
        pub fn async_io<R>(
            &self,
            interest: $crate::io::Interest,
            f: impl FnMut() -> std::io::Result<R>,
        ) -> impl Future<Output = std::io::Result<R>> {
            let $this = self;
            $io.async_io((interest, std::panic::Location::caller()), f)
        }
    };
}

macro_rules! read_methods {
    ($this:ident => $io:expr) => {
        $crate::net::methods::waiting::direction_methods!($this => $io, readable, poll_read_ready, READABLE, Read);

        fn try_read_into(&self, space: &mut $crate::sys::UninitBuf<'_>) -> std::io::Result<usize> {
            let $this = self;
            $io.attempt($crate::runtime::Direction::Read, |io| $crate::io::evented::ByteIo::read_into(io, space))
        }

        /// Reads what has arrived, or gives `WouldBlock`. Zero means the end of the stream.
        pub fn try_read(&self, buf: &mut [u8]) -> std::io::Result<usize> {
            self.try_read_into(&mut $crate::sys::UninitBuf::new(buf))
        }

        /// Like [`Self::try_read`], appending to `buf`.
        #[cfg(feature = "tokio")]
        pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> std::io::Result<usize> {
            $crate::sys::UninitBuf::of_buf_mut(buf, |space| self.try_read_into(space))
        }

        /// Like [`Self::try_read`], filling several buffers in turn.
        pub fn try_read_vectored(&self, bufs: &mut [std::io::IoSliceMut<'_>]) -> std::io::Result<usize> {
            let $this = self;
            $io.attempt($crate::runtime::Direction::Read, |io| $crate::io::evented::ByteIo::read_slices(io, bufs))
        }
    };
}

macro_rules! write_methods {
    ($this:ident => $io:expr) => {
        $crate::net::methods::waiting::direction_methods!($this => $io, writable, poll_write_ready, WRITABLE, Write);

        /// Writes as much as there is room for, or gives `WouldBlock`.
        pub fn try_write(&self, buf: &[u8]) -> std::io::Result<usize> {
            let $this = self;
            $io.attempt($crate::runtime::Direction::Write, |io| $crate::io::evented::ByteIo::write_from(io, buf))
        }

        /// Like [`Self::try_write`], from several buffers in turn.
        pub fn try_write_vectored(&self, bufs: &[std::io::IoSlice<'_>]) -> std::io::Result<usize> {
            let $this = self;
            $io.attempt($crate::runtime::Direction::Write, |io| $crate::io::evented::ByteIo::write_slices(io, bufs))
        }
    };
}

macro_rules! stream_peek_methods {
    ($this:ident => $io:expr) => {
        /// Waits for data and copies it, leaving it to be read.
        #[track_caller]
        pub fn peek(&self, buf: &mut [u8]) -> impl Future<Output = std::io::Result<usize>> {
            let ($this, origin) =
                (self, ($crate::runtime::Direction::Read, std::panic::Location::caller()));
            async move {
                $io.retry(origin, |socket| $crate::sys::UninitBuf::new(buf).receive(socket, true))
                    .await
            }
        }

        /// Polls [`Self::peek`]. Of all `poll_*` calls that read, only the latest is woken.
        #[cfg(feature = "tokio")]
        pub fn poll_peek(
            &self,
            cx: &mut std::task::Context<'_>,
            buf: &mut tokio::io::ReadBuf<'_>,
        ) -> std::task::Poll<std::io::Result<usize>> {
            let $this = self;
            $crate::sys::UninitBuf::of_read_buf(buf, |space| {
                $io.poll_receive(cx, |socket| space.receive(socket, true))
            })
        }
    };
}

pub(crate) use {
    custom_io_methods, direction_methods, read_methods, ready_method, stream_peek_methods,
    write_methods,
};
