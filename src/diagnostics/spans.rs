//! A loop's events as spans and events of the `tracing` crate.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tracing::span::EnteredSpan;
use tracing::{Level, debug, debug_span, trace, trace_span};

use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer, Span};
use crate::util::Defer;

const TARGET: &str = "phaseloop";

/// Keeps a loop unobserved, and so at full speed, until a subscriber wants to hear of it.
#[derive(Default)]
pub(crate) struct SpanSwitch {
    is_on: Cell<bool>,
}

impl SpanSwitch {
    /// To be called where no span is open but the call's.
    #[inline(always)]
    pub(crate) fn turn_on_if_wanted(&self, core: &Core) {
        if tracing::level_enabled!(Level::DEBUG) && !self.is_on.get() {
            self.ask_subscriber(core);
        }
    }

    #[inline(never)]
    fn ask_subscriber(&self, core: &Core) {
        if tracing::enabled!(target: TARGET, Level::DEBUG) {
            self.is_on.set(true);
            core.tasks.observers.add(Rc::new(Spans::default()));
        }
    }
}

#[derive(Default)]
struct Spans {
    open: RefCell<Vec<EnteredSpan>>,
    /// Whether the subscriber is running. What it does to the loop is not reported to it.
    is_telling: Cell<bool>,
}

impl Spans {
    fn tell(&self, event: Event<'_>) {
        let open = &mut *self.open.borrow_mut();
        match event {
            Event::Enter(Span::Call) => {}
            Event::Enter(span) => open.push(new_span(span).entered()),
            Event::Exit(Span::Call) => while open.pop().is_some() {},
            Event::Exit(_) => drop(open.pop()),
            Event::Spawn(task) => {
                let name = task.name.as_deref();
                debug!(target: TARGET, task = task.id.serial, name, site = %task.site, "spawn");
            }
            Event::Wake(task) => trace!(target: TARGET, task = task.serial, "wake"),
            Event::Finish(task) => debug!(target: TARGET, task = task.serial, "finish"),
            Event::Fire(cause, site) => {
                trace!(target: TARGET, source = cause.noun(), site = %site, "ready");
            }
            Event::Host(event) => {
                debug!(target: TARGET, host = &*event.host.name, "{}", event.text)
            }
            Event::Panic(panic) => debug!(target: TARGET, payload = panic.message, "panic"),
        }
    }
}

fn new_span(span: Span<'_>) -> tracing::Span {
    match span {
        Span::Call => tracing::Span::none(),
        Span::Turn => trace_span!(target: TARGET, "turn"),
        Span::Phase(phase) => trace_span!(target: TARGET, "phase", ?phase),
        Span::Checkpoint => trace_span!(target: TARGET, "checkpoint"),
        Span::Sleep => trace_span!(target: TARGET, "sleep"),
        Span::Poll(task) => {
            let name = task.name.as_deref();
            debug_span!(target: TARGET, "poll", task = task.id.serial, name, site = %task.site)
        }
    }
}

impl Observer for Spans {
    fn observe(&self, event: Event<'_>) {
        if !self.is_telling.replace(true) {
            let _done = Defer(|| self.is_telling.set(false));
            self.tell(event);
        }
    }
}
