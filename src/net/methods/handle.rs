//! Addresses, raw descriptors, and conversions to and from the standard library.

/// `$socket` reaches something that has a descriptor.
macro_rules! impl_as_raw {
    ($type:ty, $this:ident => $socket:expr) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                let $this = self;
                std::os::fd::AsFd::as_fd($socket)
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $type {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                std::os::fd::AsFd::as_fd(self).as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $type {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                let $this = self;
                std::os::windows::io::AsSocket::as_socket($socket)
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsRawSocket for $type {
            fn as_raw_socket(&self) -> std::os::windows::io::RawSocket {
                std::os::windows::io::AsSocket::as_socket(self).as_raw_socket()
            }
        }
    };
}

/// For any socket. It gets a private `socket` method.
macro_rules! impl_socket {
    ($type:ident, $address:ty, $this:ident => $socket:expr) => {
        impl $type {
            fn socket(&self) -> &socket2::Socket {
                let $this = self;
                $socket
            }

            /// The address that it is bound to.
            pub fn local_addr(&self) -> std::io::Result<$address> {
                $crate::net::socket::Address::local(self.socket())
            }

            /// Takes the error that the system holds for it (`SO_ERROR`).
            pub fn take_error(&self) -> std::io::Result<Option<std::io::Error>> {
                self.socket().take_error()
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                <$address as $crate::net::socket::Address>::describe(stringify!($type), self.socket(), f)
            }
        }

        $crate::net::methods::handle::impl_as_raw!($type, this => this.socket());
    };
}

/// For a socket that is not yet in use, whose only field is a `Socket`.
macro_rules! impl_unused_socket {
    ($type:ident, $address:ty) => {
        $crate::net::methods::handle::impl_socket!($type, $address, this => &this.0);
        $crate::sys::socket::impl_from_raw!($type);

        #[cfg(unix)]
        impl std::os::fd::IntoRawFd for $type {
            fn into_raw_fd(self) -> std::os::fd::RawFd {
                self.0.into_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::IntoRawSocket for $type {
            fn into_raw_socket(self) -> std::os::windows::io::RawSocket {
                self.0.into_raw_socket()
            }
        }
    };
}

/// For a socket whose `Io` is at `$path`, and that has `adopt(Socket, Site) -> io::Result<Self>`.
macro_rules! impl_live_socket {
    ($type:ident $(.$path:tt)+, $std:ty, $address:ty) => {
        $crate::net::methods::handle::impl_socket!($type, $address, this => this$(.$path)+.get());

        impl $type {
            /// Takes a socket of the standard library, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                Self::adopt($crate::sys::socket::nonblocking(socket)?, std::panic::Location::caller())
            }

            /// Takes it off the loop. It stays non-blocking.
            pub fn into_std(self) -> std::io::Result<$std> {
                Ok(self$(.$path)+.registered.into_inner().into())
            }
        }

        impl TryFrom<$std> for $type {
            type Error = std::io::Error;

            #[track_caller]
            fn try_from(socket: $std) -> std::io::Result<Self> {
                Self::from_std(socket)
            }
        }
    };
}

/// For a type whose field is an `Acceptor`.
macro_rules! accept_methods {
    ($stream:ident, $address:ty) => {
        fn accepted(
            (io, address): ($crate::net::socket::Io, socket2::SockAddr),
        ) -> std::io::Result<($stream, $address)> {
            Ok(($stream(io), $crate::net::socket::Address::from_system(address)?))
        }

        /// Waits for a connection. It is cancel-safe, and many tasks may wait at once.
        ///
        /// # Errors
        /// Chiefly when a client is waiting and the process is out of descriptors. The next call
        /// then rests for up to 64 ms first, so it is fine to call again straight away.
        #[track_caller]
        pub fn accept(&self) -> impl Future<Output = std::io::Result<($stream, $address)>> {
            let site = std::panic::Location::caller();
            async move { Self::accepted(self.0.accept(site).await?) }
        }

        /// Polls [`Self::accept`]. Only the latest caller is woken.
        pub fn poll_accept(
            &self,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<($stream, $address)>> {
            self.0.poll_accept(cx).map(|result| Self::accepted(result?))
        }
    };
}

pub(crate) use {accept_methods, impl_as_raw, impl_live_socket, impl_socket, impl_unused_socket};
