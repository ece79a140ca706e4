//! The libc functions that a build with the feature `hermetic` defines for itself.
//!
//! The linker prefers these to libc's, for every crate of the program. Each does just what libc's
//! does, unless the calling thread has been lent [`Overrides`].
//!
//! # Ownership
//! Each function has the contract of its namesake in libc, and so may rely on what that demands of
//! pointers. None keeps one. None allocates, locks or unwinds, since allocators and signal
//! handlers call them.

use std::ffi::{c_int, c_long, c_uint, c_void};
use std::sync::OnceLock;
use std::{mem, ptr, slice};

use libc::{CLOCK_MONOTONIC, CLOCK_REALTIME, clockid_t, timespec};

use super::overrides::{self, ClockKind, Overrides};

const SECOND: i64 = 1_000_000_000;

type ReadClock = unsafe extern "C" fn(clockid_t, *mut timespec) -> c_int;
type Sleep = unsafe extern "C" fn(clockid_t, c_int, *const timespec, *mut timespec) -> c_int;

/// libc's own, where they do more than a system call. A static program has none.
static LIBC: OnceLock<(Option<ReadClock>, Option<Sleep>)> = OnceLock::new();

/// Runs before `main`, since `dlsym` allocates and locks.
#[used]
#[unsafe(link_section = ".init_array")]
static FIND_LIBC: extern "C" fn() = {
    extern "C" fn find() {
        // SAFETY: each name is null or a function of that type.
        let _ = LIBC.set(unsafe {
            let read = libc::dlsym(libc::RTLD_NEXT, c"clock_gettime".as_ptr());
            let sleep = libc::dlsym(libc::RTLD_NEXT, c"clock_nanosleep".as_ptr());
            (
                mem::transmute::<*mut c_void, Option<ReadClock>>(read),
                mem::transmute::<*mut c_void, Option<Sleep>>(sleep),
            )
        });
    }
    find
};

/// Gives the kernel's result, in which an error is its number negated.
unsafe fn kernel(number: c_long, [a, b, c, d, e, f]: [c_long; 6]) -> c_long {
    let result;
    // SAFETY: this is the kernel's convention, and the caller answers for the arguments.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c,
            in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack)
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack)
        );
    }
    result
}

/// From the kernel's way to give an error to libc's.
fn with_errno(result: c_long) -> c_long {
    if !(-4095..0).contains(&result) {
        return result;
    }
    // SAFETY: it points at this thread's `errno`.
    unsafe { *libc::__errno_location() = -result as c_int };
    -1
}

fn nanos(time: &timespec) -> i64 {
    time.tv_sec.saturating_mul(SECOND).saturating_add(time.tv_nsec)
}

fn from_nanos(nanos: i64) -> timespec {
    timespec { tv_sec: nanos.div_euclid(SECOND), tv_nsec: nanos.rem_euclid(SECOND) }
}

fn kind_of(clock: clockid_t) -> Option<ClockKind> {
    match clock {
        CLOCK_MONOTONIC => Some(ClockKind::Monotonic),
        CLOCK_REALTIME => Some(ClockKind::Wall),
        _ => None,
    }
}

fn real_now(clock: clockid_t) -> i64 {
    let mut now = from_nanos(0);
    // SAFETY: the pointer is to a local.
    overrides::suspended(|| unsafe { clock_gettime(clock, &mut now) });
    nanos(&now)
}

