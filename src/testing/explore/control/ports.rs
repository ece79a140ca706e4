//! Gives each run's listeners the ports of the run before.
//!
//! A closed connection keeps its port for a minute. With a new port for each listener, a search
//! would soon fill the range, and the system's hunt for a free one would take most of each run.

#![cfg_attr(not(feature = "net"), allow(dead_code))]

/// Connections to one port need ports of their own, which also run out, so none is kept for ever.
const MOST_USES: u32 = 128;

#[derive(Default)]
pub(super) struct Ports {
    /// The port of a run's first listener, its second and so on, and how many runs have had each.
    known: Vec<(u16, u32)>,
    /// How many listeners this run has had.
    next: usize,
}

impl Ports {
    /// See [`ScheduleHook`](crate::runtime::ScheduleHook).
    pub(super) fn choose(&mut self, listen: &mut dyn FnMut(u16) -> Option<u16>) {
        if self.next == self.known.len() {
            self.known.push((0, 0));
        }
        let (port, uses) = &mut self.known[self.next];
        self.next += 1;
        *uses += 1;
        if *port == 0 || *uses > MOST_USES || listen(*port).is_none() {
            (*port, *uses) = (listen(0).unwrap_or(0), 1);
        }
    }

    pub(super) fn end_run(&mut self) {
        self.next = 0;
    }
}
