use std::collections::VecDeque;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll, ready};
use std::{fmt, io};

use super::input::Input;
use crate::runtime::observe::Site;
use crate::runtime::task::JoinHandle;
use crate::runtime::with_loop;
use crate::schedule::start_job;
use crate::sys::{PerProcess, UninitBuf};

/// The most that one job reads.
const CHUNK: usize = 256 << 10;

/// What jobs have read from a file, for whichever handle asks next.
static UNREAD: PerProcess<Mutex<VecDeque<u8>>> = PerProcess::new();

/// A handle to standard input, be it a terminal, a pipe, a socket or a file.
///
/// A read that is abandoned loses no bytes and does not delay the end of the program. Unless the input
/// is a file, it does not see what [`std::io::stdin`] has already read ahead into its own buffer.
///
/// ```no_run
/// use phaseloop::prelude::*;
///
/// phaseloop::run(async {
///     let mut text = String::new();
///     phaseloop::io::stdin().read_to_string(&mut text).await.unwrap();
///     println!("{} lines", text.lines().count());
/// });
/// ```
#[track_caller]
pub fn stdin() -> Stdin {
    Stdin { std: io::stdin(), mode: Mode::Unknown, site: Location::caller() }
}

/// The handle of [`stdin`], which has an example.
pub struct Stdin {
    std: io::Stdin,
    mode: Mode,
    site: Site,
}

enum Mode {
    Unknown,
    Polled(Input),
    /// The job says whether it found the end.
    Pooled(Option<JoinHandle<io::Result<bool>>>),
}

impl Stdin {
    fn poll_read_into(
        &mut self,
        cx: &mut Context<'_>,
        space: &mut UninitBuf<'_>,
    ) -> Poll<io::Result<()>> {
        with_loop(|core| {
            loop {
                match &mut self.mode {
                    Mode::Unknown => {
                        let input = Input::new(self.std.as_fd(), self.site)?;
                        self.mode = if input.can_poll(core) {
                            Mode::Polled(input)
                        } else {
                            Mode::Pooled(None)
                        };
                    }
                    Mode::Polled(input) => return input.poll_read_into(cx, space),
                    Mode::Pooled(slot) => {
                        let mut at_end = false;
                        if let Some(job) = slot {
                            let result = ready!(Pin::new(job).poll(cx));
                            *slot = None;
                            at_end = match result {
                                // A job that an earlier loop dropped has read nothing.
                                Err(_) if !core.tasks.is_closing() => false,
                                result => result??,
                            };
                        }
                        let mut unread = UNREAD.lock();
                        let count = space.put(unread.as_slices().0);
                        unread.drain(..count);
                        drop(unread);
                        let wanted = space.remaining().min(CHUNK);
                        if count > 0 || wanted == 0 || at_end {
                            return Poll::Ready(Ok(()));
                        }
                        *slot = Some(start_job(core, self.site, false, move || refill(wanted))?);
                    }
                }
            }
        })
    }
}

/// Returns whether the input is at its end.
fn refill(wanted: usize) -> io::Result<bool> {
    static ONE_READER: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = ONE_READER.lock();
    if !UNREAD.lock().is_empty() {
        return Ok(false);
    }
    let mut bytes = vec![0; wanted];
    // Through std, which may have read ahead.
    let count = io::Read::read(&mut io::stdin(), &mut bytes)?;
    bytes.truncate(count);
    *UNREAD.lock() = bytes.into();
    Ok(count == 0)
}

super::traits::impl_read!(Stdin);

impl AsFd for Stdin {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.std.as_fd()
    }
}

impl AsRawFd for Stdin {
    fn as_raw_fd(&self) -> RawFd {
        self.std.as_raw_fd()
    }
}

impl fmt::Debug for Stdin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stdin").finish_non_exhaustive()
    }
}
