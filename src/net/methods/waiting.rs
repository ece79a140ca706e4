//! Readiness, and the reads and writes that go with it.

macro_rules! ready_method {
    ($($io:tt)+) => {
        /// Waits for any of the kinds of readiness in `interest`, and says which hold.
        #[track_caller]
        pub fn ready(&self, interest: Interest) -> impl Future<Output = io::Result<Ready>> {
            let site = Location::caller();
            async move { self $($io)+.ready(interest, site).await }
        }
    };
}

/// `$wait` and `$poll` for one direction.
macro_rules! direction_methods {
    ($wait:ident, $poll:ident, $interest:ident, $direction:ident, $($io:tt)+) => {
        #[doc = concat!("Waits until this end seems ", stringify!($wait), ".")]
        /// It goes on seeming so until an operation gives `WouldBlock`, as the very next one may.
        #[track_caller]
        pub fn $wait(&self) -> impl Future<Output = io::Result<()>> {
            let site = Location::caller();
            async move { self $($io)+.until_ready(Interest::$interest, site).await }
        }

        #[doc = concat!("Polls [`Self::", stringify!($wait), "`].")]
        /// Of all `poll_*` calls in this direction, only the latest is woken.
        pub fn $poll(&self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
            self $($io)+.poll_ready(cx, Direction::$direction)
        }
    };
}

macro_rules! custom_io_methods {
    ($($io:tt)+) => {
        /// Calls `f`, a system call of your own on this socket, if `interest` seems to hold.
        /// It must give `WouldBlock` only when the system did.
        pub fn try_io<R>(&self, interest: Interest, f: impl FnOnce() -> io::Result<R>) -> io::Result<R> {
            self $($io)+.try_io(interest, f)
        }

        /// Calls `f` whenever `interest` seems to hold, until it gives anything but `WouldBlock`.
        #[track_caller]
        pub fn async_io<R>(&self, interest: Interest, f: impl FnMut() -> io::Result<R>) -> impl Future<Output = io::Result<R>> {
            self $($io)+.async_io(interest, Location::caller(), f)
        }
    };
}

macro_rules! read_methods {
    ($($io:tt)+) => {
        direction_methods!(readable, poll_read_ready, READABLE, Read, $($io)+);

        /// Reads what has arrived, or gives `WouldBlock`. Zero means the end of the stream.
        pub fn try_read(&self, buf: &mut [u8]) -> io::Result<usize> {
            self $($io)+.try_read_into(&mut UninitBuf::new(buf))
        }

        /// Like [`Self::try_read`], appending to `buf`.
        #[cfg(feature = "tokio")]
        pub fn try_read_buf<B: bytes::BufMut>(&self, buf: &mut B) -> io::Result<usize> {
            UninitBuf::of_buf_mut(buf, |space| self $($io)+.try_read_into(space))
        }

        /// Like [`Self::try_read`], filling several buffers in turn.
        pub fn try_read_vectored(&self, bufs: &mut [io::IoSliceMut<'_>]) -> io::Result<usize> {
            self $($io)+.try_read_slices(bufs)
        }
    };
}

macro_rules! write_methods {
    ($($io:tt)+) => {
        direction_methods!(writable, poll_write_ready, WRITABLE, Write, $($io)+);

        /// Writes as much as there is room for, or gives `WouldBlock`.
        pub fn try_write(&self, buf: &[u8]) -> io::Result<usize> {
            self $($io)+.try_write_from(buf)
        }

        /// Like [`Self::try_write`], from several buffers in turn.
        pub fn try_write_vectored(&self, bufs: &[io::IoSlice<'_>]) -> io::Result<usize> {
            self $($io)+.try_write_slices(bufs)
        }
    };
}

macro_rules! stream_read_methods {
    ($($io:tt)+) => {
        read_methods!($($io)+);

        /// Waits for data and copies it, leaving it to be read.
        #[track_caller]
        pub fn peek(&self, buf: &mut [u8]) -> impl Future<Output = io::Result<usize>> {
            awaited(Location::caller(), move |caller| self $($io)+.receive(caller, &mut UninitBuf::new(buf), true))
        }

        /// Polls [`Self::peek`]. Of all `poll_*` calls that read, only the latest is woken.
        #[cfg(feature = "tokio")]
        pub fn poll_peek(&self, cx: &mut Context<'_>, buf: &mut tokio::io::ReadBuf<'_>) -> Poll<io::Result<usize>> {
            UninitBuf::of_read_buf(buf, |space| self $($io)+.receive(Caller::Poll(cx.waker()), space, true))
        }
    };
}
