//! Addresses, raw descriptors, and conversions to and from the standard library.

/// `$path` reaches something that has a descriptor.
macro_rules! impl_as_raw {
    ($type:ty => $($path:tt)+) => {
        #[cfg(unix)]
        impl std::os::fd::AsFd for $type {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                std::os::fd::AsFd::as_fd(self $($path)+)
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
                std::os::windows::io::AsSocket::as_socket(self $($path)+)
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

/// For any socket, with the path to its `Handle`. The type gets a private `handle` method.
macro_rules! impl_socket {
    ($type:ident, $address:ty, $($path:tt)+) => {
        impl $type {
            fn handle(&self) -> &Handle {
                &self $($path)+
            }

            /// The address that the socket is bound to.
            pub fn local_addr(&self) -> io::Result<$address> {
                self.handle().local_addr()
            }

            /// Takes the error that the system holds for the socket (`SO_ERROR`).
            pub fn take_error(&self) -> io::Result<Option<io::Error>> {
                self.handle().take_error()
            }
        }

        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.handle().describe::<$address>(f.debug_struct(stringify!($type)))
            }
        }

        impl_as_raw!($type => .handle());
    };
}

/// For a socket that is not yet in use, whose only field is a `Handle`.
macro_rules! impl_unused_socket {
    ($type:ident, $address:ty) => {
        impl_socket!($type, $address, .0);
        $crate::sys::socket::impl_from_raw!($type, Handle::from_os);

        #[cfg(unix)]
        impl std::os::fd::IntoRawFd for $type {
            fn into_raw_fd(self) -> std::os::fd::RawFd {
                self.0.into_os().into_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::IntoRawSocket for $type {
            fn into_raw_socket(self) -> std::os::windows::io::RawSocket {
                self.0.into_os().into_raw_socket()
            }
        }
    };
}

/// For a type whose field is a `$backend`, and whose `Socket` is at `$path`.
macro_rules! impl_live_socket {
    ($type:ident $(.$path:tt)+, $backend:ident($peer:expr), $std:ty, $address:ty) => {
        impl_socket!($type, $address, $(.$path)+.handle());

        impl $type {
            /// Takes a socket of the standard library, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(socket: $std) -> io::Result<Self> {
                $backend::adopt(Handle::from_os(socket).nonblocking()?, $peer, Location::caller()).map(Self)
            }

            /// Takes the socket off the loop. It stays non-blocking.
            pub fn into_std(self) -> io::Result<$std> {
                Ok(self$(.$path)+.into_handle().into_os().into())
            }
        }

        impl TryFrom<$std> for $type {
            type Error = io::Error;

            #[track_caller]
            fn try_from(socket: $std) -> io::Result<Self> {
                Self::from_std(socket)
            }
        }
    };
}

/// For a type whose field is a `Listener`.
macro_rules! accept_methods {
    ($stream:ident, $address:ty) => {
        /// Waits for a connection. It is cancel-safe, and many tasks may wait at once.
        ///
        /// # Errors
        /// Chiefly when a client is waiting and the process is out of descriptors. The next call
        /// then rests for up to 64 ms first, so it is fine to call again straight away.
        #[track_caller]
        pub fn accept(&self) -> impl Future<Output = io::Result<($stream, $address)>> {
            awaited(Location::caller(), |caller| {
                self.0.accept(caller).map_ok(|(stream, address)| ($stream(stream), address))
            })
        }

        /// Polls [`Self::accept`]. Only the latest caller is woken.
        pub fn poll_accept(&self, cx: &mut Context<'_>) -> Poll<io::Result<($stream, $address)>> {
            self.0
                .accept(Caller::Poll(cx.waker()))
                .map_ok(|(stream, address)| ($stream(stream), address))
        }
    };
}
