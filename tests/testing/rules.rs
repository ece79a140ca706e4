//! Random programs, explored without `Order::Any`, must keep the rules of the order in every run.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use phaseloop::io::Async;
use phaseloop::testing::{Order, Outcome, Runner};
use phaseloop::time::{Instant, sleep_until, timeout};
use phaseloop::{
    Phase, current_phase, next_tick, spawn, spawn_blocking, spawn_eager, spawn_immediate,
};

use crate::{Log, ms};

/// Starts a callback, which starts those of its own.
#[derive(Clone)]
struct Step(Kind, Rc<[Step]>);

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Tick,
    Microtask,
    Immediate,
    Timer(u64),
    Timeout(u64),
    Job,
    Io,
    Close,
}

fn generate(rng: &mut fastrand::Rng, depth: u32) -> Rc<[Step]> {
    use Kind::*;
    let step = |rng: &mut fastrand::Rng| {
        let (timer, limit) = (Timer(rng.u64(0..4)), Timeout(rng.u64(0..4)));
        let kind = rng.choice([Tick, Microtask, Immediate, timer, timer, limit, Job, Io, Close]);
        Step(kind.unwrap(), generate(rng, depth - 1))
    };
    (0..rng.u32(depth / 2..=depth)).map(|_| step(rng)).collect()
}

/// What has been queued and has yet to run, by the numbers given out in order.
#[derive(Default)]
struct Referee {
    started: u32,
    ticks: VecDeque<u32>,
    microtasks: VecDeque<u32>,
    immediates: VecDeque<u32>,
    timers: BTreeSet<(Instant, u32)>,
    /// The kind of the callback that ran last.
    last: Option<Kind>,
    order: Vec<u32>,
    /// Dropped when the last callback has run.
    done: Option<tokio::sync::oneshot::Sender<()>>,
    finished: u32,
}

impl Referee {
    fn queue(&mut self, kind: Kind) -> (u32, Instant) {
        self.started += 1;
        let mut deadline = Instant::now();
        match kind {
            Kind::Tick => self.ticks.push_back(self.started),
            Kind::Microtask => self.microtasks.push_back(self.started),
            Kind::Immediate => self.immediates.push_back(self.started),
            Kind::Timer(delay) | Kind::Timeout(delay) => {
                deadline += ms(delay);
                self.timers.insert((deadline, self.started));
            }
            Kind::Job | Kind::Io | Kind::Close => {}
        }
        (self.started, deadline)
    }

    fn run(&mut self, kind: Kind, number: u32, deadline: Instant) {
        let callback_in = |phase, referee: &Self| {
            assert_eq!(current_phase(), Some(phase));
            assert!(referee.ticks.is_empty() && referee.microtasks.is_empty(), "no checkpoint");
        };
        match kind {
            Kind::Tick => {
                assert_eq!(self.ticks.pop_front(), Some(number));
                assert!(self.last != Some(Kind::Microtask) || self.microtasks.is_empty());
            }
            Kind::Microtask => {
                assert_eq!(self.microtasks.pop_front(), Some(number));
                assert!(self.last == Some(Kind::Microtask) || self.ticks.is_empty());
            }
            Kind::Immediate => {
                callback_in(Phase::Check, self);
                assert_eq!(self.immediates.pop_front(), Some(number));
            }
            Kind::Timer(_) | Kind::Timeout(_) => {
                callback_in(Phase::Timers, self);
                assert!(Instant::now() >= deadline, "a timer fired early");
                assert_eq!(self.timers.pop_first(), Some((deadline, number)));
            }
            Kind::Job | Kind::Io => callback_in(Phase::Poll, self),
            Kind::Close => callback_in(Phase::Close, self),
        }
        self.last = Some(kind);
        self.order.push(number);
    }
}

async fn wait_for(kind: Kind, deadline: Instant) {
    match kind {
        Kind::Tick | Kind::Microtask | Kind::Immediate => {}
        Kind::Timer(_) => sleep_until(deadline).await,
        Kind::Timeout(delay) => _ = timeout(ms(delay), std::future::pending::<()>()).await,
        Kind::Job => spawn_blocking(|| ()).await.unwrap(),
        Kind::Close => phaseloop::close(()).await,
        Kind::Io => {
            let (mut writer, reader) = UnixStream::pair().unwrap();
            writer.write_all(b"x").unwrap();
            let reader = Async::new(reader).unwrap();
            reader.readable().await.unwrap();
        }
    }
}

fn start(steps: &[Step], referee: &Rc<RefCell<Referee>>) {
    for Step(kind, own) in steps.iter().cloned() {
        let (number, deadline) = referee.borrow_mut().queue(kind);
        let referee = referee.clone();
        let callback = async move {
            wait_for(kind, deadline).await;
            referee.borrow_mut().run(kind, number, deadline);
            start(&own, &referee);
            let mut referee = referee.borrow_mut();
            referee.finished += 1;
            if referee.finished == referee.started {
                referee.done = None;
            }
        };
        match kind {
            Kind::Tick => next_tick(callback),
            Kind::Microtask => spawn(callback),
            Kind::Immediate => spawn_immediate(callback),
            _ => spawn_eager(callback),
        };
    }
}

/// Also returns how many different orders were seen.
fn explore(seed: u64, order: Order) -> (Outcome<()>, usize) {
    let (program, orders) = (generate(&mut fastrand::Rng::with_seed(seed), 3), Log::new());
    let outcome = Runner::new().explore(40).seed(seed).order(order).check(|| async {
        let (done, finished) = tokio::sync::oneshot::channel();
        let referee = Rc::new(RefCell::new(Referee { done: Some(done), ..Referee::default() }));
        start(&program, &referee);
        let _ = finished.await;
        orders.push(referee.take().order);
    });
    (outcome, BTreeSet::from_iter(orders.take()).len())
}

#[test]
fn every_explored_run_keeps_the_rules() {
    let mut orders = 0;
    for seed in 0..100 {
        let (outcome, seen) = explore(seed, Order::Node);
        assert!(outcome.passed(), "program {seed}: {outcome}");
        orders += seen;
    }
    assert!(orders > 500, "only {orders} orders were tried");
}

#[test]
fn the_referee_notices_runs_in_any_order() {
    assert!((0..20).filter(|seed| !explore(*seed, Order::Any).0.passed()).count() >= 10);
}
