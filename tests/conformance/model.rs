//! The rules of README.md as a simulator that shares nothing with the crate. R1 to R12 are their
//! numbers there.

use std::collections::{HashMap, HashSet, VecDeque};
use std::mem::take;

use phaseloop::Checkpoint;

use crate::scenario::{Op, Source};

pub(crate) fn simulate(main: &[Op], checkpoint: Checkpoint) -> Vec<String> {
    let mut model =
        Model { node10: matches!(checkpoint, Checkpoint::AfterBatch), ..Model::default() };
    model.run(main); // R4
    model.checkpoint();
    if model.alive() {
        model.timers_phase();
        model.turn();
        while model.alive() {
            model.turn();
        }
    }
    model.labels
}

struct Task<'a> {
    body: &'a [Op],
    /// Runs still to start; 0 once cancelled.
    left: u64,
    unref: bool,
    ms: u64,
    /// Which arming is the current one.
    arming: usize,
}

/// Sorts by R6.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Timer {
    deadline: u64,
    arming: usize,
    task: usize,
}

/// The queues hold indexes into `tasks`.
#[derive(Default)]
struct Model<'a> {
    node10: bool,
    now: u64,
    labels: Vec<String>,
    tasks: Vec<Task<'a>>,
    ticks: VecDeque<usize>,
    micros: VecDeque<usize>,
    immediates: Vec<usize>,
    ready: Vec<usize>,
    closing: Vec<usize>,
    timers: Vec<Timer>,
    ids: HashMap<&'a str, usize>,
    waiters: HashMap<&'a str, &'a [Op]>,
    fired: HashSet<&'a str>,
}

impl<'a> Model<'a> {
    fn run(&mut self, mut body: &'a [Op]) {
        while let Some((op, rest)) = body.split_first() {
            body = rest;
            match op {
                Op::Log(label) => self.labels.push(label.clone()),
                Op::Now => self.labels.push(format!("@{}", self.now)),
                Op::Busy(ms) => self.now += ms,
                Op::Schedule(callback) => {
                    self.ids.extend(callback.id.as_deref().map(|id| (id, self.tasks.len())));
                    self.schedule(callback.source, &callback.body, callback.unref);
                }
                // R11
                Op::Cancel(id) => {
                    if let Some(&task) = self.ids.get(id.as_str()) {
                        self.tasks[task].left = 0;
                    }
                }
                Op::Refresh(id) => {
                    if let Some(&task) = self.ids.get(id.as_str()) {
                        self.arm(task, self.now);
                    }
                }
                Op::Await(source) => return self.schedule(*source, rest, false),
                Op::Wait(event) if self.fired.contains(event.as_str()) => {}
                Op::Wait(event) => {
                    self.waiters.insert(event, rest);
                    return;
                }
                // R3
                Op::Fire(event) => {
                    self.fired.insert(event);
                    if let Some(waiter) = self.waiters.remove(event.as_str()) {
                        self.schedule(Source::Micro, waiter, false);
                    }
                }
            }
        }
    }

    fn schedule(&mut self, source: Source, body: &'a [Op], unref: bool) {
        let (ms, left) = match source {
            Source::Timeout { ms } => (ms, 1),
            Source::Interval { ms, times } => (ms, times),
            _ => (0, 1),
        };
        let task = self.tasks.len();
        self.tasks.push(Task { body, left, unref, ms: ms.max(1), arming: 0 }); // R5
        match source {
            Source::Tick => self.ticks.push_back(task),
            Source::Micro => self.micros.push_back(task),
            Source::Immediate => self.immediates.push(task),
            Source::Io => self.ready.push(task),
            Source::Close => self.closing.push(task),
            Source::Timeout { .. } | Source::Interval { .. } => self.arm(task, self.now),
        }
    }

    fn arm(&mut self, task: usize, from: u64) {
        let arming = self.timers.len();
        self.tasks[task].arming = arming;
        self.timers.push(Timer { deadline: from + self.tasks[task].ms, arming, task });
    }

    fn is_pending(&self, timer: &Timer) -> bool {
        self.tasks[timer.task].left > 0 && self.tasks[timer.task].arming == timer.arming
    }

    fn pending_timers(&self) -> impl Iterator<Item = Timer> {
        self.timers.iter().copied().filter(|timer| self.is_pending(timer))
    }

    fn call(&mut self, task: usize) {
        if self.tasks[task].left > 0 {
            self.tasks[task].left -= 1;
            self.run(self.tasks[task].body);
        }
    }

    /// R1
    fn checkpoint(&mut self) {
        while !self.ticks.is_empty() || !self.micros.is_empty() {
            while let Some(task) = self.ticks.pop_front() {
                self.call(task);
            }
            while let Some(task) = self.micros.pop_front() {
                self.call(task);
            }
        }
    }

    /// R2
    fn run_batch(&mut self, tasks: Vec<usize>, checkpoint_after_each: bool) {
        for task in tasks {
            self.call(task);
            if checkpoint_after_each {
                self.checkpoint();
            }
        }
        self.checkpoint();
    }

    fn holds_loop(&self, task: usize) -> bool {
        self.tasks[task].left > 0 && !self.tasks[task].unref
    }

    fn has_work_now(&self) -> bool {
        self.immediates
            .iter()
            .chain(&self.ready)
            .chain(&self.closing)
            .any(|&task| self.holds_loop(task))
    }

    /// R12
    fn alive(&self) -> bool {
        self.has_work_now() || self.pending_timers().any(|timer| self.holds_loop(timer.task))
    }

    fn turn(&mut self) {
        // R8
        if self.alive() && !self.has_work_now() {
            self.now = self.now.max(self.pending_timers().min().unwrap().deadline);
        }
        let ready = take(&mut self.ready);
        self.run_batch(ready, true);
        // R9
        let immediates = take(&mut self.immediates);
        self.run_batch(immediates, !self.node10);
        // R10
        let closing = self.closing.drain(..).rev().collect();
        self.run_batch(closing, true);
        self.timers_phase();
    }

    /// R6
    fn timers_phase(&mut self) {
        let mut due: Vec<_> =
            self.pending_timers().filter(|timer| timer.deadline <= self.now).collect();
        due.sort();
        for (i, timer) in due.iter().enumerate() {
            if !self.is_pending(timer) {
                continue;
            }
            let started = self.now;
            self.call(timer.task);
            self.arm(timer.task, started); // R7; a task with no runs left ignores it.
            let same_duration =
                |next: &Timer| self.tasks[next.task].ms == self.tasks[timer.task].ms;
            if !(self.node10 && due.get(i + 1).is_some_and(same_duration)) {
                self.checkpoint();
            }
        }
    }
}
