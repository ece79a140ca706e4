//! A simulation's hosts in a trace file. Each host is a process of its own there, on virtual time.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::buffer::Buffer;
use super::json::Json;
use crate::runtime::observe::{HostEvent, HostEventKind, HostName};
use crate::util::{Map, mix};

/// How long the slice of something that takes no time is drawn, in microseconds.
const MOMENT: u64 = 100;

pub(super) struct HostTracks {
    /// Tells this loop's hosts and arrows from all others in the file.
    salt: u64,
    /// When the last slice on each host's track ends, in nanoseconds. Slices must not overlap.
    ends: RefCell<Map<u32, u64>>,
    arrows: Cell<u64>,
}

impl HostTracks {
    pub(super) fn new(process: u32, number: u64) -> Self {
        Self { salt: mix(process.into(), number), ends: RefCell::default(), arrows: Cell::new(0) }
    }

    pub(super) fn write(&self, buffer: &Buffer, event: &HostEvent<'_>) {
        let (host, text, time) =
            (&event.host, event.text.to_string(), event.time.as_nanos() as u64);
        self.label(buffer, host);
        match &event.kind {
            HostEventKind::Moment => _ = self.slice(buffer, host, event.time, "event", &text),
            HostEventKind::Message { from, sent } => {
                self.label(buffer, from);
                self.arrows.update(|count| count + 1);
                let id = mix(self.salt, self.arrows.get());
                let start =
                    self.slice(buffer, from, *sent, "send", &format!("to {}: {text}", host.name));
                self.linked(buffer, (from, start), "s", ("message", "message"), id);
                let end = self.slice(
                    buffer,
                    host,
                    event.time,
                    "receive",
                    &format!("from {}: {text}", from.name),
                );
                self.linked(buffer, (host, end.max(start)), "f", ("message", "message"), id);
            }
            HostEventKind::FaultBegins(id) => {
                self.linked(buffer, (host, time), "b", ("fault", &text), mix(!self.salt, *id))
            }
            HostEventKind::FaultEnds(id) => {
                self.linked(buffer, (host, time), "e", ("fault", &text), mix(!self.salt, *id))
            }
        }
    }

    fn push(
        &self,
        buffer: &Buffer,
        (host, nanos): (&HostName, u64),
        kind: &str,
        fields: impl Fn(&mut Json<'_>),
    ) {
        // Above every real process id.
        let track = (1 << 30) + ((self.salt % (1 << 13)) << 16) + u64::from(host.number);
        buffer.push(|json| {
            json.raw(r#""ph":""#).raw(kind).raw(r#"","ts":"#).number(nanos / 1000).raw(".");
            json.digits::<10>(nanos % 1000, 3).raw(r#","pid":"#).number(track);
            fields(json.raw(r#","tid":"#).number(track));
        });
    }

    fn label(&self, buffer: &Buffer, host: &HostName) {
        if !self.ends.borrow().contains_key(&host.number) {
            self.ends.borrow_mut().insert(host.number, 0);
            for (what, name) in
                [("process_name", &*format!("host {}", host.name)), ("thread_name", "events")]
            {
                self.push(buffer, (host, 0), "M", |json| {
                    json.raw(r#","name":"#)
                        .string(what)
                        .raw(r#","args":{"name":"#)
                        .string(name)
                        .raw("}");
                });
            }
        }
    }

    /// Returns when the slice begins, which is a little late if the host had others at that time.
    fn slice(
        &self,
        buffer: &Buffer,
        host: &HostName,
        time: Duration,
        category: &str,
        name: &str,
    ) -> u64 {
        let (time, mut ends) = (time.as_nanos() as u64, self.ends.borrow_mut());
        let end = ends.entry(host.number).or_default();
        // A message that was long on its way is told late, and its send is drawn where it was.
        let start = if (time..time + 8 * MOMENT * 1000).contains(end) { *end } else { time };
        *end = (*end).max(start + MOMENT * 1000);
        self.push(buffer, (host, start), "X", |json| {
            json.raw(r#","dur":"#).number(MOMENT).raw(r#","cat":"#).string(category);
            json.raw(r#","name":"#).string(name);
        });
        start
    }

    /// One end of an arrow or of a fault's span.
    fn linked(
        &self,
        buffer: &Buffer,
        place: (&HostName, u64),
        kind: &str,
        (category, name): (&str, &str),
        id: u64,
    ) {
        self.push(buffer, place, kind, |json| {
            json.raw(r#","cat":"#).string(category).raw(r#","name":"#).string(name);
            let (before, after) = match kind {
                "b" | "e" => (r#","id2":{"local":"0x"#, r#""}"#),
                _ => (r#","id":"0x"#, r#"","bp":"e""#),
            };
            json.raw(before).digits::<16>(id >> 12, 1).raw(after);
        });
    }
}
