//! All the state of one simulated run.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::chaos::Chaos;
use super::directory::Directory;
use super::disk::{self, Disk, Requests};
use super::fault::ActiveFaults;
use super::network::{HostId, Network};
use crate::clock::{self, FIRST_DAY, MILLISECOND, Tick};
use crate::runtime::observe::{HostEventKind, Site};
use crate::runtime::pool::Job;
use crate::runtime::remote::{LoopId, Message};
use crate::runtime::scope::Scope;
use crate::runtime::task::TaskKey;
use crate::runtime::{Core, Simulation, current};
use crate::sys::Report;
use crate::sys::simulated::lend_addresses;
use crate::util::Map;

/// The name of the host that the test's body runs on.
const BODY_NAME: &str = "test";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Up,
    Killed,
    Unpowered,
}

/// The context of the scope in which a host's tasks run, from a boot until the host goes down.
pub(super) struct Incarnation(pub(super) HostId);

/// Spawns a host's first task, in the current scope.
pub(super) type Boot = Rc<RefCell<dyn FnMut()>>;

/// What the world knows of a host.
pub(super) struct Machine {
    pub(super) name: Arc<str>,
    pub(super) status: Status,
    /// Counts the times that the host was started or taken down.
    pub(super) changes: u32,
    /// How far its wall clock is ahead, in milliseconds.
    pub(super) clock_step: i64,
    /// `None` for the body's host, whose tasks are those in no [`Incarnation`].
    pub(super) tasks: Option<Tasks>,
    /// `None` until its first use.
    pub(super) disk: Option<Box<Disk>>,
}

#[derive(Clone)]
pub(super) struct Tasks {
    /// Lasts through restarts, and so carries pauses.
    pub(super) host: Scope,
    /// Inside `host`, and cancelled while the host is down.
    pub(super) incarnation: Scope,
    pub(super) boot: Boot,
}

/// No cell is borrowed while the code under test runs.
pub(crate) struct World {
    pub(super) home: LoopId,
    pub(super) began: Tick,
    pub(super) machines: RefCell<Vec<Machine>>,
    pub(super) directory: Arc<Directory>,
    pub(super) network: RefCell<Network>,
    pub(super) requests: RefCell<Requests>,
    pub(super) faults: RefCell<ActiveFaults>,
    pub(super) chaos: RefCell<Chaos>,
    /// How much longer an exploration may yet make packets take, in all.
    pub(super) spare_latency: Cell<Tick>,
    /// The sockets that `into_std` has let go of, by the identity of their placeholders.
    pub(super) lent_sockets: RefCell<Map<u64, super::network::SocketId>>,
    reports: Cell<Vec<Report>>,
}

impl World {
    /// Pauses a new loop's clock, and makes the loop a simulation. `delay` is the test's `delay_ms`.
    pub(crate) fn install(core: &Core, delay: Duration) {
        if !core.clock.is_paused() {
            core.clock.pause();
        }
        let world = Self {
            home: core.id,
            began: core.clock.now(),
            machines: RefCell::default(),
            directory: Arc::default(),
            network: RefCell::default(),
            requests: RefCell::default(),
            faults: RefCell::default(),
            chaos: RefCell::default(),
            spare_latency: Cell::new(clock::after(0, delay)),
            lent_sockets: RefCell::default(),
            reports: Cell::default(),
        };
        world.add_machine(BODY_NAME.into(), None);
        core.set_simulation(Rc::new(world));
    }

    /// Runs `f`, which runs the loop. If that is a simulation, libc meanwhile knows its hosts.
    pub(crate) fn around<R>(core: &Core, f: impl FnOnce() -> R) -> R {
        match Self::of(core) {
            Some(world) => lend_addresses(world.directory.clone(), f),
            None => f(),
        }
    }

    #[inline]
    pub(super) fn of(core: &Core) -> Option<&Self> {
        (&**core.simulation()? as &dyn Any).downcast_ref()
    }

