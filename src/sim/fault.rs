//! Faults that last: how a test makes them, and how each one ends.

use std::collections::BTreeMap;

use super::Host;
use super::chaos::Faults;
use super::network::{BlockId, HostId};
use super::world::World;
use crate::runtime::Core;
use crate::runtime::observe::HostEventKind;
use crate::runtime::remote::LoopId;
use crate::runtime::scope::Suspension;
use crate::runtime::task::AbortHandle;

/// A fault that lasts until it is dropped. Then links heal, paused hosts run again, and the hosts
/// that [`chaos`] took down restart. See [`partition`] for an example.
#[derive(Debug)]
#[must_use = "the fault ends when this is dropped"]
pub struct Fault {
    home: LoopId,
    pub(super) id: FaultId,
}

impl Drop for Fault {
    fn drop(&mut self) {
        let id = self.id;
        World::send(self.home, move |core, world| world.end_fault(core, id));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FaultId(u64);

/// What ends a fault.
pub(super) enum Undo {
    Unblock(BlockId),
    /// The same for a cut, with the first host on its near side and what to call it.
    Heal(BlockId, Option<(HostId, String)>),
    Resume(HostId, #[expect(dead_code, reason = "dropping it is the resuming")] Option<Suspension>),
    /// Restarts a host, unless the test has meanwhile taken it down or restarted it.
    Restart {
        host: HostId,
        changes: u32,
    },
    StepBack {
        host: HostId,
        millis: i64,
    },
    /// Ends a call of [`chaos`], and the faults that it has made.
    EndChaos,
}

pub(super) struct ActiveFault {
    undo: Undo,
    /// For a fault of [`chaos`]: that call, and the task that ends the fault in time.
    pub(super) origin: Option<(FaultId, AbortHandle)>,
}

#[derive(Default)]
pub(super) struct ActiveFaults {
    pub(super) by_id: BTreeMap<FaultId, ActiveFault>,
    begun: u64,
}

impl ActiveFaults {
    pub(super) fn is_stepping_clock_of(&self, stepped: HostId) -> bool {
        self.by_id
            .values()
            .any(|it| matches!(it.undo, Undo::StepBack { host, .. } if host == stepped))
    }
}

impl World {
    pub(super) fn begin_fault(&self, undo: Undo) -> Fault {
        let id = FaultId(self.faults.borrow().begun + 1);
        self.tell_of_fault(&undo, HostEventKind::FaultBegins(id.0));
        let mut faults = self.faults.borrow_mut();
        faults.begun = id.0;
        faults.by_id.insert(id, ActiveFault { undo, origin: None });
        Fault { home: self.home, id }
    }

    fn tell_of_fault(&self, undo: &Undo, end: HostEventKind) {
        match undo {
            Undo::Heal(_, Some((host, text))) => self.tell_here(*host, end, format_args!("{text}")),
            Undo::Resume(host, _) => self.tell_here(*host, end, format_args!("paused")),
            _ => {}
        }
    }

    fn end_fault(&self, core: &Core, id: FaultId) {
        let Some(fault) = self.faults.borrow_mut().by_id.remove(&id) else { return };
        fault.origin.inspect(|(_, timer)| timer.abort());
        self.tell_of_fault(&fault.undo, HostEventKind::FaultEnds(id.0));
        match fault.undo {
            Undo::Unblock(block) | Undo::Heal(block, _) => {
                self.network(core).wire.unblock(core.clock.latest(), block)
            }
            Undo::Resume(..) => {}
            Undo::Restart { host, changes } => {
                if self.machine(host, |machine| machine.changes == changes)
                    && !core.tasks.is_closing()
                {
                    self.restart(core, host);
                }
            }
            Undo::StepBack { host, millis } => self.step_clock(host, -millis),
            Undo::EndChaos => {
                self.chaos.borrow_mut().withdraw(id);
                // A boot function that panicked now would abort. The faults still end by themselves.
                if !std::thread::panicking() {
                    self.made_by(id).into_iter().for_each(|made| self.end_fault(core, made));
                }
            }
        }
    }

    fn made_by(&self, chaos: FaultId) -> Vec<FaultId> {
        let faults = self.faults.borrow();
        let is_its = |fault: &ActiveFault| fault.origin.as_ref().is_some_and(|it| it.0 == chaos);
        faults.by_id.iter().filter(|(_, fault)| is_its(fault)).map(|(id, _)| *id).collect()
    }

    /// Forgets every fault, for a run that is over.
    pub(super) fn forget_faults(&self) {
        self.chaos.take();
        let faults = std::mem::take(&mut self.faults.borrow_mut().by_id);
        faults.into_values().filter_map(|fault| fault.origin).for_each(|(_, timer)| timer.abort());
    }

    pub(super) fn cut_links(&self, from: &[HostId], to: &[HostId], both_ways: bool) -> Undo {
        let wire = &mut self.network.borrow_mut().wire;
        let block = wire.new_block();
        wire.cut(block, from, to);
        if both_ways {
            wire.cut(block, to, from);
        }
        let describe = |first: &HostId| {
            let with = if from.len() > 1 {
                format!(", together with {}", self.list(&from[1..]))
            } else {
                String::new()
            };
            let way = if both_ways { "parted from" } else { "unable to send to" };
            (*first, format!("{way} {}{with}", self.list(to)))
        };
        let is_traced = Self::with(self.home, |core, _| Self::is_traced(core)) == Some(true);
        Undo::Heal(block, from.first().filter(|_| is_traced).map(describe))
    }
}

#[track_caller]
fn ids_of(hosts: &[Host], world: &World, what: &str) -> Vec<HostId> {
    let mut ids = Vec::with_capacity(hosts.len());
    for host in hosts {
        ids.push(host.id_in(world, what));
    }
    ids
}

#[track_caller]
fn cut_links(what: &str, from: &[Host], to: &[Host], both_ways: bool) -> Fault {
    let world = World::expect(what);
    let (from, to) = (ids_of(from, &world, what), ids_of(to, &world, what));
    world.begin_fault(world.cut_links(&from, &to, both_ways))
}

/// Blocks every link between a host of `a` and a host of `b`, both ways. Datagrams are lost, and
/// streams and connects stall until the fault is dropped.
///
/// ```
/// use phaseloop::time::{Duration, timeout};
/// use phaseloop::{net::TcpStream, sim};
///
/// phaseloop::testing::Runner::new().simulate(true).run(|| async {
///     let split = sim::partition(&[sim::current()], &[sim::host("db", || async {})]);
///     let mut connect = std::pin::pin!(TcpStream::connect("db:5432"));
///     assert!(timeout(Duration::from_secs(60), &mut connect).await.is_err());
///     drop(split);
///     assert_eq!(connect.await.unwrap_err().kind(), std::io::ErrorKind::ConnectionRefused);
/// });
/// ```
///
/// # Panics
/// Outside a simulation, or if a host is of another run.
#[track_caller]
pub fn partition(a: &[Host], b: &[Host]) -> Fault {
    cut_links("`sim::partition`", a, b, true)
}

/// Like [`partition`], but only for what goes from a host of `from` to a host of `to`.
///
/// ```
/// use phaseloop::time::{Duration, timeout};
/// use phaseloop::{net::TcpStream, sim};
///
/// phaseloop::testing::Runner::new().simulate(true).run(|| async {
///     let _no_answers = sim::cut(&[sim::host("db", || async {})], &[sim::current()]);
///     assert!(timeout(Duration::from_secs(60), TcpStream::connect("db:5432")).await.is_err());
/// });
/// ```
#[track_caller]
pub fn cut(from: &[Host], to: &[Host]) -> Fault {
    cut_links("`sim::cut`", from, to, false)
}

/// Lets an exploration inflict `faults` on these hosts and all their links, at moments of its
/// choosing, until the returned fault is dropped. The default run has none.
///
/// Each fault is one departure, and ends by itself within [`Faults::longest`]; a host then
/// restarts. Several calls may be in force at once.
///
/// ```
/// use phaseloop::sim::{self, Faults};
/// use phaseloop::time::{Duration, sleep};
///
/// let outcome = phaseloop::testing::Runner::new().simulate(true).explore(100).check(|| async {
///     let db = sim::host("db", || async {});
///     let _chaos = sim::chaos(&[db.clone()], Faults::KILL);
///     db.spawn(sleep(Duration::from_secs(1))).await.unwrap();
/// });
/// assert!(outcome.departures()[0].starts_with("db was killed"));
/// ```
///
/// # Panics
/// Outside a simulation, with no hosts, or if a host is of another run.
#[track_caller]
pub fn chaos(hosts: &[Host], faults: Faults) -> Fault {
    let world = World::expect("`sim::chaos`");
    assert!(!hosts.is_empty(), "`sim::chaos` needs at least one host to inflict faults on");
    let hosts = ids_of(hosts, &world, "`sim::chaos`");
    let fault = world.begin_fault(Undo::EndChaos);
    world.chaos.borrow_mut().allow(fault.id, hosts, faults, std::panic::Location::caller());
    fault
}
