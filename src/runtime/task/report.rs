//! What the scheduler tells reports about its tasks.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use super::cell::{Header, Place, Role, Task};
use super::{Queue, Scheduler, TaskKey};
use crate::runtime::observe::{HostName, TaskId, TaskInfo};

impl Scheduler {
    pub(super) fn describe(&self, header: &Header) -> TaskInfo {
        let host = self.scopes.of(header.key()).and_then(|scope| scope.context::<HostName>());
        TaskInfo { host: host.map(|host| host.name.clone()), ..self.describe_briefly(header) }
    }

    /// Leaves out the host, which is too dear to find for every poll.
    pub(super) fn describe_briefly(&self, header: &Header) -> TaskInfo {
        let id = header.id();
        TaskInfo { id, name: self.name(id), site: header.site, host: None }
    }

    #[inline]
    pub(crate) fn name(&self, id: TaskId) -> Option<Arc<str>> {
        static MAIN: LazyLock<Arc<str>> = LazyLock::new(|| "main".into());

        if self.is_main(id) {
            return Some(MAIN.clone());
        }
        let names = self.names.borrow();
        if names.is_empty() || id.loop_index == 0 { None } else { names.get(&id.serial).cloned() }
    }

    pub(crate) fn is_main(&self, id: TaskId) -> bool {
        id.loop_index != 0 && self.main.get() == Some(id.serial)
    }

    /// The unfinished task at `key`.
    pub(crate) fn info(&self, key: TaskKey) -> Option<TaskInfo> {
        self.find(key).map(|task| self.describe(task.header()))
    }

    /// The unfinished tasks in the order of spawning, each with the queue that it is in.
    pub(crate) fn list(&self) -> Vec<(TaskInfo, Option<Queue>)> {
        let queue_of = |header: &Header| match header.place.get() {
            Place::Queued(queue) => Some(queue),
            _ => None,
        };
        let entry = |task: &Task| (self.describe(task.header()), queue_of(task.header()));
        self.unfinished().iter().map(entry).collect()
    }

    /// The keys of the unfinished tasks, in the order of spawning.
    pub(crate) fn keys(&self) -> Vec<TaskKey> {
        self.unfinished().iter().map(|task| task.header().key()).collect()
    }

    /// `None` if the task has finished.
    pub(crate) fn role(&self, key: TaskKey) -> Option<Role> {
        self.find(key).map(|task| task.header().role())
    }

    pub(crate) fn running_id(&self) -> Option<TaskId> {
        self.id_at(self.running())
    }

    pub(crate) fn count(&self) -> usize {
        self.arena.select(|place| matches!(place, Place::Idle | Place::Queued(_))).len()
    }

    /// Each task that awaits the `JoinHandle` of an unfinished task, and that task.
    pub(crate) fn joins(&self) -> Vec<(TaskId, TaskId)> {
        let join = |task: &Task| {
            // An odd word is the key of the task that waits.
            let word = Some(task.header().joiner.load(Relaxed)).filter(|word| word & 1 == 1)?;
            Some((self.id_at(TaskKey(word))?, task.header().id()))
        };
        self.unfinished().iter().filter_map(join).collect()
    }

    /// The id of the unfinished task at `key`.
    pub(crate) fn id_at(&self, key: TaskKey) -> Option<TaskId> {
        self.find(key).map(|task| task.header().id())
    }
}