    /// The running loop's world, or a panic at the caller's line that `what` needs one.
    #[track_caller]
    pub(super) fn expect(what: &str) -> Rc<Self> {
        let found =
            current::with(|core| (core?.simulation()?.clone() as Rc<dyn Any>).downcast().ok());
        let Some(world) = found else {
            panic!(
                "{what} needs a simulation: use it in a test that has \
                 `#[phaseloop::test(simulate = true)]` or `Runner::simulate(true)`"
            )
        };
        world
    }

    /// Gives `f` the world of the loop `home`, if that loop is running on this thread.
    #[inline]
    pub(super) fn with<R>(home: LoopId, f: impl FnOnce(&Core, &Self) -> R) -> Option<R> {
        current::with(|core| {
            let core = core.filter(|core| core.id == home)?;
            Some(f(core, Self::of(core)?))
        })
    }

    /// For a destructor, which may run anywhere: [`Self::with`], or else in the loop's poll phase.
    #[inline]
    pub(super) fn send(home: LoopId, f: impl FnOnce(&Core, &Self) + Copy + Send + 'static) {
        if Self::with(home, f).is_none() {
            current::post(home.index(), Message::Call(Box::new(move |_| _ = Self::with(home, f))));
        }
    }

    pub(super) fn add_machine(&self, name: Arc<str>, tasks: Option<Tasks>) -> HostId {
        let mut machines = self.machines.borrow_mut();
        let id = HostId(machines.len() as u32);
        self.directory.insert(&name, id);
        let (status, disk) = (Status::Up, None);
        machines.push(Machine { name, status, changes: 0, clock_step: 0, tasks, disk });
        self.network.borrow_mut().hosts = machines.len();
        id
    }

    #[inline]
    pub(super) fn machine<R>(&self, host: HostId, f: impl FnOnce(&mut Machine) -> R) -> R {
        f(&mut self.machines.borrow_mut()[host.index()])
    }

    pub(super) fn name(&self, host: HostId) -> Arc<str> {
        self.machine(host, |machine| machine.name.clone())
    }

    /// The network, at the loop's time.
    #[inline]
    pub(super) fn network(&self, core: &Core) -> std::cell::RefMut<'_, Network> {
        let mut network = self.network.borrow_mut();
        network.now = core.clock.latest();
        network
    }

    /// The host of the code that is running.
    pub(super) fn current_host() -> HostId {
        host_in(Scope::current())
    }

    /// Whether the running code is left over from a host that has gone down, as a destructor is.
    pub(super) fn is_caller_dead() -> bool {
        Scope::current()
            .is_some_and(|scope| scope.is_cancelled() && scope.context::<Incarnation>().is_some())
    }

    /// Whether the running code's host has gone down or been paused since the poll began.
    pub(super) fn is_caller_stopped(&self) -> bool {
        Self::is_caller_dead() || self.is_paused(Self::current_host())
    }

    pub(super) fn tasks(&self, host: HostId) -> Option<Tasks> {
        self.machine(host, |machine| machine.tasks.clone())
    }

    pub(super) fn is_paused(&self, host: HostId) -> bool {
        self.machine(host, |machine| {
            machine.tasks.as_ref().is_some_and(|it| it.host.is_suspended())
        })
    }

    /// Ends a host's tasks, sockets and open files. The host is cut off first, so that what its
    /// destructors write or send is lost.
    pub(super) fn take_down(&self, core: &Core, host: HostId, status: Status) {
        self.tell_of_outage(core, host, HostEventKind::FaultEnds);
        let has_power = self.machine(host, |machine| {
            if machine.status != Status::Unpowered {
                machine.status = status;
            }
            machine.changes += 1;
            machine.disk.iter_mut().for_each(|disk| disk.close_all());
            machine.status == Status::Killed
        });
        let mut network = self.network(core);
        network.close_host(host, has_power);
        network.wire.set_power(core.clock.latest(), host, has_power);
        if !has_power {
            network.retransmit_to(host);
        }
        drop(network);
        self.chaos.borrow_mut().note_stop(host);
        self.tell_of_outage(core, host, HostEventKind::FaultBegins);
        self.tasks(host).inspect(|tasks| tasks.incarnation.cancel());
    }

    /// Kills a host if it is up, and boots it.
    pub(super) fn restart(&self, core: &Core, host: HostId) {
        if self.machine(host, |machine| machine.status == Status::Up) {
            self.take_down(core, host, Status::Killed);
        }
        self.tell_of_outage(core, host, HostEventKind::FaultEnds);
        self.machine(host, |machine| machine.changes += 1);
        self.network(core).wire.set_power(core.clock.latest(), host, true);
        let Some(mut tasks) = self.tasks(host) else { return };
        tasks.incarnation = tasks.host.child(Incarnation(host));
        self.machine(host, |machine| (machine.status, machine.tasks) = (Status::Up, Some(tasks)));
        self.boot(host);
    }

    pub(super) fn boot(&self, host: HostId) {
        let Some(Tasks { incarnation, boot, .. }) = self.tasks(host) else { return };
        let mut boot =
            boot.try_borrow_mut().expect("a host was restarted from inside its own boot closure");
        self.tell_here(host, HostEventKind::Moment, format_args!("boots"));
        incarnation.enter(&mut *boot);
    }

    /// The virtual time since the simulation began.
    pub(super) fn elapsed(&self) -> Duration {
        current::with(|core| {
            core.map_or(Duration::ZERO, |core| clock::between(self.began, core.clock.latest()))
        })
    }

    pub(super) fn system_time(&self) -> SystemTime {
        self.wall_clock(Self::current_host())
    }

    pub(super) fn wall_clock(&self, host: HostId) -> SystemTime {
        let step = self.machine(host, |machine| machine.clock_step.saturating_mul(MILLISECOND));
        let true_time = SystemTime::UNIX_EPOCH + clock::between(0, FIRST_DAY) + self.elapsed();
        let size = clock::between(0, step.saturating_abs());
        if step < 0 { true_time - size } else { true_time + size }
    }
}

