//! A stream's methods, and its borrowed and owned halves.

/// What every half has. `$path` leads to its stream.
macro_rules! impl_half {
    ($half:ty, $stream:ident, $address:ty, [$($path:tt)+], $methods:ident) => {
        impl $half {
            ready_method!($($path)+.0);
            $methods!($($path)+.0);

            /// The address of this end.
            pub fn local_addr(&self) -> io::Result<$address> {
                self $($path)+.local_addr()
            }

            /// The address of the other end.
            pub fn peer_addr(&self) -> io::Result<$address> {
                self $($path)+.peer_addr()
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self $($path)+
            }
        }
    };
}

/// For a type whose field is a `Socket`. The halves are defined beside the type.
macro_rules! impl_stream {
    ($stream:ident, $address:ty) => {
        impl $stream {
            ready_method!(.0);
            stream_read_methods!(.0);
            write_methods!(.0);
            custom_io_methods!(.0);

            /// The address of the other end.
            pub fn peer_addr(&self) -> io::Result<$address> {
                self.handle().peer_addr()
            }

            /// Borrows the stream as two halves, to read and write at once in one task.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Makes the stream two halves that can go to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let (reader, writer) = WriteShare::split(self, |stream| drop(stream.0.close_for_writing()));
                (OwnedReadHalf { stream: reader }, OwnedWriteHalf { share: writer })
            }
        }

        impl AsRef<Self> for $stream {
            fn as_ref(&self) -> &Self {
                self
            }
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct ReadHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::split`].")]
        #[derive(Debug)]
        pub struct WriteHalf<'a> {
            stream: &'a $stream,
        }

        #[doc = concat!("The reading half from [`", stringify!($stream), "::into_split`].")]
        #[derive(Debug)]
        pub struct OwnedReadHalf {
            stream: std::sync::Arc<$stream>,
        }

        #[doc = concat!("The writing half from [`", stringify!($stream), "::into_split`].")]
        /// Dropping it tells the peer that no more will be written.
        #[derive(Debug)]
        pub struct OwnedWriteHalf {
            share: WriteShare<$stream>,
        }

        /// Gives back two halves that are not of one stream.
        #[derive(Debug)]
        pub struct ReuniteError(pub OwnedReadHalf, pub OwnedWriteHalf);

        impl std::fmt::Display for ReuniteError {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("these halves are of different streams, and cannot be reunited")
            }
        }

        impl std::error::Error for ReuniteError {}

        impl OwnedReadHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedWriteHalf) -> Result<$stream, ReuniteError> {
                let halves = |(reader, writer)| ReuniteError(Self { stream: reader }, OwnedWriteHalf { share: writer });
                other.share.reunite(self.stream).map_err(halves)
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half without telling the peer.
            pub fn forget(self) {
                self.share.forget();
            }
        }

        impl_half!(ReadHalf<'_>, $stream, $address, [.stream], stream_read_methods);
        impl_half!(OwnedReadHalf, $stream, $address, [.stream], stream_read_methods);
        impl_half!(WriteHalf<'_>, $stream, $address, [.stream], write_methods);
        impl_half!(OwnedWriteHalf, $stream, $address, [.share.stream], write_methods);

        impl_read!([] $stream => .0, vectored);
        impl_read!([] ReadHalf<'_> => .stream.0, vectored);
        impl_read!([] OwnedReadHalf => .stream.0, vectored);
        impl_write!([] $stream => .0);
        impl_write!([] WriteHalf<'_> => .stream.0);
        impl_write!([] OwnedWriteHalf => .share.stream.0);
    };
}
