use std::ffi::OsStr;
#[cfg(target_os = "android")]
use std::os::android::net::SocketAddrExt;
#[cfg(target_os = "linux")]
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net;
use std::path::Path;
use std::{fmt, io};

use socket2::SockAddr;

use crate::net::backend::Address;
use crate::runtime::Peer;

/// The address of a Unix socket: a path, on Linux an abstract name, or nothing.
///
/// ```
/// let (stream, _peer) = phaseloop::net::UnixStream::pair().unwrap();
/// assert!(stream.local_addr().unwrap().is_unnamed());
/// ```
#[derive(Clone)]
pub struct SocketAddr(net::SocketAddr);

impl SocketAddr {
    /// Whether the socket was never bound.
    pub fn is_unnamed(&self) -> bool {
        self.0.is_unnamed()
    }

    /// The path, if it is one.
    pub fn as_pathname(&self) -> Option<&Path> {
        self.0.as_pathname()
    }

    /// The abstract name without its leading zero, if it is one.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn as_abstract_name(&self) -> Option<&[u8]> {
        self.0.as_abstract_name()
    }

    pub(super) fn to_system(&self) -> io::Result<SockAddr> {
        #[cfg(any(target_os = "linux", target_os = "android"))]
        if let Some(name) = self.as_abstract_name() {
            return SockAddr::unix(OsStr::from_bytes(&[b"\0", name].concat()));
        }
        SockAddr::unix(self.as_pathname().map_or(OsStr::new(""), Path::as_os_str))
    }
}

/// On Linux, a path that begins with a zero byte is an abstract name.
pub(super) fn path_address(path: impl AsRef<Path>) -> io::Result<SockAddr> {
    let path = path.as_ref();
    let refuse = |why: &dyn fmt::Display| {
        io::Error::new(io::ErrorKind::InvalidInput, format!("{path:?} cannot name a socket: {why}"))
    };
    match path.as_os_str().as_bytes() {
        [] => return Err(refuse(&"it is empty")),
        [0, ..] if cfg!(any(target_os = "linux", target_os = "android")) => {}
        bytes if bytes.contains(&0) => return Err(refuse(&"it contains a zero byte")),
        _ => {}
    }
    SockAddr::unix(path).map_err(|error| refuse(&error))
}

impl Address for SocketAddr {
    fn from_system(address: SockAddr) -> io::Result<Self> {
        match address.as_abstract_namespace().filter(|name| !Peer::is_hidden_address(name)) {
            #[cfg(any(target_os = "linux", target_os = "android"))]
            Some(name) => net::SocketAddr::from_abstract_name(name),
            _ => {
                // Some systems pad the path with zeros, and Linux lets it fill the whole field.
                let path = address.as_pathname().map_or(&[][..], |it| it.as_os_str().as_bytes());
                let path = path.split(|byte| *byte == 0).next().unwrap_or_default();
                net::SocketAddr::from_pathname(OsStr::from_bytes(path))
                    .or_else(|_| net::SocketAddr::from_pathname(""))
            }
        }
        .map(Self)
    }
}

impl fmt::Debug for SocketAddr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<net::SocketAddr> for SocketAddr {
    fn from(address: net::SocketAddr) -> Self {
        Self(address)
    }
}

impl From<SocketAddr> for net::SocketAddr {
    fn from(address: SocketAddr) -> Self {
        address.0
    }
}
