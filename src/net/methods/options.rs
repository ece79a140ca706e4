//! Socket options, for types that have a `handle` method.

/// Each row gives a getter and a setter, then `socket2`'s names for them.
macro_rules! options {
    ($($(#[$meta:meta])* $option:literal: $type:ty, $get:ident $set:ident = $inner_get:ident $inner_set:ident;)*) => {$(
        #[doc = concat!("Reads `", $option, "`.")]
        $(#[$meta])*
        pub fn $get(&self) -> io::Result<$type> {
            self.handle().os().$inner_get().map(|value| value as _)
        }

        #[doc = concat!("Sets `", $option, "`.")]
        $(#[$meta])*
        pub fn $set(&self, value: $type) -> io::Result<()> {
            self.handle().os().$inner_set(value as _)
        }
    )*};
}

macro_rules! tcp_options {
    () => {
        /// Reads `TCP_NODELAY`.
        pub fn nodelay(&self) -> io::Result<bool> {
            self.handle().nodelay()
        }

        /// Sets `TCP_NODELAY`.
        pub fn set_nodelay(&self, value: bool) -> io::Result<()> {
            self.handle().set_nodelay(value)
        }

        /// Reads `SO_LINGER`.
        pub fn linger(&self) -> io::Result<Option<std::time::Duration>> {
            self.handle().os().linger()
        }

        /// Sets `SO_LINGER`.
        #[deprecated = "lingering blocks the loop when the socket is dropped; see `set_zero_linger`"]
        pub fn set_linger(&self, time: Option<std::time::Duration>) -> io::Result<()> {
            self.handle().os().set_linger(time)
        }

        /// Makes dropping the socket reset the connection, and discard what has not been sent.
        pub fn set_zero_linger(&self) -> io::Result<()> {
            self.handle().os().set_linger(Some(std::time::Duration::ZERO))
        }
    };
}

macro_rules! routing_options {
    () => {
        options! {
            "IP_TOS": u32, tos_v4 set_tos_v4 = tos_v4 set_tos_v4;
            #[deprecated = "the name now ends in `_v4`"]
            #[doc(hidden)]
            "IP_TOS": u32, tos set_tos = tos_v4 set_tos_v4;
            #[cfg(any(target_os = "linux", target_os = "android", target_os = "macos", target_os = "freebsd"))]
            "IPV6_TCLASS": u32, tclass_v6 set_tclass_v6 = tclass_v6 set_tclass_v6;
        }

        /// Reads `SO_BINDTODEVICE`.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn device(&self) -> io::Result<Option<Vec<u8>>> {
            self.handle().os().device()
        }

        /// Sets `SO_BINDTODEVICE`.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        pub fn bind_device(&self, interface: Option<&[u8]>) -> io::Result<()> {
            self.handle().os().bind_device(interface)
        }
    };
}
