//! What stands in for the pool: a request is carried out on the loop, in the next poll phase.
//!
//! So a crash can come between a request's start and its work, and an exploration can let one
//! request overtake another.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crate::runtime::observe::{Cause, Site};
use crate::runtime::remote::LoopId;
use crate::runtime::scope::Scope;
use crate::runtime::task::{JoinHandle, Promise};
use crate::runtime::{Core, PhaseQueue, Wait};
use crate::sim::world::World;
use crate::util::{Pages, shim};

struct Request {
    wait: Wait,
    /// That of the code which started it, and so of its host.
    scope: Option<Scope>,
    work: Box<dyn FnOnce()>,
}

#[derive(Default)]
pub(in crate::sim) struct Requests(Pages<Request>);

/// Carries out the request in a slot when its wait fires.
struct Turn(LoopId, u32);

impl Wake for Turn {
    fn wake(self: Arc<Self>) {
        World::with(self.0, |_, world| {
            let Request { wait: _fired, scope, work } =
                world.requests.borrow_mut().0.remove(self.1);
            match scope {
                Some(scope) => scope.enter(work),
                None => Scope::leave(work),
            }
        });
    }
}

/// `core` must be a simulation's. The work of a host that goes down first is never done.
pub(crate) fn start_request<T: Send + 'static>(
    core: &Core,
    site: Site,
    call: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    let world = World::of(core).expect("this is a simulation");
    let (promise, handle) = Promise::new(site);
    let work = Box::new(move || {
        if !World::is_caller_dead() {
            promise.fulfil(shim::catch_for_loop(call));
        }
    });
    let requests = &mut world.requests.borrow_mut().0;
    let slot = requests.insert(Request { wait: Wait::IDLE, scope: Scope::current(), work });
    let turn = Waker::from(Arc::new(Turn(core.id, slot)));
    let enqueue = |key| core.enqueue(PhaseQueue::Poll, key);
    let wait = &mut requests.get_mut(slot).expect("it was inserted just now").wait;
    let _ = wait.poll_or_start(core, &Context::from_waker(&turn), (Cause::Disk, site), enqueue);
    handle
}
