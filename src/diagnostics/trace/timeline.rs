//! A loop's events as lines of text, indented as they nest.

use std::cell::RefCell;
use std::fmt::{self, Write};
use std::rc::{Rc, Weak};

use crate::clock::{self, Tick};
use crate::diagnostics::At;
use crate::diagnostics::words::{Named, Quoted};
use crate::runtime::Core;
use crate::runtime::observe::{Event, HostEvent, HostEventKind, HostName, Observer, Span};

pub(crate) struct Timeline {
    core: Weak<Core>,
    origin: Tick,
    is_by_host: bool,
    sink: Box<dyn Fn(&str)>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// The open spans, each with its heading if that has yet to be written. A span in which
    /// nothing happens is left out.
    open: Vec<Option<Heading>>,
    turns: u64,
    /// Whether a source has fired or main is starting, and no task has run since.
    firing: bool,
    line: String,
}

#[derive(Clone, Copy)]
enum Heading {
    Turn(u64),
    Plain(&'static str),
}

impl Timeline {
    /// From now on gives `sink` a line, with its newline, for each thing that the loop does.
    /// Times count from now, on the loop's clock. With `is_by_host`, only what happens to a
    /// simulation's hosts is told, and panics.
    pub(crate) fn attach(core: &Rc<Core>, is_by_host: bool, sink: impl Fn(&str) + 'static) {
        core.tasks.observers.add(Rc::new(Self {
            core: Rc::downgrade(core),
            origin: core.clock.now(),
            is_by_host,
            sink: Box::new(sink),
            state: RefCell::default(),
        }));
    }

    fn write(&self, core: &Core, state: &mut State, text: fmt::Arguments<'_>) {
        let millis = clock::between(self.origin, core.clock.now()).as_secs_f64() * 1e3;
        let mut write = |depth: usize, text: fmt::Arguments<'_>| {
            state.line.clear();
            let _ = writeln!(state.line, "{millis:10.3} ms  {:1$}{text}", "", depth * 2);
            (self.sink)(&state.line);
        };
        for (depth, heading) in state.open.iter_mut().enumerate() {
            match heading.take() {
                Some(Heading::Turn(number)) => write(depth, format_args!("turn {number}")),
                Some(Heading::Plain(name)) => write(depth, format_args!("{name}")),
                None => {}
            }
        }
        write(state.open.len(), text);
    }

    fn enter(&self, core: &Core, state: &mut State, span: Span<'_>) {
        let heading = match span {
            Span::Call => return,
            Span::Turn => {
                state.turns += 1;
                Some(Heading::Turn(state.turns))
            }
            Span::Phase(phase) => Some(Heading::Plain(phase.name())),
            Span::Checkpoint => Some(Heading::Plain("checkpoint")),
            Span::Sleep => {
                self.write(core, state, format_args!("sleep"));
                None
            }
            Span::Poll(task) => {
                self.write(core, state, format_args!("run {task}"));
                None
            }
        };
        state.open.push(heading);
    }
}

impl Observer for Timeline {
    fn observe(&self, event: Event<'_>) {
        let Some(core) = self.core.upgrade() else { return };
        let (core, state) = (&*core, &mut *self.state.borrow_mut());
        if self.is_by_host && !matches!(event, Event::Host(_) | Event::Panic(_)) {
            return;
        }
        // The lines that follow say which tasks a source woke.
        if state.firing && matches!(event, Event::Wake(_)) {
            return;
        }
        state.firing = matches!(event, Event::Fire(..))
            || matches!(event, Event::Spawn(task) if core.tasks.is_main(task.id));
        let mut write = |text: fmt::Arguments<'_>| self.write(core, state, text);
        match event {
            Event::Enter(span) => self.enter(core, state, span),
            Event::Exit(Span::Call) => state.open.clear(),
            Event::Exit(_) => _ = state.open.pop(),
            Event::Spawn(task) => write(format_args!("spawn {task}")),
            Event::Wake(id) => {
                write(format_args!("wake {}", Named(id, core.tasks.name(id).as_deref())));
            }
            Event::Finish(id) => write(format_args!("task {id} ends")),
            Event::Fire(cause, site) => {
                write(format_args!("ready: {} ({})", cause.noun(), At(site)))
            }
            Event::Panic(panic) => {
                let host = panic.task.as_ref().and_then(|task| task.host.as_deref());
                let host = host.map(|host| format!("{host}: ")).unwrap_or_default();
                write(format_args!("{host}panic: {}", Quoted(&panic.message)));
            }
            Event::Host(HostEvent { host: HostName { name, .. }, kind, text, .. }) => match kind {
                HostEventKind::Message { from, .. } => {
                    write(format_args!("{} -> {name}: {text}", from.name))
                }
                HostEventKind::FaultEnds(_) => write(format_args!("{name}: no longer {text}")),
                HostEventKind::FaultBegins(_) | HostEventKind::Moment => {
                    write(format_args!("{name}: {text}"))
                }
            },
        }
    }
}
