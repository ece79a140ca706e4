//! Gives tasks and points of choice names that hold from one run to the next.

use std::fmt;

use super::State;
use super::buffer_pool::{BufferPool, reuse};
use super::origins::Located;
use crate::diagnostics::Named;
use crate::runtime::Core;
use crate::runtime::observe::{Cause, Site, TaskId, TaskInfo};
use crate::testing::explore::schedule::Tag;

/// What a tag is derived for, so that no two kinds share one.
#[derive(Clone, Copy)]
enum Use {
    Child,
    Draw,
    BeforePoll,
    AfterPoll,
    Arrival,
    Preemption,
}

fn derive(owner: Tag, purpose: Use, number: u32) -> Tag {
    owner.with(number << 3 | purpose as u32)
}

/// What the explorer knows of one task.
pub(super) struct TaskRecord {
    pub(super) tag: Tag,
    pub(super) site: Site,
    pub(super) polls: u32,
    /// The task's polls in the default run, or zero.
    pub(super) usual_polls: u32,
    children: u32,
    draws: u32,
    /// The source that has woken the task since its last poll.
    pub(super) source: Option<(Cause, Site)>,
    /// How often the task has been overtaken since its last poll, and whether it has been held back.
    pub(super) overtaken: u32,
    pub(super) was_held: bool,
    /// The last list of rivals that has the task, which may be ready for several reasons.
    pub(super) listed_in: u64,
    /// How often since its last poll the task was ready while a departure had another task go first.
    pub(super) passed_over: u32,
    /// Whether the task's next poll must neither overtake nor be held back.
    pub(super) keeps_its_turn: bool,
    /// Whether the task's last poll was cut short, and whether this one goes on from such a poll.
    pub(super) is_preempted: bool,
    pub(super) is_resuming: bool,
}

impl TaskRecord {
    fn new(tag: Tag, site: Site) -> Self {
        let (polls, children, draws, overtaken) = (0, 0, 0, 0);
        Self {
            tag,
            site,
            polls,
            usual_polls: 0,
            children,
            draws,
            source: None,
            overtaken,
            was_held: false,
            listed_in: 0,
            passed_over: 0,
            keeps_its_turn: false,
            is_preempted: false,
            is_resuming: false,
        }
    }

    /// Names a point before the task's next poll.
    pub(super) fn point(&self, number: u32) -> Tag {
        derive(self.tag, Use::BeforePoll, self.polls).with(number)
    }

    /// Names the point at which the task is next and might wait for another task. Few need their name.
    pub(super) fn turn(&self) -> impl Fn() -> Tag + use<> {
        let (tag, polls, number) =
            (self.tag, self.polls, 2 * self.overtaken + u32::from(self.was_held) + 1);
        move || derive(tag, Use::BeforePoll, polls).with(number)
    }

    /// See [`Run::passed_over`](crate::testing::explore::session::Run::passed_over).
    pub(super) fn take_passed_over(&mut self) -> Option<(u32, Tag)> {
        (self.passed_over > 0).then(|| (std::mem::take(&mut self.passed_over), self.point(1)))
    }

    /// Names a point within the current poll.
    pub(super) fn preemption_point(&self, number: u32) -> Tag {
        derive(self.tag, Use::Preemption, self.polls).with(number)
    }

    /// Names what the task is waiting for.
    pub(super) fn arrival(&self) -> Tag {
        derive(self.tag, Use::Arrival, self.polls)
    }
}

pub(super) struct TaskTable {
    /// By the tasks' serial numbers.
    pub(super) records: Vec<TaskRecord>,
    /// Stands for code that runs outside any task.
    nobody: TaskRecord,
    /// The task that was last given a turn, and the loop's own points since then.
    pub(super) last: Option<TaskId>,
    points_since: u32,
    /// The source that is firing.
    pub(super) firing: Option<(Cause, Site)>,
    pub(super) polls: u64,
}

impl TaskTable {
    pub(super) fn new(site: Site, buffer_pool: &mut BufferPool) -> Self {
        let (records, nobody) =
            (reuse(&mut buffer_pool.records), TaskRecord::new(Tag::default(), site));
        Self { records, nobody, last: None, points_since: 0, firing: None, polls: 0 }
    }

    pub(super) fn get(&mut self, task: Option<TaskId>) -> &mut TaskRecord {
        task.and_then(|task| self.records.get_mut(task.serial as usize)).unwrap_or(&mut self.nobody)
    }

    /// Names a task or job that `parent` starts.
    pub(super) fn next_child(&mut self, parent: Option<TaskId>) -> Tag {
        let parent = self.get(parent);
        parent.children += 1;
        derive(parent.tag, Use::Child, parent.children)
    }

    pub(super) fn add(
        &mut self,
        task: &TaskInfo,
        parent: Option<TaskId>,
        lifetimes: &[(Tag, u32)],
    ) {
        let tag = self.next_child(parent);
        let known = lifetimes.get(self.records.len()).filter(|(known, _)| *known == tag);
        let usual_polls = known.map_or(0, |(_, polls)| *polls);
        self.records.push(TaskRecord { usual_polls, ..TaskRecord::new(tag, task.site) });
    }

    pub(super) fn next_draw(&mut self, core: &Core) -> Tag {
        let record = self.get(core.tasks.running_id());
        record.draws = record.draws.wrapping_add(1);
        derive(record.tag, Use::Draw, record.draws)
    }

    /// Names a point of the loop's own, such as a poll phase, and gives a site for it.
    pub(super) fn next_point(&mut self) -> (Tag, Site) {
        self.points_since = self.points_since.wrapping_add(1);
        let number = self.points_since;
        let last = self.get(self.last);
        (derive(last.tag, Use::AfterPoll, last.polls).with(number), last.site)
    }

    pub(super) fn note_turn(&mut self, task: TaskId) {
        (self.last, self.points_since) = (Some(task), 0);
    }

    pub(super) fn note_wake(&mut self, task: TaskId) {
        self.get(Some(task)).source = self.firing;
    }

    pub(super) fn note_poll(&mut self, task: TaskId) {
        self.polls += 1;
        self.firing = None;
        let record = self.get(Some(task));
        record.polls = record.polls.wrapping_add(1);
        (record.source, record.overtaken) = (None, 0);
        record.is_resuming = std::mem::take(&mut record.is_preempted);
        (record.was_held, record.keeps_its_turn) = (false, false);
    }
}

impl State {
    /// `source` is what the task is about to be woken by, if it has not been yet.
    pub(super) fn label_task(
        &mut self,
        task: TaskInfo,
        source: Option<(Cause, Site)>,
    ) -> TaskLabel {
        let id = Some(task.id);
        let record = self.task_table.get(id);
        let (source, is_new) = (source.or(record.source), record.polls == 0);
        let source = source.map(|(cause, site)| (cause, self.locate(site, id)));
        TaskLabel { site: self.locate_task(id), source, is_new, task }
    }
}

/// A task that is ready to run, as a report names it.
pub(super) struct TaskLabel {
    task: TaskInfo,
    site: Located,
    source: Option<(Cause, Located)>,
    is_new: bool,
}

impl TaskLabel {
    pub(super) fn without_source(&self) -> String {
        format!("{} ({})", Named(self.task.id, self.task.name.as_deref()), self.site)
    }
}

impl fmt::Display for TaskLabel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let task = self.without_source();
        match &self.source {
            Some((cause, site)) => write!(f, "{task} resuming from {} ({site})", cause.noun()),
            None if self.is_new => write!(f, "the start of {task}"),
            None => f.write_str(&task),
        }
    }
}
