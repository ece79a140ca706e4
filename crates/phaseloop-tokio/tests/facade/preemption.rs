//! The part of the bug collection that needs a task to be preempted, as on several threads. No
//! task here ever waits between its two steps. Each program has its bug unless it is `fixed`.

use std::cell::Cell;
use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::task::{Context, Waker};

use phaseloop::testing::{Order, Outcome, Runner, Search};
use tokio::sync::{Mutex, Notify, RwLock, Semaphore, mpsc, watch};
use tokio::time::{Duration, sleep};

type Program = fn(bool) -> Pin<Box<dyn Future<Output = ()> + Send>>;

macro_rules! programs {
    ($($name:ident,)*) => { &[$((stringify!($name), |fixed| Box::pin($name(fixed)))),*] };
}

const PROGRAMS: &[(&str, Program)] = programs![
    oversell,
    oversell_after_a_timer,
    cache_filled_twice,
    opposite_lock_order,
    audit_sees_half_a_transfer,
    ids_sent_out_of_order,
    close_slips_past_a_check,
    version_published_before_its_data,
    notification_lost_after_unlock,
];

/// Runs `task` twice at once, with `false` and then with `true`.
async fn twice<S: Send + Sync + 'static, F: Future<Output = ()> + Send + 'static>(
    state: S,
    task: impl Fn(Arc<S>, bool) -> F,
) -> Arc<S> {
    let state = Arc::new(state);
    for handle in [false, true].map(|is_second| tokio::spawn(task(state.clone(), is_second))) {
        handle.await.unwrap();
    }
    state
}

async fn buy(stock: Arc<Mutex<i32>>, fixed: bool) {
    if *stock.lock().await > 0 {
        let mut stock = stock.lock().await;
        *stock -= i32::from(!fixed || *stock > 0);
    }
}

async fn oversell(fixed: bool) {
    let stock = twice(Mutex::new(1), |stock, _| buy(stock, fixed)).await;
    assert_eq!(*stock.lock().await, 0, "oversold");
}

async fn oversell_after_a_timer(fixed: bool) {
    let buy_later = |stock, _| async move {
        sleep(Duration::from_millis(100)).await;
        buy(stock, fixed).await;
    };
    assert_eq!(*twice(Mutex::new(1), buy_later).await.lock().await, 0);
}

async fn cache_filled_twice(fixed: bool) {
    let state = (RwLock::new(HashMap::new()), AtomicU32::new(0));
    let state = twice(state, |state, _| async move {
        let (cache, connections) = &*state;
        if !cache.read().await.contains_key("db") {
            let mut cache = cache.write().await;
            if !(fixed && cache.contains_key("db")) {
                cache.insert("db", connections.fetch_add(1, SeqCst));
            }
        }
    });
    assert_eq!(state.await.1.load(SeqCst), 1);
}

async fn opposite_lock_order(fixed: bool) {
    twice([Mutex::new(()), Mutex::new(())], |locks, is_second| async move {
        let first = usize::from(is_second && !fixed);
        let _guards = (locks[first].lock().await, locks[1 - first].lock().await);
    })
    .await;
}

async fn audit_sees_half_a_transfer(fixed: bool) {
    twice(Mutex::new([10, 0]), |bank, is_audit| async move {
        let mut accounts = bank.lock().await;
        if is_audit {
            return assert_eq!(accounts[0] + accounts[1], 10);
        }
        accounts[0] -= 5;
        if !fixed {
            drop(accounts);
            accounts = bank.lock().await;
        }
        accounts[1] += 5;
    })
    .await;
}

async fn ids_sent_out_of_order(fixed: bool) {
    let (sender, mut log) = mpsc::channel(8);
    twice((Mutex::new(0), sender), |state, _| async move {
        let mut next = state.0.lock().await;
        *next += 1;
        let (id, _kept) = (*next, fixed.then_some(next));
        state.1.send(id).await.unwrap();
    })
    .await;
    assert_eq!([log.recv().await, log.recv().await], [Some(1), Some(2)]);
}

async fn close_slips_past_a_check(fixed: bool) {
    twice((AtomicBool::new(true), Semaphore::new(4)), |state, is_closer| async move {
        let (is_open, pool) = &*state;
        if is_closer {
            is_open.store(false, SeqCst);
            pool.close();
        } else if is_open.load(SeqCst) && !pool.is_closed() {
            assert!(pool.acquire().await.is_ok() || fixed);
        }
    })
    .await;
}

async fn version_published_before_its_data(fixed: bool) {
    let (sender, receiver) = mpsc::channel(8);
    twice((watch::channel(0).0, sender, Mutex::new(receiver)), |state, is_reader| async move {
        let (version, updates, received) = &*state;
        if is_reader {
            version.subscribe().wait_for(|it| *it == 1).await.unwrap();
            return assert_eq!(received.lock().await.try_recv(), Ok("update"));
        }
        if !fixed {
            version.send_replace(1);
        }
        updates.send("update").await.unwrap();
        version.send_replace(1);
    })
    .await;
}

