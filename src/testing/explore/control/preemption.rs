//! Stops a task at a lock or channel that need not wait, as if another thread ran meanwhile.
//!
//! The task wakes itself and returns `Pending`, and is then held back as by a `Hold`. Our own locks
//! ask at each operation. tokio's cannot, so the facade leaves a poll only part of its budget.

use super::State;
use crate::diagnostics::Stack;
use crate::runtime::Core;
use crate::runtime::observe::{Site, TaskId};
use crate::testing::Order;
use crate::testing::explore::schedule::{Action, Question, Tag};

/// tokio's budget. A poll that uses it up yields anyway.
const MOST_OPERATIONS: u32 = 128;
/// How many operations a poll is taken to make until a run has shown that.
const LIKELY_OPERATIONS: u32 = 2;

#[derive(Default)]
pub(super) struct Preemption {
    /// The count of the run's polls at the last point, and how many points that poll has had.
    points: (u64, u32),
    poll: Option<BudgetedPoll>,
}

struct BudgetedPoll {
    point: Tag,
    /// The fewest operations after which the task may be stopped.
    least: u32,
    limit: Option<u32>,
    /// Where the task ran out of budget, in the run that is reported.
    stack: Option<Stack>,
}

impl State {
    /// Names the running task's next point, and says whether that is where it was just preempted.
    fn next_preemption_point(&mut self, core: &Core) -> Option<(Tag, bool)> {
        let task = core.tasks.running_id().filter(|_| self.order == Order::Any)?;
        let (polls, points) = (self.task_table.polls, &mut self.preemption.points);
        *points = (polls, if points.0 == polls { points.1 + 1 } else { 0 });
        self.history.has_preemption = true;
        let record = self.task_table.get(Some(task));
        Some((record.preemption_point(points.1), record.is_resuming && points.1 == 0))
    }

    pub(super) fn should_preempt(&mut self, core: &Core, site: Site) -> bool {
        let Some((point, false)) = self.next_preemption_point(core) else { return false };
        if !self.history.may_preempt(point, 0) {
            return false;
        }
        self.choices.new_menu().offer(Action::Preempt(0));
        let is_preempted = self.ask(|| point, Question::Preemption, site, point).is_some();
        if is_preempted {
            let site = self.locate_here(site, core.tasks.running_id());
            self.preempt(core, point, move || format!("at {site}"));
        }
        is_preempted
    }

    pub(super) fn begin_budgeted_poll(&mut self, core: &Core) -> Option<u32> {
        let (point, is_resuming) = self.next_preemption_point(core)?;
        let record = self.task_table.get(core.tasks.running_id());
        let (least, site) = (u32::from(is_resuming), record.site);
        let known = self.history.operations(record.tag, record.polls);
        let is_script = self.choices.wants_words();
        self.offer_preemptions(least, known.unwrap_or(LIKELY_OPERATIONS));
        self.choices.menu.most = is_script.then_some(Action::Preempt(MOST_OPERATIONS.into()));
        let action = self.consult(|| point, Question::Preemption, site, point);
        let limit = action.and_then(Action::amount).map(|it| it as u32);
        let limit = limit.filter(|it| *it >= least && self.history.may_preempt(point, *it));
        // Counting a poll's operations costs more than the poll.
        if limit.is_none() && known.is_some() && !self.choices.wants_branches() {
            return None;
        }
        self.choices.run.doubtful_limits += u32::from(limit.is_some());
        self.preemption.poll = Some(BudgetedPoll { point, least, limit, stack: None });
        Some(limit.unwrap_or(u32::MAX))
    }

    fn offer_preemptions(&mut self, least: u32, operations: u32) {
        let counts = least..operations.min(MOST_OPERATIONS);
        self.choices.new_menu().actions.extend(counts.map(|count| Action::Preempt(count.into())));
    }

    /// An operation that finds no budget wakes its task, so this is where the task is stopped.
    pub(super) fn note_wake_in_poll(&mut self, core: &Core, task: TaskId) {
        if let Some(poll) = self.preemption.poll.as_mut().filter(|poll| poll.limit.is_some())
            && self.choices.is_reported()
            && core.tasks.running_id() == Some(task)
        {
            poll.stack = Some(Stack::capture());
        }
    }

    /// Only now is it known where the poll could have been stopped, and whether it was.
    pub(super) fn end_budgeted_poll(&mut self, core: &Core, used: Option<u32>, is_pending: bool) {
        let Some(BudgetedPoll { point, least, limit, stack }) = self.preemption.poll.take() else {
            return;
        };
        let Some(used) = used else { return self.choices.run.has_unlisted_choices = true };
        let record = self.task_table.get(core.tasks.running_id());
        let site = record.site;
        match limit {
            None => {
                self.history.note_operations(record.tag, record.polls, used);
                self.offer_preemptions(least, used);
                self.choices.note_branches(|| point);
            }
            Some(limit) if used < limit => self.choices.run.doubtful_limits -= 1,
            Some(limit) if is_pending && core.tasks.is_running_task_queued() => {
                self.choices.run.doubtful_limits -= 1;
                self.choices.record(point, Action::Preempt(limit.into()));
                let root = self.task_table.get(None).site;
                self.preempt(core, point, move || {
                    match stack.as_ref().and_then(|it| it.nearest_user_line(&[root, site])) {
                        Some(line) => format!("at {line}"),
                        None => format!("after {limit} operation(s) on locks or channels"),
                    }
                });
            }
            // An operation may have been refused to code that does not await, such as `now_or_never`.
            Some(_) => {}
        }
    }

    fn preempt(&mut self, core: &Core, point: Tag, place: impl Fn() -> String + Send + 'static) {
        let running = core.tasks.running_id();
        self.task_table.get(running).is_preempted = true;
        if self.choices.resumes_at(point) {
            self.turns.resuming = Some(core.tasks.running());
        }
        self.tell_of(core, core.tasks.running(), None, move |task| {
            format!("{} was preempted {}", task.without_source(), place())
        });
        self.name_who_gains(running);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::panic::Location;
    use std::rc::Rc;
    use std::task::Poll;

    use crate::runtime::current;
    use crate::testing::{Order, Runner};

    /// An operation on a lock that is free.
    #[track_caller]
    fn lock() -> impl Future<Output = ()> {
        let site = Location::caller();
        std::future::poll_fn(move |cx| {
            let is_preempted = current::expect("a lock", |core| core.preempt(site, cx.waker()));
            if is_preempted { Poll::Pending } else { Poll::Ready(()) }
        })
    }

    #[test]
    fn an_operation_that_asks_is_preempted_in_any_order_alone() {
        let body = |is_atomic: bool| async move {
            let count = Rc::new(Cell::new(0));
            let add = |count: Rc<Cell<u32>>| async move {
                lock().await;
                let old = count.get();
                lock().await;
                count.set(if is_atomic { count.get() } else { old } + 1);
            };
            for task in [count.clone(), count.clone()].map(|it| crate::spawn(add(it))) {
                task.await.unwrap();
            }
            assert_eq!(count.get(), 2);
        };
        let runner = |order| Runner::new().explore(100_000).order(order);
        assert!(runner(Order::Node).check(|| body(false)).is_exhaustive());
        assert!(runner(Order::Any).check(|| body(true)).is_exhaustive());
        let found = runner(Order::Any).check(|| body(false));
        let [words] = found.departures() else { panic!("{found}") };
        assert!(words.contains("was preempted at src/") && words.contains("overtook"), "{words}");
    }
}
