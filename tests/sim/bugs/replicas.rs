//! Bugs in how several hosts agree.

use std::time::SystemTime;

use phaseloop::sim::{self, Faults};
use phaseloop::spawn;
use phaseloop::time::{Instant, sleep, timeout};

use super::support::*;
use crate::support::ms;

pub(super) async fn deposed_leader_serves_reads(is_fixed: bool) {
    // The standby takes over after a second without heartbeats, and then answers no more of them.
    let (mut heard, mut leads) = (Instant::now(), false);
    let standby = server("standby", async move |request| {
        leads |= heard.elapsed() > ms(1000);
        match request {
            "heartbeat" if !leads => heard = Instant::now(),
            "write" if leads => {}
            _ => return Some("refused".into()),
        }
        Some("done".into())
    });
    let leader = sim::host("leader", move || async move {
        let lease = Watched::new(std::cell::Cell::new(Instant::now()));
        let renewed = lease.clone();
        spawn(async move {
            loop {
                let sent = Instant::now();
                if ask("standby", "heartbeat").await.is_some_and(|reply| reply == "done") {
                    renewed.set(sent + ms(800));
                }
                sleep(ms(100)).await;
            }
        });
        serve(async |_| (!is_fixed || Instant::now() < lease.get()).then(|| "old".into())).await;
    });
    let _chaos = sim::chaos(&[leader, standby], Faults::PARTITION);
    for _ in 0..12 {
        if ask("standby", "write").await.is_some_and(|reply| reply == "done") {
            assert_eq!(ask("leader", "read").await, None, "a read missed a write");
        }
        sleep(ms(300)).await;
    }
}

pub(super) async fn write_is_acknowledged_before_it_is_replicated(is_fixed: bool) {
    let copies = Watched::<u64>::default();
    let seen = copies.clone();
    server("backup", async move |id| {
        copies.set(copies.get() | 1 << number(id));
        Some(String::new())
    });
    let primary = server("primary", async move |id| {
        let id = id.to_owned();
        let copy = spawn(async move { insist("backup", &id).await });
        if is_fixed { copy.await.ok() } else { Some(String::new()) }
    });
    let _chaos = sim::chaos(&[primary], Faults::KILL);
    for id in 0..5 {
        insist("primary", &id.to_string()).await;
    }
    settle().await;
    assert_eq!(seen.get(), 0b11111);
}

pub(super) async fn lock_has_no_fencing_token(is_fixed: bool) {
    let (mut token, mut expiry) = (0, Instant::now());
    server("lock", async move |_| {
        (Instant::now() >= expiry).then(|| {
            (token, expiry) = (token + 1, Instant::now() + ms(500));
            token.to_string()
        })
    });
    let mut newest = 0;
    server("storage", async move |token| {
        if is_fixed && number(token) < newest {
            return None;
        }
        assert!(std::mem::replace(&mut newest, number(token)) <= newest, "a lock had two holders");
        Some(String::new())
    });
    let workers = ["one", "two"].map(|name| {
        sim::host(name, || async {
            for _ in 0..3 {
                let token = insist("lock", "acquire").await;
                sleep(ms(50)).await;
                ask("storage", &token).await;
            }
        })
    });
    let _chaos = sim::chaos(&workers, Faults::PAUSE);
    settle().await;
}

pub(super) async fn last_write_wins_by_wall_clock(is_fixed: bool) {
    // A front end stamps a write. The client passes on the stamp that it saw last.
    let fronts = ["east", "west"].map(|name| {
        server(name, async move |last| {
            let now =
                sim::system_time().duration_since(SystemTime::UNIX_EPOCH).ok()?.as_micros() as u64;
            Some(if is_fixed { now.max(number(last) + 1) } else { now }.to_string())
        })
    });
    let _chaos = sim::chaos(&fronts, Faults::CLOCK);
    let mut last = "0".to_owned();
    for front in fronts.iter().cycle().take(6) {
        let stamp = insist(front.name(), &last).await;
        assert!(number(&stamp) > number(&last), "a later write would lose to an earlier one");
        last = stamp;
        sleep(ms(100)).await;
    }
}

/// It takes two faults: the backup misses a write, and the primary then forgets that it did.
pub(super) async fn hints_are_kept_in_memory(is_fixed: bool) {
    let copy = Watched::<u64>::default();
    let seen = copy.clone();
    let backup = server("backup", async move |value| {
        copy.set(copy.get().max(number(value)));
        Some(String::new())
    });
    let primary = sim::host("primary", move || async move {
        if is_fixed && let Some(value) = load("value").await {
            spawn(async move { insist("backup", &value).await });
        }
        serve(async |value| {
            if load("value").await.is_none_or(|old| number(&old) < number(value)) {
                store("value", value).await.unwrap();
            }
            if timeout(ms(50), ask("backup", value)).await.is_err() {
                let hint = value.to_owned();
                spawn(async move { insist("backup", &hint).await });
            }
            Some(String::new())
        })
        .await
    });
    let chaos = sim::chaos(&[primary, backup], Faults::KILL.at_most_down(2));
    for value in 1..=2 {
        insist("primary", &value.to_string()).await;
    }
    sleep(ms(1000)).await;
    drop(chaos);
    settle().await;
    assert_eq!(seen.get(), 2);
}
