//! A stream's methods, and its borrowed and owned halves.

/// What every half has. Its field `stream` derefs to the stream.
macro_rules! impl_half {
    ($half:ty, $stream:ident, $address:ty, $($methods:ident),*) => {
        impl $half {
            $crate::net::methods::waiting::ready_method!(this => this.stream.0);
            $($crate::net::methods::waiting::$methods!(this => this.stream.0);)*

            /// The address of this end.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                self.stream.local_addr()
            }

            /// The address of the other end.
            pub fn peer_addr(&self) -> std::io::Result<$address> {
                self.stream.peer_addr()
            }
        }

        impl AsRef<$stream> for $half {
            fn as_ref(&self) -> &$stream {
                &self.stream
            }
        }
    };
}

/// For a type whose field is an `Io`. It defines the halves beside it.
macro_rules! impl_stream {
    ($stream:ident, $address:ty) => {
        impl $stream {
            $crate::net::methods::waiting::ready_method!(this => this.0);
            $crate::net::methods::waiting::read_methods!(this => this.0);
            $crate::net::methods::waiting::stream_peek_methods!(this => this.0);
            $crate::net::methods::waiting::write_methods!(this => this.0);
            $crate::net::methods::waiting::custom_io_methods!(this => this.0);

            /// The address of the other end.
            pub fn peer_addr(&self) -> std::io::Result<$address> {
                $crate::net::socket::Address::peer(self.socket())
            }

            /// Borrows it as two halves, to read and write at once in one task.
            pub fn split(&mut self) -> (ReadHalf<'_>, WriteHalf<'_>) {
                (ReadHalf { stream: self }, WriteHalf { stream: self })
            }

            /// Makes it two halves that can go to different tasks.
            pub fn into_split(self) -> (OwnedReadHalf, OwnedWriteHalf) {
                let stream = std::sync::Arc::new(self);
                (OwnedReadHalf { stream: stream.clone() }, OwnedWriteHalf { stream, ends_stream: true })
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
            stream: std::sync::Arc<$stream>,
            ends_stream: bool,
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
                if !std::sync::Arc::ptr_eq(&self.stream, &other.stream) {
                    return Err(ReuniteError(self, other));
                }
                other.forget();
                Ok(std::sync::Arc::into_inner(self.stream).expect("a stream has two halves"))
            }
        }

        impl OwnedWriteHalf {
            /// Puts the stream together again.
            pub fn reunite(self, other: OwnedReadHalf) -> Result<$stream, ReuniteError> {
                other.reunite(self)
            }

            /// Drops this half without telling the peer.
            pub fn forget(mut self) {
                self.ends_stream = false;
            }
        }

        impl Drop for OwnedWriteHalf {
            fn drop(&mut self) {
                if self.ends_stream {
                    let _ = self.stream.0.close_for_writing();
                }
            }
        }

        $crate::net::methods::halves::impl_half!(ReadHalf<'_>, $stream, $address, read_methods, stream_peek_methods);
        $crate::net::methods::halves::impl_half!(OwnedReadHalf, $stream, $address, read_methods, stream_peek_methods);
        $crate::net::methods::halves::impl_half!(WriteHalf<'_>, $stream, $address, write_methods);
        $crate::net::methods::halves::impl_half!(OwnedWriteHalf, $stream, $address, write_methods);

        $crate::io::traits::impl_read!([] $stream => .0, vectored);
        $crate::io::traits::impl_read!([] ReadHalf<'_> => .stream.0, vectored);
        $crate::io::traits::impl_read!([] OwnedReadHalf => .stream.0, vectored);
        $crate::io::traits::impl_write!([] $stream => .0);
        $crate::io::traits::impl_write!([] WriteHalf<'_> => .stream.0);
        $crate::io::traits::impl_write!([] OwnedWriteHalf => .stream.0);
    };
}

pub(crate) use {impl_half, impl_stream};
