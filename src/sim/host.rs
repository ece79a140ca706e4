//! Hosts, and what a test can do to one.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::error::Error;
use std::fmt;
use std::net::IpAddr;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use super::Fault;
use super::fault::Undo;
use super::network::{HostId, MOST_HOSTS};
use super::world::{Incarnation, Status, Tasks, World};
use crate::runtime::observe::{HostEventKind, HostName};
use crate::runtime::remote::LoopId;
use crate::runtime::scope::Scope;
use crate::runtime::task::{JoinHandle, Queue, Start};
use crate::runtime::{Core, current};
use crate::util::verdict::judge_any;

/// Starts a host, which runs `boot` now and after each restart, and stays up when that returns.
///
/// The future gives `()`, or a `Result` whose `Err` fails the test, or loops for ever. The host's
/// name resolves, in any letter case, as in `TcpStream::connect("db:5432")`.
///
/// ```
/// use phaseloop::{net::lookup_host, sim};
///
/// phaseloop::testing::Runner::new().simulate(true).run(|| async {
///     let db = sim::host("db", || async { assert_eq!(sim::current().name(), "db") });
///     assert_eq!(lookup_host("db:5432").await.unwrap().next().unwrap().ip(), db.ip());
/// });
/// ```
///
/// # Panics
/// Outside a simulation, if the name is taken or could not be a host's, or beyond 65,000 hosts.
#[track_caller]
pub fn host<F: Future + 'static>(name: &str, mut boot: impl FnMut() -> F + 'static) -> Host {
    let (world, site) = (World::expect("`sim::host`"), Location::caller());
    if let Some(flaw) = flaw_in(name) {
        panic!("{name:?} cannot be the name of a host: {flaw}");
    }
    let (id, name) = (HostId(world.machines.borrow().len() as u32), Arc::<str>::from(name));
    assert!(id.index() < MOST_HOSTS, "a simulation has room for {MOST_HOSTS} hosts");
    let taken = world.directory.find(&name);
    if taken == Some(HostId::BODY) {
        // The body's host needs no name of its own as much as the test needs this one.
        world.rename_body();
    } else {
        assert!(taken.is_none(), "there is a host named {name:?} already");
    }
    let host = Host { id, name: name.clone(), home: world.home };
    let start = move || {
        let (future, name) = (boot(), name.clone());
        let task = async move {
            let output = future.await;
            assert!(
                !judge_any(&output).is_failure(),
                "the host {name:?} failed: {}",
                describe(&output)
            );
        };
        current::expect("a host", |core| {
            drop(core.tasks.spawn(task, site, Start::Queued(Queue::Microtask)))
        });
    };
    let scope = Scope::new(HostName { number: id.0, name: host.name.clone() });
    let tasks = Tasks {
        incarnation: scope.child(Incarnation(id)),
        host: scope,
        boot: Rc::new(RefCell::new(start)),
    };
    world.add_machine(host.name.clone(), Some(tasks));
    world.boot(id);
    host
}

/// A boot function's output has no bounds, so only the usual errors can be shown.
fn describe<T: Any>(output: &T) -> String {
    fn show<E: fmt::Display + Any>(output: &dyn Any) -> Option<String> {
        output.downcast_ref::<Result<(), E>>()?.as_ref().err().map(E::to_string)
    }
    let usual = [
        show::<std::io::Error>,
        show::<Box<dyn Error>>,
        show::<Box<dyn Error + Send + Sync>>,
        show::<String>,
        show::<&str>,
    ];
    let other = || format!("its boot function returned a failure of the type {}", type_name::<T>());
    usual.into_iter().find_map(|show| show(output)).unwrap_or_else(other)
}

fn flaw_in(name: &str) -> Option<&'static str> {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    if name.len() > 253 || !name.split('.').all(is_label) {
        Some("use letters, digits, `-` and `_`, in parts of 1 to 63 that dots may join")
    } else if name.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        Some("it would be taken for an address")
    } else {
        name.eq_ignore_ascii_case("localhost").then_some("that means each host's own loopback")
    }
}

/// The host of the task that is running. The test's body has a host of its own, which never goes
/// down. See [`host`] for an example.
///
/// # Panics
/// Outside a simulation.
#[track_caller]
pub fn current() -> Host {
    let (world, id) = (World::expect("`sim::current`"), World::current_host());
    Host { id, name: world.name(id), home: world.home }
}

/// A simulated machine, with tasks, ports, a wall clock and a disk of its own.
///
/// The methods other than [`name`](Self::name) and [`ip`](Self::ip) panic outside the run that
/// made the host. Those that would stop the body's own host panic too.
///
/// ```
/// use std::{cell::Cell, rc::Rc};
///
/// phaseloop::testing::Runner::new().simulate(true).run(|| async {
///     let boots = Rc::new(Cell::new(0));
///     let count = boots.clone();
///     let db = phaseloop::sim::host("db", move || std::future::ready(count.set(count.get() + 1)));
///     let task = db.spawn(std::future::pending::<()>());
///     db.kill();
///     assert!(!db.is_up() && task.await.unwrap_err().is_cancelled());
///     db.restart();
///     assert!(db.is_up() && boots.get() == 2);
/// });
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Host {
    id: HostId,
    name: Arc<str>,
    home: LoopId,
}

