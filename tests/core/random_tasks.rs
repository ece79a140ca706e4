//! Seeded task life cycles, with every poll and drop accounted for after each step.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::resume_unwind;
use std::rc::Rc;
use std::task::Poll;
use std::thread;

use fastrand::Rng;
use futures::FutureExt;
use phaseloop::{
    AbortHandle, JoinHandle, next_tick, spawn, spawn_eager, spawn_immediate, yield_now,
};

use crate::log::paused;
use crate::support::Probe;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Waiting,
    Finished,
    Panicked,
    Aborted,
}

/// A task, beside what should be true of it.
struct Task {
    future: Probe,
    output: Probe,
    /// What the next poll does.
    plan: Rc<Cell<State>>,
    handle: Option<JoinHandle<Box<dyn Unpin>>>,
    abort: AbortHandle,
    state: State,
    polls: usize,
    is_due: bool,
}

impl Task {
    fn spawn(random: &mut Rng) -> Self {
        let (future, output) = (Probe::default(), Probe::default());
        let plan = Rc::new(Cell::new(State::Waiting));
        let (next, outputs) = (plan.clone(), output.clone());
        let body = future.wrap(poll_fn(move |_| match next.get() {
            State::Finished => Poll::Ready(Box::new(Box::new(outputs.guard())) as Box<dyn Unpin>),
            State::Panicked => resume_unwind(Box::new(())),
            _ => Poll::Pending,
        }));
        let spawner = random.usize(..4);
        let handle = [spawn_eager, next_tick, spawn, spawn_immediate][spawner](body);
        let (polls, is_due) = (usize::from(spawner == 0), spawner != 0);
        Self {
            future,
            output,
            plan,
            abort: handle.abort_handle(),
            handle: Some(handle),
            state: State::Waiting,
            polls,
            is_due,
        }
    }

    fn act(&mut self, random: &mut Rng) {
        match random.u8(..12) {
            0 => self.plan.set(State::Panicked),
            1 | 2 => self.plan.set(State::Finished),
            3 => {
                self.abort.abort();
                if self.state == State::Waiting {
                    self.plan = Rc::new(Cell::new(State::Aborted));
                    self.is_due = true;
                }
            }
            4 => self.handle = None,
            5 | 6 => self.join(),
            // One wake at most: a local and a foreign one need not coalesce.
            kind if self.polls > 0 && !self.is_due => {
                let waker = self.future.waker();
                if kind == 7 && random.u8(..4) == 0 {
                    thread::spawn(|| waker.wake()).join().unwrap();
                } else {
                    waker.wake();
                }
                self.is_due = true;
            }
            _ => {}
        }
    }

    fn join(&mut self) {
        let Some(handle) = &mut self.handle else {
            return;
        };
        let state = match handle.now_or_never() {
            None => State::Waiting,
            Some(Ok(_)) => State::Finished,
            Some(Err(error)) if error.is_panic() => State::Panicked,
            Some(Err(_)) => State::Aborted,
        };
        assert_eq!(state, self.state);
        if state != State::Waiting {
            self.handle = None;
        }
    }

    /// Moves the model on, as the loop has done with the task.
    fn settle(&mut self) {
        if std::mem::take(&mut self.is_due) && self.state == State::Waiting {
            self.state = self.plan.get();
            self.polls += usize::from(self.state != State::Aborted);
        }
    }

    fn check(&self, seed: u64) {
        let ended = self.state != State::Waiting;
        let output_dropped = self.state == State::Finished && self.handle.is_none();
        assert_eq!(
            (
                self.future.polls_and_drops(),
                self.output.polls_and_drops().1,
                self.abort.is_finished()
            ),
            ((self.polls, usize::from(ended)), usize::from(output_dropped), ended),
            "seed {seed}, {:?}",
            self.state
        );
    }
}

#[test]
fn every_poll_and_drop_is_accounted_for() {
    for seed in 0..300 {
        let (mut random, mut tasks) = (Rng::with_seed(seed), Vec::<Task>::new());
        let event_loop = paused();
        for _ in 0..30 {
            event_loop.block_on(async {
                tasks.extend((0..random.usize(1..3)).map(|_| Task::spawn(&mut random)));
                for _ in 0..random.usize(..20) {
                    let newest = tasks.len() - 1;
                    let task = &mut tasks[newest.saturating_sub(random.usize(..12))];
                    if task.plan.get() != State::Aborted || task.state != State::Waiting {
                        task.act(&mut random);
                    }
                }
                yield_now().await;
            });
            tasks.iter_mut().for_each(Task::settle);
            tasks.iter().for_each(|task| task.check(seed));
            // Frees the task's memory for the next one.
            tasks.retain(|task| task.state == State::Waiting || random.u8(..4) > 0);
        }
        drop(event_loop);
        for task in &mut tasks {
            if task.state == State::Waiting {
                task.state = State::Aborted;
            }
            task.join();
            task.check(seed);
        }
    }
}
