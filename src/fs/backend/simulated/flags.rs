//! What `std::fs::OpenOptions` asks for.

use std::fs::OpenOptions;
use std::io::{Error, ErrorKind, Result};

use crate::runtime::not_simulated;
use crate::sim::disk::OpenFlags;

/// The options have no getters, and may have been made by the program, so their `Debug` is read.
pub(super) fn of(options: &OpenOptions) -> Result<OpenFlags> {
    let text = format!("{options:?}");
    let field = |name: &str| {
        let mut words = text.split([' ', ',']);
        words.find(|word| word.strip_suffix(':') == Some(name));
        words.next().ok_or_else(|| not_simulated("this version of `std::fs::OpenOptions`"))
    };
    let is_set = |name| field(name).map(|value| value == "true");
    let (append, exclusive) = (is_set("append")?, is_set("create_new")?);
    let flags = OpenFlags {
        read: is_set("read")?,
        write: is_set("write")? || append,
        append,
        truncate: is_set("truncate")? && !exclusive,
        create: is_set("create")? || exclusive,
        exclusive,
        mode: 0o666,
        ..OpenFlags::default()
    };
    let flaw = match flags {
        OpenFlags { read: false, write: false, .. } => "neither reading nor writing was asked for",
        OpenFlags { write: false, .. } if flags.create || flags.truncate => {
            "creating or truncating a file needs write or append access"
        }
        OpenFlags { append: true, truncate: true, .. } => "a file to append to cannot be truncated",
        #[cfg(unix)]
        _ => return add_unix_flags(flags, field("mode")?, field("custom_flags")?),
        #[cfg(not(unix))]
        _ => return Ok(flags),
    };
    Err(Error::new(ErrorKind::InvalidInput, flaw))
}

#[cfg(unix)]
fn add_unix_flags(flags: OpenFlags, mode: &str, custom: &str) -> Result<OpenFlags> {
    use rustix::fs::OFlags;

    let number = |text: &str| {
        let (digits, radix) = text.strip_prefix("0o").map_or((text, 10), |digits| (digits, 8));
        i64::from_str_radix(digits, radix).map(|it| it as u32).map_err(Error::other)
    };
    let custom = OFlags::from_bits_retain(number(custom)?);
    #[cfg(target_os = "linux")]
    if custom.contains(OFlags::TMPFILE) || custom.contains(OFlags::PATH) {
        return Err(not_simulated("`O_TMPFILE` or `O_PATH`"));
    }
    Ok(OpenFlags {
        append: flags.append || custom.contains(OFlags::APPEND),
        truncate: flags.truncate || custom.contains(OFlags::TRUNC),
        create: flags.create || custom.contains(OFlags::CREATE),
        exclusive: flags.exclusive || custom.contains(OFlags::EXCL),
        no_follow: custom.contains(OFlags::NOFOLLOW),
        only_folder: custom.contains(OFlags::DIRECTORY),
        sync: custom.bits() & (libc::O_SYNC | libc::O_DSYNC) as u32 != 0,
        mode: number(mode)?,
        ..flags
    })
}
