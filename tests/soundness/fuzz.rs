//! Random programs of the safe API, in which every destructor, waker, closure and subscriber does
//! more of the same and may panic. `FUZZ_SEED` picks the first program, and `FUZZ_RUNS` how many.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures::FutureExt;
use phaseloop::facade_support::{Scope, spawn_background};
use phaseloop::time::sleep;
use phaseloop::{
    AbortHandle, Builder, EventLoop, Handle, JoinHandle, JoinSet, TaskBuilder, Timer, Wait,
};

type Bag<T> = RefCell<Vec<T>>;

/// What a program has made, for its later steps to use.
#[derive(Default)]
struct World {
    fuel: Cell<u32>,
    next_token: Cell<u64>,
    live_tokens: RefCell<HashSet<u64>>,
    /// Kept here, since an assertion's panic would be caught.
    fault: Cell<Option<&'static str>>,
    loops: Bag<Rc<EventLoop>>,
    /// Also those that only their own callbacks own.
    all_loops: Bag<Weak<EventLoop>>,
    handles: Bag<Handle>,
    tasks: Bag<JoinHandle<Token>>,
    aborts: Bag<AbortHandle>,
    wakers: Bag<Waker>,
    timers: Bag<Timer>,
    /// Timers whose closures own a loop.
    owners: Bag<Timer>,
    scopes: Bag<Scope>,
    futures: Bag<Pin<Box<dyn Future<Output = ()>>>>,
    others: Bag<Box<dyn Any>>,
}

thread_local!(static WORLD: World = World::default());

fn take<T>(bag: &Bag<T>) -> Option<T> {
    let mut bag = bag.borrow_mut();
    let len = bag.len();
    (len > 0).then(|| bag.swap_remove(fastrand::usize(..len)))
}

fn pick<T: Clone>(bag: &Bag<T>) -> Option<T> {
    fastrand::choice(bag.borrow().iter()).cloned()
}

fn put<T>(bag: &Bag<T>, item: T) {
    bag.borrow_mut().push(item);
}

fn attempt(step: impl FnOnce()) {
    let Err(payload) = catch_unwind(AssertUnwindSafe(step)) else { return };
    // A panic with text is the library's, and only one is a fair answer to these programs.
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied());
    if text.is_some_and(|text| !text.contains("subscriber that it is reporting to")) {
        WORLD.with(|world| world.fault.set(Some("the library panicked")));
    }
}

/// What the user's code does whenever the library calls it.
fn meddle() {
    WORLD.with(|world| {
        for _ in 0..fastrand::u8(..3) {
            world.step();
        }
        if world.fuel.get() > 0 && fastrand::u8(..8) == 0 && !std::thread::panicking() {
            resume_unwind(Box::new(()));
        }
    });
}

/// Must be dropped exactly once, and not used after that. The box lets a sanitizer see it.
struct Token(Box<u64>);

impl Token {
    fn new() -> Self {
        WORLD.with(|world| {
            let number = world.next_token.replace(world.next_token.get() + 1);
            world.live_tokens.borrow_mut().insert(number);
            Self(Box::new(number))
        })
    }

    fn touch(&self) {
        self.check();
        meddle();
        self.check();
    }

    fn check(&self) {
        WORLD.with(|world| {
            if !world.live_tokens.borrow().contains(&self.0) {
                world.fault.set(Some("a value was used after it had been dropped"));
            }
        });
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.check();
        WORLD.with(|world| world.live_tokens.borrow_mut().remove(&self.0));
        meddle();
    }
}

impl Wake for Token {
    fn wake(self: Arc<Self>) {
        self.touch();
    }
}

fn task() -> impl Future<Output = Token> + Send {
    let token = Token::new();
    poll_fn(move |cx| {
        WORLD.with(|world| put(&world.wakers, cx.waker().clone()));
        token.touch();
        if fastrand::u8(..3) == 0 { Poll::Ready(Token::new()) } else { Poll::Pending }
    })
}

fn delay() -> Duration {
    Duration::from_millis(fastrand::u64(..3))
}

impl World {
    fn step(&self) {
        let Some(fuel) = self.fuel.get().checked_sub(1) else { return };
        self.fuel.set(fuel);
        attempt(|| match (fastrand::bool(), Handle::try_current()) {
            (true, Some(_)) => self.step_inside_a_loop(),
            (true, None) => self.run_a_loop(),
            (false, _) => _ = self.step_anywhere(),
        });
    }

