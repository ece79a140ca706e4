//! Runs a scenario through the public API, on virtual time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::future::{pending, poll_fn};
use std::rc::Rc;
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{FutureExt, LocalBoxFuture};
use futures::stream::{FuturesUnordered, StreamExt};
use phaseloop::io::Async;
use phaseloop::time::{self, Instant};
use phaseloop::{Builder, Checkpoint, JoinHandle, Tier, Wait, spawn_eager, yield_to};

use crate::log::ms;
use crate::scenario::{Body, Callback, Op, Source};

/// A way to write a scenario in Rust. All must give the same order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// As in JavaScript: `next_tick`, `spawn`, `spawn_immediate` and `set_timeout`.
    Callbacks,
    /// The same, with the loop driven by `enter` and `turn`.
    Stepped,
    /// Every callback but an interval's is the code after an `.await`.
    Awaits,
    /// The rest are `Awaits` with each await inside a combinator.
    Unordered,
    Select,
    Join,
    Timeout,
}

pub(crate) const STYLES: [Style; 7] = [
    Style::Callbacks,
    Style::Stepped,
    Style::Awaits,
    Style::Unordered,
    Style::Select,
    Style::Join,
    Style::Timeout,
];

pub(crate) fn run(
    main: &Body,
    checkpoint: Checkpoint,
    style: Style,
    is_observed: bool,
) -> Vec<String> {
    let event_loop = Builder::new().start_paused(true).checkpoint(checkpoint).build().unwrap();
    let _observer = is_observed.then(|| event_loop.enter(phaseloop::health::monitor));
    let labels = Rc::default();
    let start = || {
        let script = Script {
            style,
            began: Instant::now(),
            labels: Rc::clone(&labels),
            controls: RefCell::default(),
            events: RefCell::default(),
        };
        Rc::new(script).body(main)
    };
    if style == Style::Stepped {
        event_loop.enter(|| drop(spawn_eager(start())));
        // A first `turn` that has run overdue timers does not sleep, where `run` would. Only an
        // unref'd immediate can tell.
        if event_loop.timeout() == Some(Duration::ZERO) && has_unref_immediate(main) {
            event_loop.run(async {});
        }
        while event_loop.is_alive() {
            let alive = event_loop.turn(Wait::Yes);
            assert_eq!(alive, event_loop.is_alive());
        }
    } else if main.iter().any(|op| matches!(op, Op::Wait(_))) {
        // The event may never fire, and an unfinished main future would hold the loop.
        event_loop.run(async { drop(spawn_eager(start())) });
    } else {
        event_loop.run(async { start().await });
    }
    drop(event_loop);
    assert_eq!(Rc::strong_count(&labels), 1, "a task or a timer outlived its loop");
    labels.take()
}

fn has_unref_immediate(body: &[Op]) -> bool {
    body.iter().any(|op| match op {
        Op::Schedule(Callback { source: Source::Immediate, unref: true, .. }) => true,
        Op::Schedule(callback) => has_unref_immediate(&callback.body),
        _ => false,
    })
}

struct Script {
    style: Style,
    began: Instant,
    labels: Rc<RefCell<Vec<String>>>,
    controls: RefCell<HashMap<String, Control>>,
    events: RefCell<HashMap<String, Event>>,
}

/// What `cancel` and `refresh` do to a callback, until it starts its last run.
struct Control {
    cancel: Box<dyn Fn()>,
    refresh: Box<dyn Fn()>,
}

enum Event {
    Awaited(oneshot::Sender<()>),
    Fired,
}

