//! A loop's events in the Trace Event format, which Perfetto and Chrome read.

use std::cell::{Cell, RefCell};
use std::io;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::buffer::Buffer;
use super::file::TraceFile;
use super::json::Json;
use crate::clock::{self, Instant, Tick};
use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer, Site, Span, TaskId, TaskInfo};
use crate::util::Map;

pub(super) struct Chrome {
    core: Weak<Core>,
    buffer: Arc<Buffer>,
    /// The fields that put an event on this loop's track.
    track: String,
    process: u32,
    /// When the loop was created, how old the trace then was, and what the loop's clock said.
    created: (Instant, Duration, Tick),
    /// The last event's time in nanoseconds. No two have the same, so that their order shows.
    latest: Cell<u64>,
    turns: Cell<u64>,
    /// How many spans are open, and how many of them are polls or checkpoints.
    depth: Cell<usize>,
    depth_in_callback: Cell<usize>,
    /// Whether the slice of a source is open. It lasts while the source wakes tasks.
    firing: Cell<bool>,
    /// The arrow that each runnable task's next poll ends.
    arrows: RefCell<Map<TaskId, (u64, &'static str)>>,
    #[cfg(feature = "sim")]
    hosts: super::hosts::HostTracks,
}

impl Chrome {
    pub(super) fn attach(
        core: &Rc<Core>,
        path: &Path,
        number: u64,
        thread: &str,
    ) -> io::Result<()> {
        let (file, age) = TraceFile::open(path)?;
        let process = std::process::id();
        let chrome = Self {
            core: Rc::downgrade(core),
            buffer: Buffer::new(path, file)?,
            track: format!(r#","pid":{process},"tid":{number}"#),
            process,
            created: (Instant::real_now(), age, core.clock.now()),
            latest: Cell::new(0),
            turns: Cell::new(0),
            depth: Cell::new(0),
            depth_in_callback: Cell::new(0),
            firing: Cell::new(false),
            arrows: RefCell::default(),
            #[cfg(feature = "sim")]
            hosts: super::hosts::HostTracks::new(process, number),
        };
        let program = std::env::args_os().next().unwrap_or_default();
        let program = Path::new(&program).file_name().unwrap_or_default();
        chrome.label("process_name", &program.to_string_lossy());
        // Perfetto adds the number.
        chrome.label("thread_name", &format!("{thread}: loop"));
        core.tasks.observers.add(Rc::new(chrome));
        Ok(())
    }

    /// `fields` adds any further fields, each after a comma.
    fn write(&self, kind: &str, fields: &dyn Fn(&mut Json<'_>)) {
        let nanos = (Instant::real_now() - self.created.0 + self.created.1).as_nanos() as u64;
        let nanos = nanos.max(self.latest.get() + 1);
        self.latest.set(nanos);
        self.buffer.push(|json| {
            json.raw(r#""ph":""#).raw(kind).raw(r#"","ts":"#).number(nanos / 1000).raw(".");
            fields(json.digits::<10>(nanos % 1000, 3).raw(&self.track));
        });
    }

    fn label(&self, what: &str, name: &str) {
        self.write("M", &|json| {
            json.raw(r#","name":"#).string(what).raw(r#","args":{"name":"#).string(name).raw("}");
        });
    }

    /// Begins a slice that has one of our own names. `args` adds the fields of its arguments.
    fn begin(&self, category: &str, name: &'static str, args: impl Fn(&mut Json<'_>)) {
        self.write("B", &|json| {
            json.raw(r#","cat":""#).raw(category).raw(r#"","name":""#).raw(name);
            args(json.raw(r#"","args":{"#));
            json.raw("}");
        });
    }

    fn end(&self) {
        self.write("E", &|_| ());
    }

    fn enter(&self, span: Span<'_>) {
        let plain = |category, name| self.begin(category, name, |_| ());
        match span {
            Span::Call => plain("loop", "event loop"),
            Span::Turn => self.begin_turn(),
            Span::Phase(phase) => plain("phase", phase.name()),
            Span::Checkpoint => plain("checkpoint", "checkpoint"),
            Span::Sleep => plain("sleep", "sleep"),
            Span::Poll(task) => self.begin_poll(task),
        }
    }

    fn begin_turn(&self) {
        self.turns.update(|turns| turns + 1);
        self.begin("turn", "turn", |json| {
            json.raw(r#""number":"#).number(self.turns.get());
            if let Some(core) = self.core.upgrade().filter(|core| core.clock.is_paused()) {
                let nanos = clock::between(self.created.2, core.clock.now()).as_nanos() as u64;
                json.raw(r#","virtual_ms":"#).number(nanos / 1_000_000).raw(".");
                json.digits::<10>(nanos % 1_000_000, 6);
            }
        });
    }

    fn begin_poll(&self, task: &TaskInfo) {
        self.write("B", &|json| {
            json.raw(r#","cat":"task","name":"#);
            match &task.name {
                Some(name) => json.string(name),
                None => json.brief_site(task.site),
            };
            json.raw(r#","args":{"task":"#).number(task.id.serial);
            json.raw(r#","spawned":"#).site(task.site).raw("}");
        });
        self.end_arrow(task.id);
    }

    fn begin_source(&self, name: &'static str, site: Option<Site>) {
        self.begin("source", name, |json| {
            _ = site.map(|site| json.raw(r#""created":"#).site(site))
        });
        self.firing.set(true);
    }

    fn end_source(&self) {
        if self.firing.replace(false) {
            self.end();
        }
    }

    /// Starts an arrow from the innermost slice to the task's next poll.
    fn point_at(&self, task: TaskId, why: &'static str) {
        static ARROWS: AtomicU64 = AtomicU64::new(0);

        self.arrows.borrow_mut().entry(task).or_insert_with(|| {
            // Viewers match the ends by an id that is unique in the whole file.
            let count = ARROWS.fetch_add(1, Ordering::Relaxed) % (1 << 32);
            let arrow = (u64::from(self.process) << 32 | count, why);
            self.write_arrow("s", arrow);
            arrow
        });
    }

    fn end_arrow(&self, task: TaskId) {
        if let Some(arrow) = self.arrows.borrow_mut().remove(&task) {
            self.write_arrow("f", arrow);
        }
    }

    fn write_arrow(&self, end: &str, (id, why): (u64, &str)) {
        self.write(end, &|json| {
            json.raw(r#","cat":"arrow","name":""#)
                .raw(why)
                .raw(r#"","id":"0x"#)
                .digits::<16>(id, 1);
            json.raw(if end == "f" { r#"","bp":"e""# } else { "\"" });
        });
    }

    fn wake(&self, task: TaskId) {
        if self.firing.get() || self.depth_in_callback.get() > 0 {
            return self.point_at(task, "wake");
        }
        // Between the callbacks of a turn, only messages wake tasks.
        let waker = if self.depth.get() > 1 { "another thread" } else { "the loop's caller" };
        if !self.arrows.borrow().contains_key(&task) {
            self.begin_source(waker, None);
            self.point_at(task, "wake");
            self.end_source();
        }
    }

    fn is_main_starting(&self, task: TaskId) -> bool {
        self.depth.get() == 1 && self.core.upgrade().is_some_and(|core| core.tasks.is_main(task))
    }

    fn count(&self, span: Span<'_>, change: isize) {
        self.depth.update(|depth| depth.saturating_add_signed(change));
        if matches!(span, Span::Poll(_) | Span::Checkpoint) {
            self.depth_in_callback.update(|depth| depth.saturating_add_signed(change));
        }
    }
}

impl Observer for Chrome {
    fn observe(&self, event: Event<'_>) {
        if !matches!(event, Event::Wake(_)) {
            self.end_source();
        }
        match event {
            Event::Enter(span) => {
                self.count(span, 1);
                self.enter(span);
            }
            Event::Exit(Span::Call) => {
                (0..self.depth.take()).for_each(|_| self.end());
                self.depth_in_callback.set(0);
                self.buffer.flush();
            }
            Event::Exit(span) => {
                self.count(span, -1);
                self.end();
            }
            // Nothing starts the main future but the call itself.
            Event::Spawn(&TaskInfo { id, .. }) | Event::Wake(id) if self.is_main_starting(id) => {}
            Event::Spawn(task) => self.point_at(task.id, "spawn"),
            Event::Wake(task) => self.wake(task),
            // A task may have woken itself in its last poll.
            Event::Finish(task) => self.end_arrow(task),
            Event::Fire(cause, site) => self.begin_source(cause.noun(), Some(site)),
            Event::Host(_event) => {
                #[cfg(feature = "sim")]
                self.hosts.write(&self.buffer, _event);
            }
            Event::Panic(panic) => {
                self.begin("panic", "panic", |json| {
                    _ = json.raw(r#""message":"#).string(&panic.message)
                });
                self.end();
                self.buffer.flush();
            }
        }
    }
}

impl Drop for Chrome {
    fn drop(&mut self) {
        self.buffer.flush();
    }
}