    fn run_a_loop(&self) {
        let event_loop =
            pick(&self.loops).filter(|_| fastrand::u8(..10) > 0).unwrap_or_else(|| {
                let event_loop = Rc::new(Builder::new().start_paused(true).build().unwrap());
                put(&self.loops, event_loop.clone());
                put(&self.all_loops, Rc::downgrade(&event_loop));
                put(&self.handles, event_loop.handle());
                event_loop
            });
        match fastrand::u8(..5) {
            0 => _ = event_loop.turn(Wait::No),
            1 => event_loop.block_on(async { sleep(delay()).await }),
            2 => event_loop.block_on(async { Token::new().touch() }),
            _ => event_loop.enter(|| (0..4).for_each(|_| self.step_inside_a_loop())),
        }
    }

    fn step_inside_a_loop(&self) {
        match fastrand::u8(..13) {
            0 => put(&self.tasks, phaseloop::spawn(task())),
            1 => put(&self.tasks, phaseloop::spawn_eager(task())),
            2 => put(&self.tasks, phaseloop::next_tick(phaseloop::unref(task()))),
            3 => put(&self.tasks, phaseloop::spawn_immediate(task())),
            4 => put(&self.tasks, TaskBuilder::new("named").spawn(task())),
            5 => put(&self.tasks, spawn_background(task())),
            6 => {
                let token = Token::new();
                put(&self.timers, phaseloop::set_interval(delay(), move || token.touch()));
            }
            7 => {
                let owned = (Token::new(), take(&self.loops));
                put(&self.owners, phaseloop::set_timeout(delay(), move || drop(owned)));
            }
            8 => put(&self.futures, sleep(delay()).boxed_local()),
            9 => {
                let Some(mut future) = take(&self.futures) else { return };
                let waker = Waker::from(Arc::new(Token::new()));
                if future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                    put(&self.futures, future);
                }
            }
            10 => {
                let scope =
                    Scope::current().map_or_else(|| Scope::new(Token::new()), |s| s.child(()));
                put(&self.scopes, scope.clone());
                scope.enter(|| self.step_inside_a_loop());
            }
            11 => put(&self.others, Box::new(phaseloop::keep_alive())),
            _ => drop(phaseloop::health::dump()),
        }
    }

    fn step_anywhere(&self) -> Option<()> {
        match fastrand::u8(..17) {
            0 => drop(take(&self.loops)),
            1 | 2 => pick(&self.wakers)?.wake(),
            3 => drop(take(&self.tasks)),
            4 => {
                let task = take(&self.tasks)?;
                put(&self.aborts, task.abort_handle());
                put(&self.futures, task.map(drop).boxed_local());
            }
            5 => take(&self.aborts)?.abort(),
            6 => pick(&self.timers)?.cancel(),
            7 => pick(&self.timers)?.refresh(),
            8 => pick(&self.timers)?.set_ref(fastrand::bool()),
            9 => take(&self.owners)?.cancel(),
            10 => drop(take(&self.futures)),
            11 => put(&self.tasks, pick(&self.handles)?.spawn(task())),
            12 => take(&self.scopes)?.cancel(),
            13 => put(&self.others, Box::new(pick(&self.scopes)?.suspend())),
            14 => drop(take(&self.others)),
            15 => {
                let mut set = JoinSet::new();
                set.insert(take(&self.tasks)?);
                put(&self.others, Box::new(set));
            }
            _ => drop(take(&self.scopes)),
        }
        Some(())
    }

    fn run(&self, seed: u64) {
        fastrand::seed(seed);
        self.fuel.set(300);
        while self.fuel.get() > 0 {
            self.step();
        }
        drop((self.others.take(), self.futures.take()));
        self.owners.take().iter().for_each(Timer::cancel);
        // A timer that was cancelled inside a loop lets go of its closure at a checkpoint.
        self.all_loops.take().iter().filter_map(Weak::upgrade).for_each(|it| it.enter(|| ()));
        drop((self.loops.take(), self.tasks.take(), self.aborts.take(), self.timers.take()));
        drop((self.handles.take(), self.wakers.take(), self.scopes.take()));
        assert_eq!(self.fault.take(), None, "with FUZZ_SEED={seed}");
        assert_eq!(self.live_tokens.take().len(), 0, "values leaked with FUZZ_SEED={seed}");
    }
}

fn fuzz() {
    let number = |name, default| {
        std::env::var(name).map_or(default, |value| value.trim().parse::<u64>().expect(name))
    };
    let (first, runs) = (number("FUZZ_SEED", 0), number("FUZZ_RUNS", 500));
    WORLD.with(|world| (first..first + runs).for_each(|seed| world.run(seed)));
}

#[test]
fn reentrant_and_panicking_programs() {
    fuzz();
}

#[test]
#[cfg(feature = "tracing")]
fn the_same_under_a_subscriber_that_joins_in() {
    crate::reentry::with_subscriber(meddle, fuzz);
}