async fn notification_lost_after_unlock(fixed: bool) {
    twice((Mutex::new(false), Notify::new(), Mutex::new(0)), |state, is_setter| async move {
        let (is_ready, changed, waiters) = &*state;
        if is_setter {
            *is_ready.lock().await = true;
            return changed.notify_waiters();
        }
        let early = fixed.then(|| changed.notified());
        if !*is_ready.lock().await {
            *waiters.lock().await += 1;
            early.unwrap_or_else(|| changed.notified()).await;
        }
    })
    .await;
}

fn runner() -> Runner {
    Runner::new().explore(1_000).order(Order::Any).stall_ms(0)
}

fn check(runner: Runner, program: Program, fixed: bool) -> Outcome<()> {
    runner.check(|| async { tokio::spawn(program(fixed)).await.unwrap() })
}

#[test]
fn each_bug_is_found_shrunk_to_one_preemption_and_replayed() {
    for &(name, program) in PROGRAMS {
        assert!(check(runner().order(Order::Node), program, false).passed(), "{name}");
        let found = check(runner(), program, false);
        let [words] = found.departures() else { panic!("{name}: {found}") };
        assert!(
            words.contains("was preempted at") && words.contains("overtook"),
            "{name}: {found}"
        );
        let again = check(runner().replay(found.replay().unwrap()), program, false);
        assert_eq!(again.departures(), found.departures(), "{name}: {again}");
    }
}

#[test]
fn each_bug_is_found_at_every_seed() {
    for (&(name, program), seed) in PROGRAMS.iter().flat_map(|it| (0..21).map(move |n| (it, n))) {
        let outcome = check(runner().seed(seed), program, false);
        assert!(!outcome.passed(), "{name} at seed {seed}");
        println!("{name} at seed {seed}: run {}", outcome.runs());
    }
}

#[test]
fn no_corrected_twin_fails() {
    for &(name, program) in PROGRAMS {
        let outcome = check(runner().explore(200), program, true);
        assert!(outcome.passed(), "{name}: {outcome}");
    }
}

#[test]
fn the_words_name_the_await_at_which_the_task_was_stopped() {
    let source = include_str!("preemption.rs");
    let start = source.lines().position(|line| line.starts_with("async fn buy")).unwrap() + 1;
    let found = check(runner(), PROGRAMS[0].1, false);
    // Which of the two locks depends on whether this tokio yields before or after taking one.
    let places = [1, 2].map(|line| format!("was preempted at {}:{}:", file!(), start + line));
    assert!(places.iter().any(|place| found.departures()[0].contains(place)), "{found}");
}

#[test]
fn each_place_to_preempt_is_tried_and_full_coverage_is_not_claimed() {
    let seen = std::sync::Mutex::new(std::collections::BTreeSet::new());
    let outcome = runner().explore(100_000).search(Search::Exhaustive).check(|| async {
        let log = twice(std::sync::Mutex::new(Vec::new()), |log, name| async move {
            for _ in 0..2 {
                tokio::task::coop::consume_budget().await;
                log.lock().unwrap().push(name);
            }
        });
        let log = log.await.lock().unwrap().clone();
        seen.lock().unwrap().insert(log);
    });
    assert!(outcome.passed() && outcome.runs() < 100_000, "{outcome}");
    assert!(!outcome.is_exhaustive() && !outcome.report().contains("covered all"), "{outcome}");
    assert_eq!(seen.into_inner().unwrap().len(), 6);
}

#[test]
fn an_operation_that_is_polled_by_hand_is_not_refused() {
    let runs = Cell::new(0);
    let outcome = runner().explore(100).check(|| async {
        runs.set(runs.get() + 1);
        let lock = Mutex::new(());
        let take = async move {
            let mut cx = Context::from_waker(Waker::noop());
            assert!(std::pin::pin!(lock.lock()).poll(&mut cx).is_ready());
        };
        tokio::spawn(take).await.unwrap();
    });
    assert!(outcome.passed() && runs.get() > outcome.runs(), "{outcome}");
}

/// The budget that refuses the poll by hand refuses the `.await` after it too.
async fn poll_by_hand_and_then_await(has_rival: bool) {
    let (sender, mut receiver) = mpsc::channel(1);
    let _rival = has_rival.then(|| tokio::spawn(async {}));
    let mut send = std::pin::pin!(sender.send(()));
    let _ = send.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    receiver.recv().await.unwrap();
}

#[test]
fn a_refusal_to_a_poll_by_hand_is_no_preemption_though_the_task_stops_next() {
    for has_rival in [false, true] {
        let outcome = runner().explore(100).check(|| poll_by_hand_and_then_await(has_rival));
        assert!(outcome.passed(), "{outcome}");
    }
}

#[test]
fn a_race_behind_a_poll_by_hand_is_found() {
    let found = runner().check(|| async {
        tokio::spawn(poll_by_hand_and_then_await(false)).await.unwrap();
        oversell(false).await;
    });
    assert!(!found.passed() && found.report().contains("oversold"), "{found}");
}
