//! A signal handler that counts, and that can be taken away again.
//!
//! # Ownership
//! The handler touches only atomics, a leaked [`Previous`], and the descriptor in `ALARM`. It
//! counts itself in `WRITERS` before it reads that number, and [`Alarm`] withdraws the number and
//! waits for the count to reach zero before it closes the descriptor.
//!
//! A forked process inherits the handlers, and the [`Caught`] values that stand for them. It does
//! not inherit the alarm, which the handler uses only in the process that made it.

use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize};
use std::{io, mem, process, ptr};

use super::PerProcess;

/// One more than the greatest signal number on any system.
const LIMIT: usize = 129;

struct Slot {
    count: AtomicUsize,
    /// Null, or leaked.
    previous: AtomicPtr<Previous>,
    /// The process in which the previous handler is running, since that may call ours in turn.
    chaining_in: AtomicU32,
    /// The process in which the signal last arrived.
    arrived_in: AtomicU32,
    /// How many [`Caught`] there are.
    users: AtomicUsize,
    /// A box while there are users, and null otherwise.
    displaced: AtomicPtr<Displaced>,
}

/// What to bring back when a signal's last user goes.
struct Displaced {
    action: libc::sigaction,
    /// Whom our handler called before, as a link in the chain of a later one.
    previous: Option<&'static Previous>,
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
        chaining_in: AtomicU32::new(0),
        arrived_in: AtomicU32::new(0),
        users: AtomicUsize::new(0),
        displaced: AtomicPtr::new(ptr::null_mut()),
    }
}; LIMIT];
/// Held while a handler is installed or taken away.
static CHANGING: PerProcess<Mutex<()>> = PerProcess::new();
static ALARM_OWNER: AtomicU32 = AtomicU32::new(0);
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

    fn replace_displaced(&self, new: Option<Displaced>) -> Option<Displaced> {
        let new = new.map_or(ptr::null_mut(), |new| Box::into_raw(Box::new(new)));
        let old = self.displaced.swap(new, SeqCst);
        // SAFETY: the pointer is null or a box, which the swap has made ours alone.
        (!old.is_null()).then(|| *unsafe { Box::from_raw(old) })
    }
}

impl Previous {
    /// Each is leaked only once, however often listeners come and go.
    fn of(action: &libc::sigaction) -> &'static Self {
        static LEAKED: PerProcess<Mutex<Vec<&Previous>>> = PerProcess::new();
        let wants_info = action.sa_flags & libc::SA_SIGINFO != 0;
        let wanted = Self { handler: action.sa_sigaction, wants_info };
        let mut leaked = LEAKED.lock();
        leaked.iter().copied().find(|known| **known == wanted).unwrap_or_else(|| {
            let new = &*Box::leak(Box::new(wanted));
            leaked.push(new);
            new
        })
    }
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(slot) = SLOTS.get(signal as usize) else { return };
    let (errno, process) = (errno::errno(), process::id());
    if let Some(&Previous { handler, wants_info }) = slot.previous()
        && ![libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
    {
        // The call that is under way has yet to count, and does so for this one too.
        if slot.chaining_in.swap(process, SeqCst) == process {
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
        slot.chaining_in.store(0, SeqCst);
    }
    slot.arrived_in.store(process, SeqCst);
    slot.count.fetch_add(1, SeqCst);
    if ALARM_OWNER.load(SeqCst) == process {
        WRITERS.fetch_add(1, SeqCst);
        let alarm = ALARM.load(SeqCst);
        if alarm >= 0 {
            // SAFETY: the socket stays open while we are counted. If full, it is readable already.
            unsafe { libc::write(alarm, b"!".as_ptr().cast(), 1) };
        }
        WRITERS.fetch_sub(1, SeqCst);
    }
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

/// Our handler for one signal. Dropping the last brings back what was there before.
pub(crate) struct Caught {
    pub(crate) signal: c_int,
}

impl Caught {
    pub(crate) fn new(signal: c_int) -> io::Result<Self> {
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
        let _changing = CHANGING.lock();
        let mut action = swap_action(signal, None).map_err(|_| unknown())?;
        // A forked worker may have reset the handlers that it inherited.
        let was_reset = [libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
        if slot.users.load(SeqCst) == 0 || was_reset {
            let previous = slot.previous();
            if action.sa_sigaction != ours() {
                slot.set_previous(Some(Previous::of(&action)));
            }
            action.sa_sigaction = ours();
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
            // Signals that are pending together would nest their handlers, and the alternate stack
            // has room for only a few.
            // SAFETY: the pointer is to a set.
            unsafe { libc::sigfillset(&raw mut action.sa_mask) };
            let action = swap_action(signal, Some(&action))?;
            slot.replace_displaced(Some(Displaced { action, previous }));
        }
        slot.users.fetch_add(1, SeqCst);
        Ok(Self { signal })
    }

    /// Whether the signal has arrived in this very process, and not just in its parent.
    pub(crate) fn has_arrived_here(&self) -> bool {
        SLOTS[self.signal as usize].arrived_in.load(SeqCst) == process::id()
    }
}

/// Changes each time the signal is caught, before the [`Alarm`] is raised.
pub(crate) fn count(signal: c_int) -> usize {
    SLOTS.get(signal as usize).map_or(0, |slot| slot.count.load(SeqCst))
}

impl Drop for Caught {
    fn drop(&mut self) {
        let (_changing, slot) = (CHANGING.lock(), &SLOTS[self.signal as usize]);
        if slot.users.fetch_sub(1, SeqCst) == 1
            && let Some(displaced) = slot.replace_displaced(None)
            // A handler that was installed after ours stays.
            && swap_action(self.signal, None).is_ok_and(|now| now.sa_sigaction == ours())
        {
            let _ = swap_action(self.signal, Some(&displaced.action));
            // If that one calls ours, ours must no longer call it.
            slot.set_previous(displaced.previous);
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
        if ALARM_OWNER.load(SeqCst) != process::id() {
            // Any writers were threads of the parent.
            WRITERS.store(0, SeqCst);
            ALARM_OWNER.store(process::id(), SeqCst);
        }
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