impl Host {
    /// The name that the host was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The address at which other hosts reach it.
    pub fn ip(&self) -> IpAddr {
        self.id.ip()
    }

    /// False from a kill or a power cut until the restart. A paused host is up.
    #[track_caller]
    pub fn is_up(&self) -> bool {
        self.world("`Host::is_up`").machine(self.id, |machine| machine.status == Status::Up)
    }

    /// Spawns a task on the host. The task is cancelled if the host is down or goes down.
    #[track_caller]
    pub fn spawn<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        crate::util::box_if_large!(future: F => self.spawn_as_it_is(future))
    }

    #[track_caller]
    fn spawn_as_it_is<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        let (tasks, site) = (self.world("`Host::spawn`").tasks(self.id), Location::caller());
        let start = Start::Queued(Queue::Microtask);
        let spawn = || current::expect("a host", |core| core.tasks.spawn(future, site, start));
        match tasks {
            Some(tasks) => tasks.incarnation.enter(spawn),
            None => Scope::leave(spawn),
        }
    }

    /// Ends the host's tasks and closes its sockets. Its writes stay, still unsynced.
    #[track_caller]
    pub fn kill(&self) {
        self.stop("`Host::kill`", |core, world| world.take_down(core, self.id, Status::Killed));
    }

    /// Ends the host's tasks without a word to its peers. What it has not synced is lost.
    #[track_caller]
    pub fn cut_power(&self) {
        self.stop("`Host::cut_power`", |core, world| world.cut_power(core, self.id, None));
    }

    /// Boots the host again, having first killed it if it is up.
    #[track_caller]
    pub fn restart(&self) {
        self.stop("`Host::restart`", |core, world| world.restart(core, self.id));
    }

    /// Runs none of the host's tasks until the fault is dropped. Its sockets still take data.
    ///
    /// ```
    /// use phaseloop::time::{Duration, sleep};
    ///
    /// phaseloop::testing::Runner::new().simulate(true).run(|| async {
    ///     let db = phaseloop::sim::host("db", || async {});
    ///     let (pause, task) = (db.pause(), db.spawn(async { 7 }));
    ///     sleep(Duration::from_secs(60)).await;
    ///     assert!(!task.is_finished());
    ///     drop(pause);
    ///     assert_eq!(task.await.unwrap(), 7);
    /// });
    /// ```
    #[track_caller]
    pub fn pause(&self) -> Fault {
        self.stop("`Host::pause`", |_, world| world.begin_fault(world.pause(self.id)))
    }

    /// Moves the host's wall clock, forwards or back. Timers and `Instant` are not affected.
    ///
    /// ```
    /// use phaseloop::sim;
    ///
    /// phaseloop::testing::Runner::new().simulate(true).run(|| async {
    ///     let before = sim::system_time();
    ///     sim::current().step_clock(-1500);
    ///     assert_eq!(before.duration_since(sim::system_time()).unwrap().as_millis(), 1500);
    /// });
    /// ```
    #[track_caller]
    pub fn step_clock(&self, millis: i64) {
        self.world("`Host::step_clock`").step_clock(self.id, millis);
    }

    #[track_caller]
    fn world(&self, what: &str) -> Rc<World> {
        let world = World::expect(what);
        self.id_in(&world, what);
        world
    }

    #[track_caller]
    pub(super) fn id_in(&self, world: &World, what: &str) -> HostId {
        assert!(
            self.home == world.home,
            "{what} was given the host {:?} of another run: start each host inside the test's body",
            self.name
        );
        self.id
    }

    #[track_caller]
    fn stop<R>(&self, what: &str, f: impl FnOnce(&Core, &World) -> R) -> R {
        let world = self.world(what);
        assert!(
            self.id != HostId::BODY,
            "{what} cannot stop the host of the test's body: start another with `sim::host`"
        );
        current::expect("a host", |core| f(core, &world))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Host").field(&self.name).finish()
    }
}

impl World {
    pub(super) fn pause(&self, host: HostId) -> Undo {
        self.chaos.borrow_mut().note_stop(host);
        Undo::Resume(host, self.tasks(host).map(|tasks| tasks.host.suspend()))
    }

    pub(super) fn step_clock(&self, host: HostId, millis: i64) {
        self.tell_here(
            host,
            HostEventKind::Moment,
            format_args!("its wall clock steps by {millis} ms"),
        );
        self.machine(host, |machine| {
            machine.clock_step = machine.clock_step.saturating_add(millis)
        });
    }

    /// Gives the body's host the next name that is free.
    fn rename_body(&self) {
        let mut name = self.name(HostId::BODY).to_string();
        while self.directory.find(&name).is_some() {
            name += "-body";
        }
        self.directory.insert(&name, HostId::BODY);
        self.machine(HostId::BODY, |machine| machine.name = name.into());
    }
}
