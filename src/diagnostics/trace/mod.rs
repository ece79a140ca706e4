//! `PHASELOOP_TRACE`: where a loop's events go.

mod buffer;
mod chrome;
#[cfg(feature = "testing")]
mod excerpt;
mod file;
#[cfg(feature = "sim")]
mod hosts;
mod json;
mod timeline;

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

#[cfg(feature = "testing")]
pub(crate) use excerpt::Excerpt;
use timeline::Timeline;

use super::print_line;
use super::words::Quoted;
use crate::runtime::Core;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Trace {
    Off,
    Stderr,
    File(PathBuf),
}

impl Trace {
    /// The variable is read once, since reading it costs as much as creating a loop.
    #[inline]
    pub(crate) fn from_environment() -> &'static Self {
        static TRACE: LazyLock<Trace> = LazyLock::new(|| {
            Trace::parse(std::env::var_os("PHASELOOP_TRACE").unwrap_or_default().as_ref())
        });
        &TRACE
    }

    pub(crate) fn parse(value: &Path) -> Self {
        let text = value.to_str().map(str::trim).map(|text| {
            let unquote = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
            unquote('"').or_else(|| unquote('\'')).map_or(text, str::trim)
        });
        match text.map(str::to_ascii_lowercase).as_deref() {
            Some("" | "0" | "off" | "false" | "no" | "none") => Self::Off,
            Some("stderr" | "1" | "on" | "true" | "yes") => Self::Stderr,
            // Whoever types these wants to read along, and no file of that name.
            Some("stdout" | "-" | "/dev/stdout" | "/dev/stderr") => Self::Stderr,
            _ => {
                // The program may change its directory between two loops.
                let path = text.map_or(value, Path::new);
                Self::File(std::path::absolute(path).unwrap_or_else(|_| path.into()))
            }
        }
    }

    #[inline]
    pub(crate) fn attach(&self, core: &Rc<Core>) -> io::Result<()> {
        if matches!(self, Self::Off) { Ok(()) } else { self.start(core) }
    }

    #[cold]
    fn start(&self, core: &Rc<Core>) -> io::Result<()> {
        static LOOPS: AtomicU64 = AtomicU64::new(1);

        let number = LOOPS.fetch_add(1, Ordering::Relaxed);
        // A test's thread has the test's name.
        let thread = std::thread::current();
        let thread = thread.name().unwrap_or("unnamed");
        if let Self::File(path) = self {
            return chrome::Chrome::attach(core, path, number, thread).map_err(|error| {
                let message = format!("cannot write the trace to {path:?}: {error}");
                io::Error::new(error.kind(), message)
            });
        }
        let (thread, process) = (Quoted(thread), std::process::id());
        print_line(format_args!("[loop {number}] on thread {thread} of process {process}\n"));
        Timeline::attach(core, false, move |line| {
            print_line(format_args!("[loop {number}] {line}"))
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_and_pasted_values_mean_what_clean_ones_do() {
        let parse = |value: &str| Trace::parse(value.as_ref());
        for value in ["stderr", " STDERR\n", "\"Stderr\" ", "1", "Yes", "stdout", "-"] {
            assert_eq!(parse(value), Trace::Stderr, "{value:?}");
        }
        for value in ["", "  ", "Off", "0", "''", "no", "None"] {
            assert_eq!(parse(value), Trace::Off, "{value:?}");
        }
        let file = Trace::File(std::env::current_dir().unwrap().join("My Trace.json"));
        for value in ["My Trace.json", " My Trace.json\r\n", "'My Trace.json'"] {
            assert_eq!(parse(value), file, "{value:?}");
        }
        assert!(matches!(parse("./stderr"), Trace::File(_)));
    }
}
