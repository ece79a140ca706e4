//! A signal handler that counts, and that can be taken away again.
//!
//! # Ownership
//! The handler touches only atomics, a leaked [`Previous`], and the descriptor in `ALARM`. It
//! counts itself in `WRITERS` before it reads that number, and [`Alarm`] withdraws the number and
//! waits for the count to reach zero before it closes the descriptor.

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicUsize};
use std::{io, mem, ptr};

use crate::util::shim::unpoison;

/// One more than the greatest signal number on any system.
const LIMIT: usize = 129;

struct Slot {
    count: AtomicUsize,
    /// Null, or leaked.
    previous: AtomicPtr<Previous>,
    /// Set while the previous handler runs, since that may be one which calls ours in turn.
    chaining: AtomicBool,
}

#[derive(PartialEq)]
struct Previous {
    handler: libc::sighandler_t,
    wants_info: bool,
}

static SLOTS: [Slot; LIMIT] = [const {
    Slot {
        count: AtomicUsize::new(0),
        previous: AtomicPtr::new(ptr::null_mut()),
        chaining: AtomicBool::new(false),
    }
}; LIMIT];
static ALARM: AtomicI32 = AtomicI32::new(-1);
static WRITERS: AtomicUsize = AtomicUsize::new(0);

type PlainHandler = extern "C" fn(c_int);
type InfoHandler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

impl Slot {
    fn previous(&self) -> Option<&'static Previous> {
        // SAFETY: the pointer is null or leaked.
        unsafe { self.previous.load(SeqCst).as_ref() }
    }

    fn set_previous(&self, previous: Option<&'static Previous>) {
        self.previous.store(previous.map_or(ptr::null(), ptr::from_ref).cast_mut(), SeqCst);
    }
}

impl Previous {
    /// Each is leaked only once, however often listeners come and go.
    fn of(action: &libc::sigaction) -> &'static Self {
        static LEAKED: Mutex<Vec<&Previous>> = Mutex::new(Vec::new());
        let wants_info = action.sa_flags & libc::SA_SIGINFO != 0;
        let wanted = Self { handler: action.sa_sigaction, wants_info };
        let mut leaked = unpoison(LEAKED.lock());
        leaked.iter().copied().find(|known| **known == wanted).unwrap_or_else(|| {
            let new = &*Box::leak(Box::new(wanted));
            leaked.push(new);
            new
        })
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(slot) = SLOTS.get(signal as usize) else { return };
    let errno = errno::errno();
    if let Some(&Previous { handler, wants_info }) = slot.previous()
        && ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
    {
        // The call that is under way has yet to count, and does so for this one too.
        if slot.chaining.swap(true, SeqCst) {
            return;
        }
        let handler = handler as *const ();
        // SAFETY: the system would have called this address, with the signature that the flag says.
        unsafe {
            if wants_info {
                mem::transmute::<*const (), InfoHandler>(handler)(signal, info, context);
            } else {
                mem::transmute::<*const (), PlainHandler>(handler)(signal);
            }
        }
        slot.chaining.store(false, SeqCst);
    }
    slot.count.fetch_add(1, SeqCst);
    WRITERS.fetch_add(1, SeqCst);
    let alarm = ALARM.load(SeqCst);
    if alarm >= 0 {
        // SAFETY: it stays open while we are counted. If it is full, the alarm is raised already.
        unsafe { libc::write(alarm, b"!".as_ptr().cast(), 1) };
    }
    WRITERS.fetch_sub(1, SeqCst);
    errno::set_errno(errno);
}

fn ours() -> libc::sighandler_t {
    handle as InfoHandler as libc::sighandler_t
}

/// Installs `new`, if there is one, and returns what was installed.
fn swap_action(signal: c_int, new: Option<&libc::sigaction>) -> io::Result<libc::sigaction> {
    // SAFETY: all zeros is a valid `sigaction`, and `new` is ours or one that the system gave us.
    unsafe {
        let mut old = mem::zeroed();
        match libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old) {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Our handler for one signal. Dropping it brings back what was there before.
pub(crate) struct Caught {
    signal: c_int,
    old: libc::sigaction,
    /// Whom our handler called before, as a link in the chain of a later one.
    old_previous: Option<&'static Previous>,
}

impl Caught {
    /// Also returns the [count](Self::count) from before the handler was installed.
    pub(crate) fn new(signal: c_int) -> io::Result<(Self, usize)> {
        let refuse = |why| {
            let message = format!("cannot listen for signal {signal}: {why}");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        };
        match signal {
            libc::SIGKILL | libc::SIGSTOP => return Err(refuse("no process can catch it")),
            libc::SIGILL | libc::SIGFPE | libc::SIGSEGV | libc::SIGBUS => {
                return Err(refuse("it reports a fault, which would repeat for ever"));
            }
            _ => {}
        }
        let unknown = || refuse("this system has no such signal for programs to use");
        let slot = SLOTS.get(signal as usize).filter(|_| signal != 0).ok_or_else(unknown)?;
        let mut action = swap_action(signal, None).map_err(|_| unknown())?;
        let old_previous = slot.previous();
        if action.sa_sigaction != ours() {
            slot.set_previous(Some(Previous::of(&action)));
        }
        action.sa_sigaction = ours();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        let count = slot.count.load(SeqCst);
        Ok((Self { signal, old: swap_action(signal, Some(&action))?, old_previous }, count))
    }

    /// Changes each time the signal arrives, before the [`Alarm`] is raised.
    pub(crate) fn count(&self) -> usize {
        SLOTS[self.signal as usize].count.load(SeqCst)
    }
}

impl Drop for Caught {
    fn drop(&mut self) {
        // A handler that was installed after ours stays.
        if swap_action(self.signal, None).is_ok_and(|now| now.sa_sigaction == ours()) {
            let _ = swap_action(self.signal, Some(&self.old));
            // If that one calls ours, ours must no longer call it.
            SLOTS[self.signal as usize].set_previous(self.old_previous);
        }
    }
}

/// Has each caught signal write a byte to a socket. There is one at a time.
pub(crate) struct Alarm {
    _writer: UnixStream,
}

impl Alarm {
    /// Also returns the end to read, which is non-blocking and should outlive the alarm.
    pub(crate) fn new() -> io::Result<(Self, UnixStream)> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        ALARM.store(writer.as_raw_fd(), SeqCst);
        Ok((Self { _writer: writer }, reader))
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        ALARM.store(-1, SeqCst);
        while WRITERS.load(SeqCst) > 0 {
            std::thread::yield_now();
        }
    }
}
