//! A loop's events as lines of text, indented as they nest.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::{self, Write};
use std::rc::{Rc, Weak};

use crate::clock::{self, Tick};
use crate::diagnostics::At;
use crate::diagnostics::words::{Named, Quoted};
use crate::runtime::Core;
use crate::runtime::observe::{Event, Observer, Span};

pub(crate) struct Timeline {
    core: Weak<Core>,
    origin: Tick,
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
    /// Times count from now, on the loop's clock.
    pub(crate) fn attach(core: &Rc<Core>, sink: impl Fn(&str) + 'static) {
        core.tasks.observers.add(Rc::new(Self {
            core: Rc::downgrade(core),
            origin: core.clock.now(),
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
            Event::Panic(panic) => write(format_args!("panic: {}", Quoted(&panic.message))),
        }
    }
}

/// The first and the last lines of a timeline of any length.
pub(crate) struct Excerpt {
    lines: VecDeque<String>,
    first: usize,
    last: usize,
    left_out: u64,
}

impl Excerpt {
    /// Keeps the `first` and the `last` so many lines of the loop's timeline.
    pub(crate) fn attach(core: &Rc<Core>, first: usize, last: usize) -> Rc<RefCell<Self>> {
        let excerpt = Rc::new(RefCell::new(Self { lines: [].into(), first, last, left_out: 0 }));
        let shared = excerpt.clone();
        Timeline::attach(core, move |line| {
            // The drop of a main future that has panicked would look like one more poll.
            if !std::thread::panicking() {
                shared.borrow_mut().push(line);
            }
        });
        excerpt
    }

    /// Adds a line, which ends with a newline.
    pub(crate) fn push(&mut self, line: &str) {
        self.lines.push_back(line.to_owned());
        if self.lines.len() > self.first + self.last {
            self.lines.remove(self.first);
            self.left_out += 1;
        }
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().take(self.first).try_for_each(|line| f.write_str(line))?;
        if self.left_out > 0 {
            writeln!(f, "{:15}({} lines left out)", "...", self.left_out)?;
        }
        self.lines.iter().skip(self.first).try_for_each(|line| f.write_str(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_keeps_both_ends_of_a_long_run() {
        let event_loop = crate::Builder::new().start_paused(true).build().unwrap();
        let excerpt = Excerpt::attach(&event_loop.core, 3, 4);
        event_loop.run(async {
            for _ in 0..100 {
                crate::time::sleep(std::time::Duration::from_secs(1)).await;
            }
        });
        let text = excerpt.borrow().to_string();
        let lines: Vec<_> = text.lines().map(|line| line.split(" (src").next().unwrap()).collect();
        let expected = [
            "     0.000 ms  spawn task 0 \"main\"",
            "     0.000 ms  run task 0 \"main\"",
            "  1000.000 ms  turn 1",
            "...            (396 lines left out)",
            "100000.000 ms    timers phase",
            "100000.000 ms      ready: a timer",
            "100000.000 ms      run task 0 \"main\"",
            "100000.000 ms        task 0 ends",
        ];
        assert_eq!(lines, expected);
    }
}