impl Script {
    fn body(self: &Rc<Self>, body: &Body) -> LocalBoxFuture<'static, ()> {
        let (script, body) = (self.clone(), body.clone());
        Box::pin(async move {
            for op in &*body {
                script.step(op).await;
            }
        })
    }

    async fn step(self: &Rc<Self>, op: &Op) {
        match op {
            Op::Log(label) => self.labels.borrow_mut().push(label.clone()),
            Op::Now => {
                let millis = self.began.elapsed().as_nanos() as f64 / 1e6;
                self.labels.borrow_mut().push(format!("@{millis}"));
            }
            Op::Busy(millis) => time::consume(ms(*millis)),
            Op::Schedule(callback) => {
                let control = self.schedule(callback.clone());
                if let Some(id) = &callback.id {
                    self.controls.borrow_mut().insert(id.clone(), control);
                }
            }
            Op::Cancel(id) => {
                if let Some(control) = self.controls.borrow_mut().remove(id) {
                    (control.cancel)();
                }
            }
            Op::Refresh(id) => {
                if let Some(control) = self.controls.borrow().get(id) {
                    (control.refresh)();
                }
            }
            Op::Await(source) => self.wrap(wait_for(*source)).await,
            Op::Wait(name) => {
                if !self.events.borrow().contains_key(name) {
                    let (sender, receiver) = oneshot::channel();
                    self.events.borrow_mut().insert(name.clone(), Event::Awaited(sender));
                    receiver.await.unwrap();
                }
            }
            Op::Fire(name) => {
                if let Some(Event::Awaited(sender)) =
                    self.events.borrow_mut().insert(name.clone(), Event::Fired)
                {
                    sender.send(()).unwrap();
                }
            }
        }
    }

    fn schedule(self: &Rc<Self>, callback: Callback) -> Control {
        let as_callback = matches!(self.style, Style::Callbacks | Style::Stepped);
        let task = match callback.source {
            Source::Interval { ms, times } => return self.interval(callback, ms, times),
            Source::Timeout { ms } if as_callback => return self.timeout(callback, ms),
            Source::Timeout { ms } => return self.sleep(callback, ms),
            Source::Tick if as_callback => phaseloop::next_tick(self.last_run(callback)),
            Source::Micro if as_callback => phaseloop::spawn(self.last_run(callback)),
            Source::Immediate if as_callback && !callback.unref => {
                phaseloop::spawn_immediate(self.last_run(callback))
            }
            source => self.after(wait_for(source), callback),
        };
        Control { cancel: Box::new(move || task.abort()), refresh: Box::new(|| ()) }
    }

    fn last_run(self: &Rc<Self>, callback: Callback) -> impl Future<Output = ()> + use<> {
        let script = self.clone();
        async move {
            if let Some(id) = &callback.id {
                script.controls.borrow_mut().remove(id);
            }
            script.body(&callback.body).await;
        }
    }

    fn after(
        self: &Rc<Self>,
        wait: impl Future<Output = ()> + 'static,
        callback: Callback,
    ) -> JoinHandle<()> {
        let mut wait = self.wrap(wait);
        if callback.unref {
            wait = phaseloop::unref(wait).boxed_local();
        }
        let run = self.last_run(callback);
        spawn_eager(wait.then(|()| run))
    }

    fn timeout(self: &Rc<Self>, callback: Callback, delay: u64) -> Control {
        let unref = callback.unref;
        let run = self.last_run(callback);
        timer_control(phaseloop::set_timeout(ms(delay), || drop(spawn_eager(run))), unref)
    }

    fn interval(self: &Rc<Self>, callback: Callback, period: u64, mut left: u64) -> Control {
        let (script, unref) = (self.clone(), callback.unref);
        let own_timer = Rc::new(Cell::new(None::<phaseloop::Timer>));
        let slot = own_timer.clone();
        let timer = phaseloop::set_interval(ms(period), move || {
            left -= 1;
            if left == 0 {
                own_timer.take().unwrap().cancel();
                spawn_eager(script.last_run(callback.clone()));
            } else {
                spawn_eager(script.body(&callback.body));
            }
        });
        slot.set(Some(timer.clone()));
        timer_control(timer, unref)
    }

    fn sleep(self: &Rc<Self>, callback: Callback, delay: u64) -> Control {
        let delay = ms(delay.max(1));
        let sleep = Rc::new(RefCell::new(Box::pin(time::sleep(delay))));
        // The task owns the sleep, so that an abort drops it.
        let shared = Rc::downgrade(&sleep);
        let task = self.after(poll_fn(move |cx| sleep.borrow_mut().as_mut().poll(cx)), callback);
        Control {
            cancel: Box::new(move || task.abort()),
            refresh: Box::new(move || {
                shared.upgrade().unwrap().borrow_mut().as_mut().reset(Instant::now() + delay)
            }),
        }
    }

    fn wrap(&self, wait: impl Future<Output = ()> + 'static) -> LocalBoxFuture<'static, ()> {
        let style = self.style;
        Box::pin(async move {
            match style {
                Style::Callbacks | Style::Stepped | Style::Awaits => wait.await,
                Style::Unordered => FuturesUnordered::from_iter([wait]).next().await.unwrap(),
                Style::Select => tokio::select! {
                    () = pending() => unreachable!(),
                    () = wait => {}
                },
                Style::Join => futures::join!(async {}, wait).1,
                Style::Timeout => time::timeout(Duration::from_secs(3600), wait).await.unwrap(),
            }
        })
    }
}

fn timer_control(timer: phaseloop::Timer, unref: bool) -> Control {
    if unref {
        timer.set_ref(false);
    }
    let same = timer.clone();
    Control { cancel: Box::new(move || timer.cancel()), refresh: Box::new(move || same.refresh()) }
}

pub(crate) async fn wait_for(source: Source) {
    match source {
        Source::Tick => yield_to(Tier::NextTick).await,
        Source::Micro => yield_to(Tier::Microtask).await,
        Source::Immediate => yield_to(Tier::Immediate).await,
        Source::Close => phaseloop::close(()).await,
        Source::Timeout { ms: delay } => time::sleep(ms(delay.max(1))).await,
        Source::Io => {
            let (reader, _writer) = crate::local_stream::readable_pair();
            Async::new(reader).unwrap().readable().await.unwrap();
        }
        Source::Interval { .. } => unreachable!("an interval cannot be awaited"),
    }
}
