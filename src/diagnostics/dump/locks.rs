//! The waits on [`sync`](crate::sync)'s channels and locks, who holds each lock, and the cycles
//! that those make.

use std::fmt::{self, Write};

use super::{Dump, State, Task};
use crate::diagnostics::At;
use crate::diagnostics::words::Named;
use crate::runtime::Core;
use crate::runtime::observe::{Site, TaskId};
use crate::runtime::waiters::{self, Awaited, Label, Role};
use crate::util::{Map, sort_by_key};

/// The holders that are shown for one lock, the cycles for one dump, and the steps for one cycle.
const MOST_HOLDERS: usize = 4;
const MOST_CYCLES: usize = 10;
const MOST_STEPS: usize = 200;

/// The holders of each lock that has any.
pub(super) type Holders = Map<usize, Vec<LockHolder>>;

#[derive(Clone)]
pub(super) struct SyncWait {
    pub(super) label: Label,
    created_at: Option<Site>,
    /// A key of [`Holders`].
    lock: usize,
}

#[derive(Clone)]
pub(super) struct LockHolder {
    /// `None` if the task that took the lock has finished.
    task: Option<TaskId>,
    site: Site,
    how: Holding,
}

#[derive(Clone, Copy, PartialEq)]
enum Holding {
    Guard,
    /// The guard may since have moved to another task.
    OwnedGuard,
    /// The lock has been handed to a future that has not been polled since.
    Unpolled,
}

fn noun(awaited: Awaited) -> &'static str {
    match awaited {
        Awaited::Mutex => "a `Mutex`",
        Awaited::ReadLock => "an `RwLock` to read",
        Awaited::WriteLock => "an `RwLock` to write",
        Awaited::Permit => "a `Semaphore`",
        Awaited::Notification => "a `Notify`",
        Awaited::Message => "an `mpsc` channel",
        Awaited::Capacity => "room in an `mpsc` channel",
        Awaited::Oneshot => "a `oneshot` channel",
        Awaited::Change => "a `watch` channel",
        Awaited::Broadcast => "a `broadcast` channel",
        Awaited::Closing => "a channel to close",
        Awaited::Barrier => "a `Barrier`",
        Awaited::Initialization => "a `OnceCell`",
    }
}

impl fmt::Display for SyncWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", noun(self.label.awaited), At(self.label.site))?;
        if let Some(site) = self.created_at {
            write!(f, ", created at {}", At(site))?;
        }
        f.write_char(')')
    }
}