/// Makes a wait with a limit last as long as it really would, and tells the overrides how long
/// that was: std waits again and again until its clock says that the time is up.
///
/// `limit` is a time on the clock `until`, or else a duration. `wait` gets the real limit, and
/// returns its result and whether it reached that.
fn timed<R>(
    limit: Option<&timespec>,
    until: Option<clockid_t>,
    wait: impl FnOnce(*const timespec) -> (R, bool),
) -> R {
    overrides::with_clocks(|lent| {
        let (Some(lent), Some(limit)) = (lent, limit) else {
            return wait(limit.map_or(ptr::null(), ptr::from_ref)).0;
        };
        let (began, really_began) = (lent.now(ClockKind::Monotonic), real_now(CLOCK_MONOTONIC));
        let (length, real_limit) = match until.map(|clock| (clock, kind_of(clock))) {
            None => (nanos(limit), *limit),
            Some((_, None)) => (0, *limit),
            Some((clock, Some(kind))) => {
                let length = nanos(limit).saturating_sub(lent.now(kind)).max(0);
                (length, from_nanos(real_now(clock).saturating_add(length)))
            }
        };
        let (result, is_up) = wait(&real_limit);
        let took = if is_up { length } else { real_now(CLOCK_MONOTONIC) - really_began };
        lent.note_blocked_until(began.saturating_add(took.min(length)));
        result
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    let now = overrides::with_clocks(|lent| Some(lent?.now(kind_of(clock)?)));
    // SAFETY: see the ownership rule above.
    unsafe {
        match (now, LIBC.get()) {
            (Some(now), _) => (time.write(from_nanos(now)), 0).1,
            (None, Some((Some(read), _))) => read(clock, time),
            _ => syscall(libc::SYS_clock_gettime, clock.into(), time as _, 0, 0, 0, 0) as c_int,
        }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_nanosleep(
    clock: clockid_t,
    flags: c_int,
    limit: *const timespec,
    left: *mut timespec,
) -> c_int {
    let until = (flags & libc::TIMER_ABSTIME != 0).then_some(clock);
    // SAFETY: see the ownership rule above. `limit` is copied, since `left` may be the same.
    unsafe {
        timed(limit.as_ref().copied().as_ref(), until, |limit| {
            let arguments = [clock.into(), flags.into(), limit as _, left as _, 0, 0];
            let error = match LIBC.get() {
                Some((_, Some(sleep))) => sleep(clock, flags, limit, left),
                _ => -kernel(libc::SYS_clock_nanosleep, arguments) as c_int,
            };
            (error, error == 0)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nanosleep(length: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: see the ownership rule above.
    with_errno((-unsafe { clock_nanosleep(CLOCK_REALTIME, 0, length, left) }).into()) as c_int
}

/// std and getrandom 0.3 and later call this.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    // SAFETY: see the ownership rule above.
    unsafe { syscall(libc::SYS_getrandom, buffer as _, length as _, flags.into(), 0, 0, 0) as _ }
}

/// Older versions of getrandom call this, and so do std's and parking_lot's waits.
///
/// libc's is variadic. On these processors its callers pass integers as they would to this, and
/// the arguments that they leave out are passed on unread, as libc does.
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn syscall(
    number: c_long,
    a: c_long,
    b: c_long,
    c: c_long,
    d: c_long,
    e: c_long,
    f: c_long,
) -> c_long {
    // SAFETY: see the ownership rule above.
    with_errno(overrides::with(|lent| unsafe {
        match (number, lent) {
            (libc::SYS_getrandom, Some(lent)) if fill(lent, a as _, b as _) => b,
            (libc::SYS_futex, Some(_)) => futex([a, b, c, d, e, f]),
            _ => kernel(number, [a, b, c, d, e, f]),
        }
    }))
}

unsafe fn fill(lent: &dyn Overrides, buffer: *mut u8, length: usize) -> bool {
    // SAFETY: the caller lends so many bytes, which are initialised before they are borrowed.
    !buffer.is_null()
        && lent.fill_random(unsafe {
            buffer.write_bytes(0, length);
            slice::from_raw_parts_mut(buffer, length)
        })
}

unsafe fn futex(arguments @ [word, operation, value, limit, other, mask]: [c_long; 6]) -> c_long {
    let is_wall = operation as c_int & libc::FUTEX_CLOCK_REALTIME != 0;
    // SAFETY: the caller answers for the arguments. For the two waits, `limit` is null or a time.
    unsafe {
        let until = match operation as c_int & libc::FUTEX_CMD_MASK {
            libc::FUTEX_WAIT => None,
            libc::FUTEX_WAIT_BITSET if is_wall => Some(CLOCK_REALTIME),
            libc::FUTEX_WAIT_BITSET => Some(CLOCK_MONOTONIC),
            _ => return kernel(libc::SYS_futex, arguments),
        };
        timed((limit as *const timespec).as_ref(), until, |limit| {
            let result = kernel(libc::SYS_futex, [word, operation, value, limit as _, other, mask]);
            (result, result == -c_long::from(libc::ETIMEDOUT))
        })
    }
}
