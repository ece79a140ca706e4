//! What an exploration does to disks: failed writes and syncs, and what a power cut leaves.

use std::ops::Range;
use std::path::Path;

use super::{Kind, Point, Step, StepFault};
use crate::runtime::observe::HostEventKind;
use crate::runtime::{Core, FaultPoint};
use crate::sim::disk::{Action, Change, Survivors};
use crate::sim::network::HostId;
use crate::sim::trace::list;
use crate::sim::world::{Status, World};
use crate::util::{Rng, mix};

/// A disk writes this many bytes whole or not at all.
const SECTOR: u64 = 512;

/// The kind of the departure that lets unsynced changes survive, which follows those of [`Kind`].
const SURVIVAL: u16 = 1 << Kind::ALL.len();

/// Something that a host is about to do to its disk.
#[derive(Clone, Copy)]
pub(in crate::sim) struct DiskStep<'a> {
    pub(in crate::sim) action: Action<&'a Path>,
    /// Whether it is a sync of a file that has unsynced writes.
    pub(in crate::sim) has_data_to_drop: bool,
}

/// How a write or a sync fails.
#[derive(Clone, Copy, Default)]
pub(in crate::sim) struct DiskFault {
    pub(in crate::sim) bytes_written: usize,
    pub(in crate::sim) drops_data: bool,
}

impl DiskStep<'_> {
    pub(super) fn can_fail(self) -> bool {
        matches!(self.action, Action::Write(..) | Action::Sync(_))
    }

    pub(super) fn any_fault(self, rng: &mut Rng) -> DiskFault {
        match self.action {
            Action::Write(_, length @ 2..) if rng.chance(0.5) => {
                let bytes_written = 1 + rng.up_to(length as u64 - 2) as usize;
                DiskFault { bytes_written, drops_data: false }
            }
            _ => {
                DiskFault { bytes_written: 0, drops_data: self.has_data_to_drop && rng.chance(0.7) }
            }
        }
    }
}

impl DiskFault {
    /// Follows "failed".
    pub(super) fn consequence(self) -> String {
        match self {
            Self { drops_data: true, .. } => ", and the file's unsynced writes were dropped".into(),
            Self { bytes_written: 0, .. } => String::new(),
            Self { bytes_written, .. } => format!(", after {bytes_written} byte(s)"),
        }
    }
}

impl World {
    pub(in crate::sim) fn before_disk_operation(
        &self,
        core: &Core,
        host: HostId,
        step: DiskStep<'_>,
    ) -> Option<DiskFault> {
        match self.offer_faults(core, Point { host, step: Step::Disk(step) })? {
            StepFault::Disk(fault) => Some(fault),
            StepFault::Send(_) => None,
        }
    }

    /// Takes a host down, and its disk back to what was synced and what an exploration lets survive.
    ///
    /// `cause` names the point at which chaos does it. The choice is named after that point, so
    /// that it keeps its name when other power cuts are shrunk away.
    pub(in crate::sim) fn cut_power(&self, core: &Core, host: HostId, cause: Option<u64>) {
        self.take_down(core, host, Status::Unpowered);
        let own_cuts = u64::from(host.0) << 32 | u64::from(u32::MAX);
        let cause = cause.unwrap_or_else(|| self.chaos.borrow_mut().name_next(own_cuts));
        let survivors = self.choose_survivors(core, host, mix(cause, 0)).unwrap_or_default();
        if Self::is_traced(core)
            && let changes @ [_, ..] = &*self.unsynced_changes(host)
        {
            let text = describe(changes, &survivors);
            self.tell(core, host, HostEventKind::Moment, format_args!("{text}"));
        }
        self.machine(host, |it| it.disk.as_mut().map(|disk| disk.lose_power(&survivors)));
    }

    fn unsynced_changes(&self, host: HostId) -> Vec<Change> {
        self.machine(host, |it| it.disk.as_ref().map(|disk| disk.unsynced_changes()))
            .unwrap_or_default()
    }

    /// Ends the words for a power cut, if anything is unsynced.
    pub(super) fn describe_unsynced(&self, host: HostId) -> String {
        let changes = self.unsynced_changes(host);
        let verb = if changes.len() == 1 { "was" } else { "were" };
        let runs = changes.chunk_by(|a, b| a.action.writes_same_file_as(&b.action));
        let texts = Vec::from_iter(runs.rev().map(|run| run[0].action.describe_run(run.len())));
        list(texts.into_iter())
            .map_or_else(String::new, |all| format!(", before its {all} {verb} synced"))
    }

