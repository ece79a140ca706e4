//! The errors of a disk, which are those that Linux gives.

use std::io;

macro_rules! errors {
    ($($name:ident = $code:ident, $kind:ident;)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Errno {
            $($name,)*
        }

        impl From<Errno> for io::Error {
            fn from(errno: Errno) -> Self {
                match errno {$(
                    #[cfg(unix)]
                    Errno::$name => rustix::io::Errno::$code.into(),
                    #[cfg(not(unix))]
                    Errno::$name => io::Error::new(io::ErrorKind::$kind, stringify!($name)),
                )*}
            }
        }
    };
}

errors! {
    AccessDenied = ACCESS, PermissionDenied;
    BadAccessMode = BADF, Other;
    Busy = BUSY, ResourceBusy;
    DiskFailed = IO, Other;
    DiskFull = NOSPC, StorageFull;
    Exists = EXIST, AlreadyExists;
    Invalid = INVAL, InvalidInput;
    IsFolder = ISDIR, IsADirectory;
    LinkLoop = LOOP, Other;
    NameTooLong = NAMETOOLONG, InvalidFilename;
    NotEmpty = NOTEMPTY, DirectoryNotEmpty;
    NotFolder = NOTDIR, NotADirectory;
    NotFound = NOENT, NotFound;
    NotPermitted = PERM, PermissionDenied;
    TooLarge = FBIG, FileTooLarge;
}

impl Errno {
    pub(super) fn unless(self, is_fine: bool) -> io::Result<()> {
        if is_fine { Ok(()) } else { Err(self.into()) }
    }
}

/// Whether an error is the one that [`Faults::DISK`](crate::sim::Faults::DISK) gives.
pub(crate) fn is_inflicted(error: &io::Error) -> bool {
    error.to_string() == io::Error::from(Errno::DiskFailed).to_string()
}
