//! Races that phaseloop's own order allows: time, jobs, I/O and chance. Each program has its bug
//! unless it is `fixed`.

use std::cell::{Cell, RefCell};
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use futures::future::{Either, select};
use phaseloop::io::Async;
use phaseloop::testing::random_range;
use phaseloop::time::{Instant, interval, sleep, timeout};
use phaseloop::{set_interval, set_timeout, spawn, spawn_blocking, spawn_immediate, yield_now};
use tokio::sync::{mpsc, oneshot};

use super::{Program, programs};
use crate::ms;

pub(crate) const PROGRAMS: &[Program] = programs![
    reply_races_its_timeout,
    retry_charges_twice,
    timeout_against_immediate,
    sleep_instead_of_a_signal,
    tick_cancels_a_half_read_frame,
    lease_runs_out_in_use,
    debounce_saves_a_draft,
    rare_race_among_heartbeats,
    heartbeat_hides_a_deadlock,
    two_replies_are_both_late,
    jobs_land_out_of_order,
    writes_pass_each_other,
    job_outlasts_its_timeout,
    header_and_body_on_two_sockets,
    jitter_passes_the_deadline,
];

/// The server assumes that whoever asked is still listening.
async fn reply_races_its_timeout(fixed: bool) {
    let (reply, answer) = oneshot::channel();
    let server = spawn(async move {
        sleep(ms(4_900)).await;
        assert!(reply.send(7).is_ok() || fixed);
    });
    let _ = timeout(ms(5_000), answer).await;
    server.await.unwrap();
}

async fn retry_charges_twice(fixed: bool) {
    let (charges, mut requests) = (Rc::new(Cell::new(0)), Vec::new());
    loop {
        let (charges, (reply, answer)) = (charges.clone(), oneshot::channel());
        requests.push(spawn(async move {
            sleep(ms(45)).await;
            charges.set(if fixed { 1 } else { charges.get() + 1 });
            let _ = reply.send(());
        }));
        if timeout(ms(50), answer).await.is_ok() {
            break;
        }
    }
    futures::future::join_all(requests).await;
    assert_eq!(charges.get(), 1);
}

async fn timeout_against_immediate(fixed: bool) {
    let is_ready = Rc::new(Cell::new(false));
    let (set, get) = (is_ready.clone(), is_ready);
    let setup = spawn_immediate(async move { set.set(true) });
    if fixed {
        setup.await.unwrap();
    }
    set_timeout(ms(1), move || assert!(get.get()));
    sleep(ms(5)).await;
}

async fn sleep_instead_of_a_signal(fixed: bool) {
    let server = spawn(async {
        for _step_of_startup in 0..3 {
            sleep(ms(5)).await;
        }
    });
    sleep(ms(20)).await;
    while fixed && !server.is_finished() {
        sleep(ms(1)).await;
    }
    assert!(server.is_finished());
}

async fn tick_cancels_a_half_read_frame(fixed: bool) {
    let (sender, mut bytes) = mpsc::unbounded_channel();
    spawn(async move {
        for byte in [1, 2] {
            sleep(ms(3)).await;
            sender.send(byte).unwrap();
        }
    });
    let (mut ticks, mut frame) = (interval(ms(10)), Vec::new());
    ticks.tick().await;
    loop {
        if !fixed {
            frame.clear();
        }
        let read = Box::pin(async {
            while let Some(byte) = bytes.recv().await {
                frame.push(byte);
            }
        });
        if let Either::Left(_) = select(read, Box::pin(ticks.tick())).await {
            break;
        }
    }
    assert_eq!(frame, [1, 2]);
}

/// The expiry is no timer's deadline, so there is nothing to aim a delay at.
async fn lease_runs_out_in_use(fixed: bool) {
    let expiry = Instant::now() + ms(20);
    sleep(ms(10)).await;
    if Instant::now() < expiry {
        yield_now().await;
        let is_valid = Instant::now() < expiry;
        assert!(is_valid || fixed, "wrote without the lease");
    }
}

