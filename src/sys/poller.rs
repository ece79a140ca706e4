//! The `polling` crate, with a shorter way to wait on Linux.
//!
//! `polling::Poller::wait` takes three to five system calls. On Linux we call `epoll_wait` on
//! its descriptor ourselves unless the timeout must be exact, and wake it through an eventfd
//! of our own. That assumes only that an event's data is its key, which a test below pins.
//!
//! # Ownership
//! The eventfd is a field of the poller that watches it, and is closed after that poller.

use std::io;
use std::num::NonZero;
use std::time::Duration;

use super::{Process, Report};

/// Keys from here up are `polling`'s or ours, and no descriptor's.
const RESERVED_KEYS: usize = usize::MAX - 1;

pub(crate) struct Poller {
    pub(super) inner: polling::Poller,
    /// A forked process shares the system's poller with this one, and must not change it.
    pub(super) process: Process,
    #[cfg(target_os = "linux")]
    eventfd: std::os::fd::OwnedFd,
}

/// The buffers that waits fill.
#[derive(Default)]
pub(crate) struct Events {
    portable: Option<polling::Events>,
    #[cfg(target_os = "linux")]
    epoll: Vec<rustix::event::epoll::Event>,
    /// Whether the last wait was ended by an event, so that the next probably will be.
    #[cfg(target_os = "linux")]
    busy: bool,
}

impl Poller {
    /// Waits at most `timeout`, perhaps less, and reports every one of the `watched`
    /// descriptors that is ready, in the order in which they became so.
    fn wait_portably(
        &self,
        events: &mut Events,
        watched: usize,
        timeout: Option<Duration>,
        mut report: impl FnMut(Report),
    ) -> io::Result<usize> {
        // kqueue reports the two directions apart.
        let needed = NonZero::<usize>::MIN.saturating_add(watched * 2 + 2);
        events.portable.take_if(|list| list.capacity() < needed);
        let list = events.portable.get_or_insert_with(|| {
            polling::Events::with_capacity(needed.saturating_add(needed.get()))
        });
        list.clear();
        self.inner.wait(list, timeout)?;
        for event in list.iter().filter(|event| event.key < RESERVED_KEYS) {
            let ready = [event.readable, event.writable];
            report(Report { key: event.key, ready, is_urgent: event.is_priority() });
        }
        Ok(list.iter().count())
    }
}

#[cfg(not(target_os = "linux"))]
impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { process: Process::current(), inner: polling::Poller::new()? })
    }

    pub(crate) fn notify(&self) {
        self.inner.notify().expect("phaseloop could not wake its poller");
    }

    pub(crate) fn wait(
        &self,
        events: &mut Events,
        watched: usize,
        timeout: Option<Duration>,
        report: impl FnMut(Report),
    ) -> io::Result<()> {
        self.wait_portably(events, watched, timeout, report).map(drop)
    }
}

#[cfg(target_os = "linux")]
impl Poller {
    pub(crate) fn new() -> io::Result<Self> {
        use rustix::event::{EventfdFlags, eventfd};

        let eventfd = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let inner = polling::Poller::new()?;
        // Edge-triggered, so that it never has to be read.
        let event = polling::Event::readable(RESERVED_KEYS);
        // SAFETY: see the ownership rule above.
        unsafe { inner.add_with_mode(&eventfd, event, polling::PollMode::Edge)? };
        Ok(Self { process: Process::current(), inner, eventfd })
    }

    /// Ends the current or next wait. Any thread may call it.
    pub(crate) fn notify(&self) {
        rustix::io::write(&self.eventfd, &1_u64.to_ne_bytes())
            .expect("phaseloop could not wake its poller");
    }

    /// See [`Self::wait_portably`].
    #[inline(always)]
    pub(crate) fn wait(
        &self,
        events: &mut Events,
        watched: usize,
        timeout: Option<Duration>,
        mut report: impl FnMut(Report),
    ) -> io::Result<()> {
        use rustix::event::Timespec;
        use rustix::event::epoll::{self, EventFlags};

        let rounded;
        let coarse = match timeout {
            None => None,
            Some(Duration::ZERO) => Some(&Timespec { tv_sec: 0, tv_nsec: 0 }),
            // epoll counts whole milliseconds and may be 0.5% late, so stop well short.
            Some(exact) if events.busy => {
                let millis = exact.as_millis().min(60_000) as i64 * 7 / 8;
                rounded =
                    Timespec { tv_sec: millis / 1000, tv_nsec: (millis % 1000 * 1_000_000) as _ };
                Some(&rounded)
            }
            Some(_) => {
                events.busy = self.wait_portably(events, watched, timeout, report)? > 0;
                return Ok(());
            }
        };
        events.epoll.clear();
        events.epoll.reserve(watched + 3);
        match epoll::wait(&self.inner, rustix::buffer::spare_capacity(&mut events.epoll), coarse) {
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        if timeout != Some(Duration::ZERO) {
            events.busy = !events.epoll.is_empty();
        }
        for &epoll::Event { flags, data, .. } in &events.epoll {
            let key = data.u64() as usize;
            let is = |wanted| flags.intersects(wanted | EventFlags::HUP | EventFlags::ERR);
            if key < RESERVED_KEYS {
                let ready = [is(EventFlags::IN | EventFlags::PRI), is(EventFlags::OUT)];
                report(Report { key, ready, is_urgent: flags.contains(EventFlags::PRI) });
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for Poller {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.inner.as_fd()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;
    use std::sync::Arc;

    use super::*;
    use crate::sys::{Trigger, Watched};

    #[test]
    fn every_way_to_wait_reports_the_same_keys_and_no_others() {
        let poller = Arc::new(Poller::new().unwrap());
        let (mut writer, reader) = UnixStream::pair().unwrap();
        let reader = Watched::new(reader);
        reader.descriptor().set_interest(&poller, 7, [true, false], Trigger::Level).unwrap();
        writer.write_all(b"x").unwrap();

        let mut events = Events::default();
        let (brief, long) = (Duration::from_micros(1), Duration::from_secs(9));
        // The first leaves `polling`'s own timer to expire under the later ones.
        for timeout in [Some(brief), Some(Duration::ZERO), None, Some(long)] {
            poller.notify();
            let mut seen = Vec::new();
            poller.wait(&mut events, 1, timeout, |report| seen.push(report)).unwrap();
            assert_eq!(seen, [Report { key: 7, ready: [true, false], is_urgent: false }]);
            std::thread::sleep(brief);
        }
    }
}