    fn choose_survivors(&self, core: &Core, host: HostId, name: u64) -> Option<Survivors> {
        let hook = core.schedule_hook()?;
        let changes = Some(self.unsynced_changes(host)).filter(|all| !all.is_empty())?;
        let point = FaultPoint { name, class: 0, kinds: SURVIVAL, is_likely: true };
        let mut rng = Rng(hook.choose_fault(point)?.1.into());
        // Losing everything is the default, and no departure.
        let mut survivors = std::iter::repeat_with(|| any_survivors(&mut rng, &changes))
            .find(|survivors| !survivors.is_empty())?;
        self.machine(host, |it| it.disk.as_ref().map(|disk| disk.complete(&mut survivors)));
        hook.describe_fault(&|| {
            let (host, time) = (self.name(host), self.elapsed());
            format!("when {host} lost power at {time:?}, {}", describe(&changes, &survivors))
        });
        Some(survivors)
    }
}

/// Picks one of the shapes that file systems are known for, or any subset.
fn any_survivors(rng: &mut Rng, changes: &[Change]) -> Survivors {
    let whole = |keeps: &dyn Fn(usize, &Change) -> bool| {
        let kept = changes.iter().enumerate().filter(|(at, change)| keeps(*at, change));
        Survivors::from_iter(kept.map(|(_, change)| (change.id, None)))
    };
    let is_write = |change: &Change| matches!(change.action, Action::Write(..));
    let is_resize = |change: &Change| matches!(change.action, Action::Resize(..));
    let one = rng.up_to(changes.len() as u64 - 1) as usize;
    match rng.up_to(9) {
        0 => whole(&|_, _| true),
        1 | 2 => whole(&|_, change| !is_write(change)),
        3 => whole(&|_, change| is_write(change) || is_resize(change)),
        4 => whole(&|at, _| at == one),
        5 => whole(&|at, _| at != one),
        6 => whole(&|at, _| at <= one),
        7 | 8 => {
            let tears =
                changes.iter().enumerate().filter_map(|(at, it)| Some((at, tear(rng, it)?)));
            let tears = Vec::from_iter(tears);
            if tears.is_empty() {
                return Survivors::new();
            }
            let (last, kept) = rng.pick_from(tears.iter());
            let mut survivors = whole(&|at, _| at < *last);
            survivors.insert(changes[*last].id, Some(0..kept.end));
            survivors
        }
        _ => Survivors::from_iter(changes.iter().filter_map(|change| {
            let torn = tear(rng, change).filter(|_| rng.chance(0.5));
            let kept = torn.map(|head| match change.action {
                Action::Write(_, length) if rng.chance(0.5) => head.end..length,
                _ => head,
            });
            rng.chance(0.5).then_some((change.id, kept))
        })),
    }
}

/// The bytes of a write up to one of the sector bounds within it, if there is one.
fn tear(rng: &mut Rng, change: &Change) -> Option<Range<usize>> {
    let Action::Write(_, length) = change.action else { return None };
    let (first, last) = (change.offset / SECTOR + 1, (change.offset + length as u64 - 1) / SECTOR);
    let bound = (first + rng.up_to(last.checked_sub(first)?)) * SECTOR;
    Some(0..(bound - change.offset) as usize)
}

fn describe(changes: &[Change], survivors: &Survivors) -> String {
    let (kept, lost): (Vec<_>, Vec<_>) =
        changes.iter().rev().partition(|change| survivors.contains_key(&change.id));
    let kept = list(kept.iter().map(|change| match &survivors[&change.id] {
        Some(bytes) => format!("{} (torn: only bytes {bytes:?})", change.action),
        None => change.action.to_string(),
    }));
    let lost = list(lost.iter().map(|change| change.action.to_string()));
    match (kept, lost) {
        (Some(kept), Some(lost)) => format!("its unsynced {kept} survived, but not its {lost}"),
        (Some(kept), None) => format!("its unsynced {kept} survived"),
        (None, lost) => format!("it lost its unsynced {}", lost.unwrap_or_default()),
    }
}