async fn debounce_saves_a_draft(fixed: bool) {
    let (text, saved) =
        (Rc::new(RefCell::new(String::new())), Rc::new(RefCell::new(String::new())));
    let save = || {
        let (text, saved) = (text.clone(), saved.clone());
        set_timeout(ms(100), move || saved.borrow_mut().clone_from(&text.borrow()))
    };
    let mut timer = save();
    for key in "abc".chars() {
        yield_now().await;
        sleep(ms(90)).await;
        text.borrow_mut().push(key);
        // A timer that has fired cannot be refreshed.
        timer.refresh();
        if fixed {
            timer = save();
        }
    }
    sleep(ms(1_000)).await;
    assert_eq!(*saved.borrow(), "abc");
}

async fn rare_race_among_heartbeats(fixed: bool) {
    for period in [7, 11, 13] {
        set_interval(ms(period), || ());
    }
    sleep(ms(500)).await;
    let (reply, answer) = oneshot::channel();
    spawn(async move {
        sleep(ms(18)).await;
        assert!(reply.send(()).is_ok() || fixed);
    });
    let _ = timeout(ms(20), answer).await;
    sleep(ms(100)).await;
}

async fn heartbeat_hides_a_deadlock(fixed: bool) {
    set_interval(ms(1_000), || ());
    let done = Rc::new(tokio::sync::Notify::new());
    let signal = done.clone();
    spawn(async move {
        sleep(ms(10)).await;
        if fixed { signal.notify_one() } else { signal.notify_waiters() }
    });
    yield_now().await;
    sleep(ms(8)).await;
    done.notified().await;
}

/// One late replica is allowed for, and two are not.
async fn two_replies_are_both_late(fixed: bool) {
    let mut answered = 0;
    for _replica in 0..3 {
        answered += u32::from(timeout(ms(30), spawn(async { sleep(ms(27)).await })).await.is_ok());
    }
    assert!(answered >= 2 || fixed);
}

async fn jobs_land_out_of_order(fixed: bool) {
    let parts = Rc::new(RefCell::new(Vec::new()));
    let load = |part: u8| {
        let parts = parts.clone();
        spawn(async move {
            let part = spawn_blocking(move || part).await.unwrap();
            parts.borrow_mut().push(part);
        })
    };
    futures::future::join_all([load(1), load(2), load(3)]).await;
    if fixed {
        parts.borrow_mut().sort_unstable();
    }
    assert_eq!(*parts.borrow(), [1, 2, 3]);
}

async fn writes_pass_each_other(fixed: bool) {
    let file = Arc::new(Mutex::new(0));
    let save = |version: u32| {
        let file = file.clone();
        spawn_blocking(move || {
            let mut file = file.lock().unwrap();
            *file = if fixed { version.max(*file) } else { version };
        })
    };
    futures::future::join_all([save(1), save(2)]).await;
    assert_eq!(*file.lock().unwrap(), 2);
}

async fn job_outlasts_its_timeout(fixed: bool) {
    let mut lookup = spawn_blocking(|| 7);
    let address = match timeout(ms(200), &mut lookup).await {
        Err(_) if fixed => lookup.await,
        result => result.expect("lookups are quick"),
    };
    assert_eq!(address.unwrap(), 7);
}

async fn header_and_body_on_two_sockets(fixed: bool) {
    let message = Rc::new(RefCell::new(Vec::new()));
    let (mut writers, mut readers) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        let (writer, reader) = UnixStream::pair().unwrap();
        let (reader, message) = (Async::new(reader).unwrap(), message.clone());
        writers.push(writer);
        readers.push(spawn(async move {
            reader.readable().await.unwrap();
            let mut byte = [0];
            reader.get_ref().read_exact(&mut byte).unwrap();
            message.borrow_mut().push(byte[0]);
        }));
    }
    yield_now().await;
    for (writer, byte) in writers.iter_mut().zip([1, 2]) {
        writer.write_all(&[byte]).unwrap();
    }
    futures::future::join_all(readers).await;
    if fixed {
        message.borrow_mut().sort_unstable();
    }
    assert_eq!(*message.borrow(), [1, 2]);
}

async fn jitter_passes_the_deadline(fixed: bool) {
    let budget = if fixed { 3_000 } else { 2_700 };
    let waits: u64 = (0..3).map(|_| random_range(0..1_000)).sum();
    assert!(waits < budget);
}
