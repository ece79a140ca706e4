//! The `tracing` feature.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use phaseloop::{TaskBuilder, spawn, yield_now};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::paused;

/// Writes spans as brackets, and wakes `waker` at each event.
#[derive(Clone, Default)]
struct Brackets {
    text: Arc<Mutex<String>>,
    waker: Arc<Mutex<Option<Waker>>>,
}

impl Brackets {
    fn write(&self, field: &Field, value: &dyn Debug) {
        if field.name() != "site" {
            write!(self.text.lock().unwrap(), " {value:?}").unwrap();
        }
    }
}

impl Subscriber for Brackets {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        write!(self.text.lock().unwrap(), " [{}", span.metadata().name()).unwrap();
        span.record(&mut |field: &Field, value: &dyn Debug| self.write(field, value));
        Id::from_u64(1)
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| self.write(field, value));
        self.waker.lock().unwrap().iter().for_each(Waker::wake_by_ref);
    }

    fn exit(&self, _: &Id) {
        self.text.lock().unwrap().push(']');
    }

    fn enter(&self, _: &Id) {}
    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
}

// One test, since `tracing` caches for the whole process whether anybody listens.
#[test]
fn a_subscriber_that_main_installs_hears_of_the_loop_and_may_wake_it() {
    let brackets = Brackets::default();
    let event_loop = paused();
    let _installed = event_loop.run(async {
        let installed = tracing::subscriber::set_default(brackets.clone());
        TaskBuilder::new("job").spawn(async {
            yield_now().await;
            tracing::info!("mine");
        });
        installed
    });
    let expected = " [checkpoint [poll 1 \"job\"]] [turn [phase Check ready \"an immediate\" \
        wake 1 [poll 1 \"job\" mine finish 1]]]";
    assert_eq!(*brackets.text.lock().unwrap(), expected);

    let polls = event_loop.block_on(async {
        let (waker, mut polls) = (brackets.waker.clone(), 0);
        let self_waking = std::future::poll_fn(move |cx| {
            *waker.lock().unwrap() = Some(cx.waker().clone());
            polls += 1;
            cx.waker().wake_by_ref();
            if polls < 10 { Poll::Pending } else { Poll::Ready(polls) }
        });
        spawn(self_waking).await.unwrap()
    });
    assert_eq!(polls, 10);
}
