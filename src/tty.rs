//! Terminals: raw mode, size, and reading and writing that do not block the loop.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::Location;
use std::sync::{Arc, Mutex, Once};
use std::{fmt, io};

use rustix::termios::{self, OptionalActions, Termios};

use crate::io::input::Input;
use crate::io::traits::{impl_read, impl_write};
use crate::io::write_queue::{WriteQueue, Writer};
use crate::sys::PerProcess;

/// A terminal, or either side of a pty: libuv's `uv_tty_t`.
///
/// It reads as [`stdin`](crate::io::stdin) does and writes as [`stdout`](crate::io::stdout) does,
/// and leaves the descriptor that it was made from blocking.
///
/// ```no_run
/// use phaseloop::{prelude::*, tty::Tty};
///
/// phaseloop::run(async {
///     let mut tty = Tty::new(std::io::stdin())?;
///     tty.set_raw(true)?;
///     let mut key = [0];
///     tty.read_exact(&mut key).await?;
///     println!("key {} in {} columns", key[0], tty.size()?.columns);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct Tty {
    input: Input,
    output: Writer<File>,
}

/// The size of a terminal, in characters. [`Tty`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// The width.
    pub columns: u16,
    /// The height.
    pub rows: u16,
}

/// A [`Tty`] that is in raw mode.
struct Raw {
    terminal: Arc<File>,
    device: rustix::fs::Dev,
    /// The mode before anybody made this device raw.
    before: Termios,
}

impl Raw {
    fn restore(&self) -> io::Result<()> {
        set_mode(&self.terminal, &self.before)
    }
}

/// A forked process starts with none, so it never undoes its parent's raw mode.
static RAW: PerProcess<Mutex<Vec<Raw>>> = PerProcess::new();

/// Waiting for output to drain could block the loop, and raw mode leaves output as it was.
fn set_mode(terminal: &File, mode: &Termios) -> io::Result<()> {
    Ok(rustix::io::retry_on_intr(|| termios::tcsetattr(terminal, OptionalActions::Now, mode))?)
}

/// For the ways to end a process that run no destructor.
fn restore_at_exit() {
    fn restore_all() {
        for raw in RAW.lock().drain(..) {
            let _ = raw.restore();
        }
    }
    crate::sys::at_exit(restore_all);
    if cfg!(panic = "abort") {
        static HOOKED: Once = Once::new();
        HOOKED.call_once(|| {
            let next = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |info| {
                restore_all();
                next(info);
            }));
        });
    }
}

impl Tty {
    /// Uses the terminal behind `terminal`, through descriptors of its own.
    ///
    /// # Errors
    /// `InvalidInput` if it is not a terminal.
    #[track_caller]
    pub fn new(terminal: impl AsFd) -> io::Result<Self> {
        let (terminal, site) = (terminal.as_fd(), Location::caller());
        if !termios::isatty(terminal) {
            let message = format!("descriptor {} is not a terminal", terminal.as_raw_fd());
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let sink = Arc::new(File::from(terminal.try_clone_to_owned()?));
        let output = Writer::new(sink, WriteQueue::new("a terminal"), site);
        Ok(Self { input: Input::new(terminal, site)?, output })
    }

    /// In raw mode each key arrives at once and is not echoed, and Ctrl-C is a byte and not a
    /// signal. Output is processed as before, so `\n` still starts a line.
    ///
    /// The old mode comes back when the last raw `Tty` of this terminal is dropped, on a panic,
    /// and on [`std::process::exit`]. It does not if a signal kills the process.
    pub fn set_raw(&mut self, raw: bool) -> io::Result<()> {
        let terminal = &self.output.sink;
        let mut all = RAW.lock();
        match (all.iter().position(|raw| Arc::ptr_eq(&raw.terminal, terminal)), raw) {
            (None, true) => {
                let device = rustix::fs::fstat(terminal)?.st_rdev;
                // Every pty master has one device number, so that alone does not tell them apart.
                let device = rustix::pty::ptsname(terminal, Vec::new())
                    .and_then(rustix::fs::stat)
                    .map_or(device, |other_side| other_side.st_rdev);
                let before = match all.iter().find(|other| other.device == device) {
                    Some(other) => other.before.clone(),
                    None => termios::tcgetattr(terminal)?,
                };
                let mut mode = before.clone();
                mode.make_raw();
                mode.output_modes = before.output_modes;
                restore_at_exit();
                set_mode(terminal, &mode)?;
                all.push(Raw { terminal: terminal.clone(), device, before });
            }
            (Some(index), false) => {
                let own = all.swap_remove(index);
                if all.iter().all(|other| other.device != own.device) {
                    own.restore()?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The size now. `SIGWINCH` says when it has changed.
    pub fn size(&self) -> io::Result<Size> {
        let size = termios::tcgetwinsize(self)?;
        Ok(Size { columns: size.ws_col, rows: size.ws_row })
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        // This fails only for a terminal that has gone away.
        let _ = self.set_raw(false);
    }
}

impl_read!(Tty => .input);
impl_write!(Tty => .output);

impl AsFd for Tty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.output.sink.as_fd()
    }
}

impl AsRawFd for Tty {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl fmt::Debug for Tty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tty").field(&self.as_raw_fd()).finish()
    }
}