fn host_in(scope: Option<Scope>) -> HostId {
    scope
        .and_then(|scope| scope.context::<Incarnation>())
        .map_or(HostId::BODY, |incarnation| incarnation.0)
}

impl Simulation for World {
    #[inline]
    fn next_event(&self) -> Option<Tick> {
        self.network.borrow().wire.next_arrival()
    }

    fn poll(&self, core: &Core) {
        let mut network = self.network(core);
        while let Some(packet) = network.next_packet() {
            if Self::is_traced(core) {
                drop(network);
                self.tell_of_packet(core, &packet);
                network = self.network(core);
            }
            network.deliver(packet);
        }
        if network.has_changes() {
            let mut reports = self.reports.take();
            network.poll(&mut reports);
            drop(network);
            reports.drain(..).for_each(|report| core.readiness.report(core, report));
            self.reports.set(reports);
        }
    }

    fn before_task(&self, core: &Core, task: TaskKey, site: Site) {
        if self.chaos.borrow().is_in_force() {
            self.before_poll(core, host_in(core.tasks.scopes.of(task)), site);
        }
    }

    fn clock_step(&self) -> Tick {
        // An allocator may read the clock while the list is growing.
        let Ok(machines) = self.machines.try_borrow() else { return 0 };
        let machine = machines.get(Self::current_host().index());
        machine.map_or(0, |machine| machine.clock_step.saturating_mul(MILLISECOND))
    }

    fn wrap_job(&self, job: Job) -> Job {
        let (directory, run) = (self.directory.clone(), job.run);
        Job { run: Box::new(move || lend_addresses(directory, run)), ..job }
    }

    fn excuses_lost_write(&self, core: &Core, error: &std::io::Error) -> bool {
        Self::is_caller_dead() || core.tasks.is_closing() || disk::is_inflicted(error)
    }

    fn shut_down(&self) {
        self.forget_faults();
        let scopes =
            Vec::from_iter(self.machines.borrow().iter().filter_map(|it| it.tasks.clone()));
        scopes.iter().for_each(|tasks| tasks.host.cancel());
    }
}
