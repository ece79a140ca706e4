//! A loop's events in the Trace Event format, which Perfetto and Chrome read.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::buffer::Buffer;
use super::file::TraceFile;
use super::json::Json;
use crate::clock::{self, Tick};
use crate::driver::Core;
use crate::observe::{Event, Observer, Site, Span, TaskId, TaskInfo};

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
    arrows: RefCell<BTreeMap<TaskId, (u64, &'static str)>>,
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
            track: format!(r#""pid":{process},"tid":{number}"#),
            process,
            created: (Instant::now(), age, core.clock.now()),
            latest: Cell::new(0),
            turns: Cell::new(0),
            depth: Cell::new(0),
            depth_in_callback: Cell::new(0),
            firing: Cell::new(false),
            arrows: RefCell::default(),
        };
        let program = std::env::args_os().next().unwrap_or_default();
        chrome.label("process_name", Path::new(&program).file_name().unwrap_or_default().display());
        // Perfetto adds the number.
        chrome.label("thread_name", format_args!("{thread}: loop"));
        core.tasks.observers.add(Rc::new(chrome));
        Ok(())
    }

    fn write(&self, kind: char, fields: fmt::Arguments<'_>) {
        let nanos = (self.created.0.elapsed() + self.created.1).as_nanos() as u64;
        let nanos = nanos.max(self.latest.get() + 1);
        self.latest.set(nanos);
        let (micros, rest, track) = (nanos / 1000, nanos % 1000, &self.track);
        self.buffer
            .push(format_args!(r#"{{"ph":"{kind}","ts":{micros}.{rest:03},{track}{fields}}}"#));
    }

    fn label(&self, what: &str, name: impl Display) {
        self.write('M', format_args!(r#","name":"{what}","args":{{"name":{}}}"#, Json(name)));
    }

    fn begin(&self, category: &str, name: impl Display, args: fmt::Arguments<'_>) {
        let name = Json(name);
        self.write('B', format_args!(r#","cat":"{category}","name":{name},"args":{{{args}}}"#));
    }

    fn end(&self) {
        self.write('E', format_args!(""));
    }

    fn enter(&self, span: Span<'_>) {
        let plain = |category, name: &str| self.begin(category, name, format_args!(""));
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
        let number = self.turns.get() + 1;
        self.turns.set(number);
        match self.core.upgrade().filter(|core| core.clock.is_paused()) {
            Some(core) => {
                let ms = clock::between(self.created.2, core.clock.now()).as_secs_f64() * 1e3;
                self.begin("turn", "turn", format_args!(r#""number":{number},"virtual_ms":{ms}"#));
            }
            None => self.begin("turn", "turn", format_args!(r#""number":{number}"#)),
        }
    }

    fn begin_poll(&self, task: &TaskInfo) {
        let (id, site) = (task.id, Json(task.site));
        let begin = |name: &dyn Display| {
            self.begin("task", name, format_args!(r#""task":{id},"spawned":{site}"#));
        };
        match &task.name {
            Some(name) => begin(name),
            None => begin(&Brief(task.site)),
        }
        if let Some(arrow) = self.arrows.borrow_mut().remove(&id) {
            self.write_arrow('f', arrow);
        }
    }

    fn begin_source(&self, name: &str, args: fmt::Arguments<'_>) {
        self.begin("source", name, args);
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
            self.write_arrow('s', arrow);
            arrow
        });
    }

    fn write_arrow(&self, end: char, (id, why): (u64, &str)) {
        let bind = if end == 'f' { r#","bp":"e""# } else { "" };
        self.write(end, format_args!(r#","cat":"arrow","name":"{why}","id":"{id:#x}"{bind}"#));
    }

    fn wake(&self, task: TaskId) {
        if self.firing.get() || self.depth_in_callback.get() > 0 {
            return self.point_at(task, "wake");
        }
        // Between the callbacks of a turn, only messages wake tasks.
        let waker = if self.depth.get() > 1 { "another thread" } else { "the loop's caller" };
        if !self.arrows.borrow().contains_key(&task) {
            self.begin_source(waker, format_args!(""));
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
            Event::Finish(task) => {
                if let Some(arrow) = self.arrows.borrow_mut().remove(&task) {
                    self.write_arrow('f', arrow);
                }
            }
            Event::Fire(cause, site) => {
                self.begin_source(cause.noun(), format_args!(r#""created":{}"#, Json(site)));
            }
            Event::Panic(panic) => {
                let message = Json(&panic.message);
                self.begin("panic", "panic", format_args!(r#""message":{message}"#));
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

/// A site as `folder/file.rs:12`, to fit on a slice.
struct Brief(Site);

impl Display for Brief {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.0.file();
        let start = file.rmatch_indices(['/', '\\']).nth(1).map_or(0, |(slash, _)| slash + 1);
        write!(f, "{}:{}", &file[start..], self.0.line())
    }
}
