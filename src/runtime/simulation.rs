//! The one seam through which a loop runs a simulated world. It costs nothing without the feature
//! `sim`, where [`Core::simulation`] is a constant.

use std::any::Any;
use std::io;
use std::rc::Rc;

use super::observe::Site;
use super::pool::Job;
use super::remote::LoopId;
use super::task::TaskKey;
use super::{Core, current};
use crate::clock::Tick;

/// Stands in for the operating system, on the loop's paused clock.
pub(crate) trait Simulation: Any {
    /// When something next happens by itself, such as a packet's arrival.
    fn next_event(&self) -> Option<Tick>;

    /// Lets what is due happen, and reports the simulated descriptors that are then ready.
    fn poll(&self, core: &Core);

    /// An exploration is about to poll a task that was spawned at `site`.
    fn before_task(&self, core: &Core, task: TaskKey, site: Site);

    /// How far the wall clock of the running code's host is ahead of the true time.
    fn clock_step(&self) -> Tick;

    /// Returns the job to give to the pool.
    fn wrap_job(&self, job: Job) -> Job;

    /// Whether a failed write that is being dropped untold is no fault of the program's: the
    /// simulation made it fail, or ended the task that would have asked.
    fn excuses_lost_write(&self, core: &Core, error: &io::Error) -> bool;

    /// The test's body has ended, and every host's tasks end with it.
    fn shut_down(&self);
}

/// A moment at which an exploration may inflict a fault.
#[derive(Clone, Copy)]
pub(crate) struct FaultPoint {
    /// Tells the point from the run's others, and means the same in a run with fewer departures.
    pub(crate) name: u64,
    /// The same for points that are much alike.
    pub(crate) class: u64,
    /// A bit for each kind of fault that is possible here.
    pub(crate) kinds: u16,
    /// Whether the point is a sequel to a fault, such as what a power cut leaves on the disk. Those
    /// are rare, so half of them are taken.
    pub(crate) is_likely: bool,
}

impl Core {
    #[inline(always)]
    pub(crate) fn simulation(&self) -> Option<&Rc<dyn Simulation>> {
        #[cfg(feature = "sim")]
        return self.simulation.get();
        #[cfg(not(feature = "sim"))]
        None
    }

    #[cfg(feature = "sim")]
    pub(crate) fn set_simulation(&self, simulation: Rc<dyn Simulation>) {
        assert!(self.simulation.set(simulation).is_ok(), "a loop has one simulation");
    }
}

/// The running loop, if it is a simulation.
#[inline]
pub(crate) fn simulated_loop() -> Option<LoopId> {
    current::with(|core| core.filter(|core| core.simulation().is_some()).map(|core| core.id))
}

/// The error for using `what` in a simulation.
pub(crate) fn not_simulated(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("{what} cannot be used in a simulation"))
}

/// Fails in a simulation, from which `what` would reach the real system.
#[inline]
pub(crate) fn refuse_in_simulation(what: &str) -> io::Result<()> {
    if simulated_loop().is_some() { Err(not_simulated(what)) } else { Ok(()) }
}