/// An edge of the graph of what waits for what, whose nodes are the tasks and then the locks.
#[derive(Clone, Copy)]
enum Step<'a> {
    Waits(&'a Task, &'a SyncWait),
    HeldBy(&'a LockHolder),
    Joins(&'a Task, TaskId),
}

impl Dump {
    pub(super) fn add_sync_waits(&mut self, core: &Core) {
        for info in waiters::list() {
            let task = core.tasks.id_at(info.task);
            let how = match info.role {
                Role::Waits => {
                    let wait = SyncWait {
                        label: info.label,
                        created_at: info.created_at,
                        lock: info.list,
                    };
                    if let Some(task) = self.task_mut(task) {
                        task.sync_waits.push(wait);
                    }
                    continue;
                }
                Role::Woken if info.label.awaited.is_lock() => Holding::Unpolled,
                Role::Woken => continue,
                Role::Holds { is_movable: false } => Holding::Guard,
                Role::Holds { is_movable: true } => Holding::OwnedGuard,
            };
            let holder = LockHolder { task, site: info.label.site, how };
            self.lock_holders.entry(info.list).or_default().push(holder);
        }
        self.lock_holders.values_mut().for_each(|all| sort_by_key(all, |holder| holder.task));
    }

    fn holders_of(&self, wait: &SyncWait) -> &[LockHolder] {
        self.lock_holders.get(&wait.lock).map_or(&[], Vec::as_slice)
    }

    pub(super) fn describe_sync_wait(&self, wait: &SyncWait) -> String {
        let (mut text, holders) = (wait.to_string(), self.holders_of(wait));
        for holder in holders.iter().take(MOST_HOLDERS) {
            text += &self.describe_holder(holder);
        }
        if holders.len() > MOST_HOLDERS {
            let _ = write!(text, ", and by {} more", holders.len() - MOST_HOLDERS);
        }
        text
    }

    fn name_of(&self, id: TaskId) -> Named<'_> {
        Named(id, self.position(id).and_then(|at| self.tasks[at].info.name.as_deref()))
    }

    fn describe_holder(&self, holder: &LockHolder) -> String {
        let site = At(holder.site);
        match (holder.task.map(|id| self.name_of(id)), holder.how) {
            (Some(task), Holding::Guard) => format!(", held by {task} ({site})"),
            (Some(task), Holding::OwnedGuard) => format!(", held by {task} ({site}, owned)"),
            (Some(task), Holding::Unpolled) => {
                format!(", held by {task} ({site}, in a future that has yet to be polled)")
            }
            (None, _) => format!(", held by a guard that has left its task ({site})"),
        }
    }

    /// While the loop can still run, only the edges that nothing else could break are kept.
    fn wait_graph(&self, may_be_woken: bool) -> Vec<Vec<(usize, Step<'_>)>> {
        let is_idle = |task: &Task| {
            task.state == State::Waiting && !task.waits.iter().any(|wait| wait.holds_loop)
        };
        let is_stalled = !may_be_woken && !self.has_events && self.tasks.iter().all(is_idle);
        let mut graph = vec![Vec::new(); self.tasks.len()];
        let mut lock_nodes = Map::default();
        for (node, task) in self.tasks.iter().enumerate() {
            let waits = task.waits.len() + task.joins.len() + task.sync_waits.len();
            if !(is_stalled || (task.state == State::Waiting && waits == 1)) {
                continue;
            }
            for &id in &task.joins {
                graph[node].extend(self.position(id).map(|to| (to, Step::Joins(task, id))));
            }
            for wait in &task.sync_waits {
                let holders = self.holders_of(wait);
                // Any holder of a semaphore can end the wait, and owned permits are made to move.
                let is_semaphore = wait.label.awaited == Awaited::Permit;
                let counts = |holder: &&LockHolder| match holder.how {
                    Holding::OwnedGuard => is_stalled && (!is_semaphore || holders.len() == 1),
                    _ => is_stalled || !is_semaphore || holders.len() == 1,
                };
                let lock = *lock_nodes.entry(wait.lock).or_insert_with(|| {
                    let holders = holders.iter().filter(counts);
                    let edges =
                        holders.filter_map(|it| Some((self.position(it.task?)?, Step::HeldBy(it))));
                    graph.push(edges.collect());
                    graph.len() - 1
                });
                graph[node].push((lock, Step::Waits(task, wait)));
            }
        }
        graph
    }

    pub(crate) fn has_lock_wait(&self) -> bool {
        self.tasks.iter().flat_map(|task| &task.sync_waits).any(|it| it.label.awaited.is_lock())
    }

    /// The deadlocks in words, each on lines of its own, if there are any. `may_be_woken` says that
    /// something which does not hold the loop may yet wake a task.
    pub(crate) fn cycles(&self, may_be_woken: bool) -> Option<String> {
        let mut text = String::new();
        self.write_cycles(&mut text, may_be_woken).ok().filter(|()| !text.is_empty()).map(|()| text)
    }

    pub(super) fn write_cycles(&self, f: &mut dyn Write, may_be_woken: bool) -> fmt::Result {
        if self.lock_holders.is_empty() {
            return Ok(());
        }
        for mut cycle in find_cycles(&self.wait_graph(may_be_woken)) {
            let starts_at_lock = matches!(cycle[0], Step::HeldBy(_));
            cycle.rotate_left(starts_at_lock.into());
            f.write_str("\nA deadlock, since these waits form a cycle:")?;
            for step in cycle.iter().take(MOST_STEPS) {
                match *step {
                    Step::Waits(task, wait) => write!(f, "\n  {} waits for {wait}", task.name())?,
                    Step::HeldBy(holder) => f.write_str(&self.describe_holder(holder))?,
                    Step::Joins(task, id) => {
                        write!(f, "\n  {} waits for {}", task.name(), self.name_of(id))?;
                    }
                }
            }
            if cycle.len() > MOST_STEPS {
                f.write_str("\n  and so on")?;
            }
        }
        Ok(())
    }
}

/// The edges of some cycles, by a depth-first search that takes linear time and no stack.
fn find_cycles<E: Copy>(graph: &[Vec<(usize, E)>]) -> Vec<Vec<E>> {
    #[derive(Clone, Copy)]
    enum Visit {
        NotYet,
        AtDepth(usize),
        Done,
    }
    let (mut cycles, mut visits) = (Vec::new(), vec![Visit::NotYet; graph.len()]);
    // Each node on the way down, with how many of its edges have been followed.
    let mut path = Vec::new();
    for root in 0..graph.len() {
        if let Visit::NotYet = visits[root] {
            visits[root] = Visit::AtDepth(0);
            path.push((root, 0));
        }
        while let Some((node, followed)) = path.last_mut() {
            let Some(&(next, _)) = graph[*node].get(*followed) else {
                visits[*node] = Visit::Done;
                path.pop();
                continue;
            };
            *followed += 1;
            match visits[next] {
                Visit::NotYet => {
                    visits[next] = Visit::AtDepth(path.len());
                    path.push((next, 0));
                }
                Visit::AtDepth(depth) if cycles.len() < MOST_CYCLES => {
                    let edge = |&(node, followed): &(usize, usize)| graph[node][followed - 1].1;
                    cycles.push(path[depth..].iter().map(edge).collect());
                }
                _ => {}
            }
        }
    }
    cycles
}
