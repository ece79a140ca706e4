//! A dump as two lists.

use std::fmt::{self, Write};
use std::hash::Hash;
use std::ptr;

use super::awaits::{Await, Probe};
use super::{Dump, Holder, State, Task, Wait};
use crate::diagnostics::At;
use crate::diagnostics::words::Named;
use crate::runtime::task::Queue;
use crate::util::Map;

/// The entries of each list. A longer list is folded, and then cut.
const MOST_ENTRIES: usize = 100;
/// The waits shown for one task.
const MOST_WAITS: usize = 8;

impl fmt::Display for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_holders(f)?;
        f.write_char('\n')?;
        self.write_tasks(f)?;
        self.write_cycles(f, false)
    }
}

impl fmt::Debug for Dump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Dump {
    fn write_holders(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let holders = Vec::from_iter(self.each_holder());
        match holders.len() {
            0 => f.write_str("Nothing holds the loop.")?,
            1 => f.write_str("1 thing holds the loop:")?,
            count => write!(f, "{count} things hold the loop:")?,
        }
        let kind = |holder: &Holder<'_>| match holder {
            Holder::Main(_) | Holder::Events => (None, None, matches!(holder, Holder::Events)),
            Holder::Queued(task, queue) => (Some(task.info.site), Some(Ok(*queue)), false),
            Holder::Wait(_, wait) => (Some(wait.site), Some(Err(wait.cause)), false),
        };
        write_list(f, &holders, kind, |holder| match holder {
            Holder::Main(task) => format!("the main future ({})", At(task.info.site)),
            Holder::Queued(task, queue) => format!("{}, which {}", task.info, place(*queue)),
            Holder::Wait(None, wait) => wait.to_string(),
            Holder::Wait(Some(task), wait) => format!("{wait}, for {}", task.name()),
            Holder::Events => "events that the poll phase has yet to deliver".to_owned(),
        })
    }

    fn write_tasks(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tasks.len() {
            0 => f.write_str("No task is unfinished.")?,
            1 => f.write_str("1 task is unfinished:")?,
            count => write!(f, "{count} tasks are unfinished:")?,
        }
        let sites = self.sample_sites();
        let tasks = Vec::from_iter(self.tasks.iter().map(|task| (task, task.awaits(&sites))));
        let kind = |(task, awaits): &(&Task, Vec<Await>)| {
            let wait = task.waits.first().map(|wait| (wait.cause, ptr::from_ref(wait.site)));
            let sync_wait = task.sync_waits.first().map(|wait| ptr::from_ref(wait.label.site));
            (
                ptr::from_ref(task.info.site),
                task.state,
                (wait, sync_wait),
                task.joins.is_empty(),
                awaits.clone(),
            )
        };
        write_list(f, &tasks, kind, |(task, awaits)| self.describe(task, awaits))?;
        if tasks.iter().flat_map(|(_, awaits)| awaits).any(|it| !it.has_lines) {
            f.write_str(
                "\nThere is no debug information for some awaits, so their lines are unknown. \
                 Build with `debug = \"line-tables-only\"` or more to see them.",
            )?;
        }
        Ok(())
    }

    fn describe(&self, task: &Task, awaits: &[Await]) -> String {
        let mut text = match task.state {
            State::Running => format!("{} is running", task.info),
            State::Queued(queue) => format!("{} {}", task.info, place(queue)),
            State::Waiting => format!("{} waits for {}", task.info, self.awaited_by(task, awaits)),
        };
        for found in awaits {
            let _ = write!(text, "\n    {found}");
        }
        if let Some(Probe::Ended) = task.probe {
            text += "\n    ended when it was polled once more, so a wake was lost or still to come";
        }
        text
    }

    fn awaited_by(&self, task: &Task, awaits: &[Await]) -> String {
        let joined = task.joins.iter().filter_map(|id| self.position(*id));
        let mut unknown = Vec::from_iter(awaits.iter().filter(|it| !it.is_known_to_loop));
        unknown.dedup_by_key(|it| &it.kind);
        let mut parts: Vec<_> = (task.waits.iter().map(Wait::to_string))
            .chain(task.sync_waits.iter().map(|wait| self.describe_sync_wait(wait)))
            .chain(joined.map(|at| self.tasks[at].name().to_string()))
            .chain(unknown.iter().map(|it| it.kind.clone()))
            .take(MOST_WAITS)
            .collect();
        let known = task.waits.len() + task.sync_waits.len() + task.joins.len();
        let more = known + unknown.len() - parts.len();
        if more > 0 {
            parts.push(format!("{more} more"));
        }
        match (&parts[..], &task.probe) {
            ([], Some(Probe::Pending(stacks))) if stacks.is_empty() => {
                "a waker, but has given its own to nothing, as `pending()` does".to_owned()
            }
            // The handle of a job, or of another loop's task.
            ([], _) if !awaits.is_empty() => awaits[0].kind.clone(),
            ([], _) => "a waker, such as a channel's, a lock's or a job's".to_owned(),
            _ => parts.join(" and "),
        }
    }
}

impl Task {
    pub(super) fn name(&self) -> Named<'_> {
        Named(self.info.id, self.info.name.as_deref())
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.cause.noun(), At(self.site))?;
        if let Some(time) = self.due_in {
            write!(f, ", due in {time:.1?}")?;
        }
        f.write_str(if self.holds_loop { ")" } else { ", unref)" })
    }
}

fn place(queue: Queue) -> &'static str {
    match queue {
        Queue::NextTick => "is queued as a next tick",
        Queue::Microtask => "is queued as a microtask",
        Queue::Immediate => "is queued as an immediate",
        Queue::Deferred => "is queued for the check phase, after many wakes in one checkpoint",
        Queue::RunNow => "is about to run",
    }
}

/// Writes an entry for each item. If there are too many, those of one `kind` are shown by the first.
fn write_list<T, K: Hash + Eq>(
    f: &mut fmt::Formatter<'_>,
    items: &[T],
    kind: impl Fn(&T) -> K,
    describe: impl Fn(&T) -> String,
) -> fmt::Result {
    let (mut entries, mut known) = (Vec::<(&T, usize)>::new(), Map::default());
    for item in items {
        let mut at = entries.len();
        if items.len() > MOST_ENTRIES {
            at = *known.entry(kind(item)).or_insert(at);
        }
        match entries.get_mut(at) {
            Some((_, alike)) => *alike += 1,
            None => entries.push((item, 0)),
        }
    }
    let mut left = items.len();
    for (item, alike) in entries.into_iter().take(MOST_ENTRIES) {
        write!(f, "\n  {}", describe(item))?;
        if alike > 0 {
            write!(f, "\n    and {alike} more like it")?;
        }
        left -= alike + 1;
    }
    if left > 0 { write!(f, "\n  and {left} others") } else { Ok(()) }
}
