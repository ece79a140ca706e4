//! Finds the user's nearest line for what a library does, in the run that is reported.

use std::fmt;
use std::sync::Arc;

use super::State;
use crate::diagnostics::{At, Stack};
use crate::runtime::observe::{Site, TaskId};
use crate::util::Map;

/// Bounds the time spent on stacks, and the length of a chain of origins.
const MOST_STACKS: usize = 2_000;

/// A site that prints with the user's nearest line, if it is in a library.
#[derive(Clone)]
pub(super) struct Located {
    site: Site,
    origin: Option<Arc<Origin>>,
}

/// How the code at a site was reached.
struct Origin {
    stack: Option<Stack>,
    /// Where the task that ran it was spawned.
    task: Located,
}

impl Located {
    fn nearest_user_line(&self, root: Site) -> Option<String> {
        let mut next = self;
        while At(next.site).is_in_library() {
            let origin = next.origin.as_ref()?;
            let sites = [root, origin.task.site];
            match origin.stack.as_ref().and_then(|stack| stack.nearest_user_line(&sites)) {
                Some(line) => return Some(line),
                None => next = &origin.task,
            }
        }
        Some(At(next.site).to_string())
    }

    /// The site of the outermost task that it descends from.
    fn root(&self) -> Site {
        let chain = std::iter::successors(Some(self), |it| Some(&it.origin.as_ref()?.task));
        chain.last().map_or(self.site, |root| root.site)
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        At(self.site).fmt(f)?;
        let line = self.origin.as_ref().and_then(|_| self.nearest_user_line(self.root()));
        line.map_or(Ok(()), |line| write!(f, ", from {line}"))
    }
}

#[derive(Default)]
pub(super) struct Origins {
    /// By a site in a library, and the task that was spawned there or reached it last.
    known: Map<(Site, Option<TaskId>), Arc<Origin>>,
    stacks: usize,
}

impl State {
    /// Notes how `running` has reached `site`, on behalf of `owner`.
    #[inline]
    pub(super) fn note_origin(
        &mut self,
        site: Site,
        running: Option<TaskId>,
        owner: Option<TaskId>,
    ) {
        if self.choices.is_reported() && At(site).is_in_library() {
            self.capture_origin(site, running, owner);
        }
    }

    #[cold]
    fn capture_origin(&mut self, site: Site, running: Option<TaskId>, owner: Option<TaskId>) {
        let task = self.locate_task(running);
        self.origins.stacks += 1;
        let stack = (self.origins.stacks <= MOST_STACKS).then(Stack::capture);
        let origin = match (stack, &task.origin) {
            (None, Some(origin)) => origin.clone(),
            (stack, _) => Arc::new(Origin { stack, task }),
        };
        self.origins.known.insert((site, owner), origin);
    }

    /// Where a task was spawned.
    pub(super) fn locate_task(&mut self, task: Option<TaskId>) -> Located {
        let site = self.task_table.get(task).site;
        let is_known = !self.origins.known.is_empty();
        Located {
            site,
            origin: is_known.then(|| self.origins.known.get(&(site, task))).flatten().cloned(),
        }
    }

    /// The site of something that belongs to `owner`, such as a timer.
    pub(super) fn locate(&mut self, site: Site, owner: Option<TaskId>) -> Located {
        if !(self.choices.is_reported() && At(site).is_in_library()) {
            return Located { site, origin: None };
        }
        let known = self.origins.known.get(&(site, owner)).cloned();
        let origin = known
            .unwrap_or_else(|| Arc::new(Origin { stack: None, task: self.locate_task(owner) }));
        Located { site, origin: Some(origin) }
    }

    /// A site that the running task has reached just now.
    pub(super) fn locate_here(&mut self, site: Site, running: Option<TaskId>) -> Located {
        self.note_origin(site, running, running);
        self.locate(site, running)
    }
}
