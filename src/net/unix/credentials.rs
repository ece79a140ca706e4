#![allow(non_camel_case_types, reason = "these are the system's names")]

/// The number of a user.
pub type uid_t = u32;
/// The number of a group.
pub type gid_t = u32;
/// The number of a process.
pub type pid_t = i32;
/// A file's permission bits.
pub type mode_t = libc::mode_t;

/// Who was at the other end of a Unix stream when it was connected.
///
/// ```
/// let (stream, _peer) = phaseloop::net::UnixStream::pair().unwrap();
/// assert!(stream.peer_cred().unwrap().pid().is_none_or(|pid| pid as u32 == std::process::id()));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UCred {
    pub(super) uid: uid_t,
    pub(super) gid: gid_t,
    pub(super) pid: Option<pid_t>,
}

impl UCred {
    /// The effective user.
    pub fn uid(&self) -> uid_t {
        self.uid
    }

    /// The effective group.
    pub fn gid(&self) -> gid_t {
        self.gid
    }

    /// The process, where the system tells.
    pub fn pid(&self) -> Option<pid_t> {
        self.pid
    }
}

/// The mode of a socket's file.
///
/// ```
/// assert_eq!(phaseloop::net::unix::Permissions::from_mode(0o600).mode(), 0o600);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Permissions(mode_t);

impl Permissions {
    /// From bits such as `0o600`.
    pub fn from_mode(mode: mode_t) -> Self {
        Self(mode)
    }

    /// The bits.
    pub fn mode(&self) -> mode_t {
        self.0
    }
}
