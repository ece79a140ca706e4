//! Bugs in what a host keeps on its disk.

use std::io;

use phaseloop::fs::{self, File, OpenOptions};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Faults, Host};
use phaseloop::time::sleep;

use super::support::*;
use crate::support::ms;

/// Lets `faults` strike `host` for a second, and then waits until it has recovered.
async fn weather(host: &Host, faults: Faults) {
    let chaos = sim::chaos(std::slice::from_ref(host), faults.longest(ms(200)));
    for _ in 0..4 {
        sleep(ms(250)).await;
    }
    drop(chaos);
    sleep(ms(100)).await;
}

pub(super) async fn vote_is_not_persisted(is_fixed: bool) {
    let voter = sim::host("voter", move || async move {
        let mut vote = load("vote").await;
        serve(async |candidate| {
            if vote.is_none() && is_fixed {
                store("vote", candidate).await.unwrap();
            }
            Some(vote.get_or_insert_with(|| candidate.to_owned()).clone())
        })
        .await
    });
    let _chaos = sim::chaos(&[voter], Faults::KILL | Faults::POWER);
    let first = insist("voter", "a").await;
    sleep(ms(50)).await;
    assert_eq!(insist("voter", "b").await, first, "one term has two leaders");
}

pub(super) async fn ids_restart_with_the_host(is_fixed: bool) {
    let issuer = sim::host("issuer", move || async move {
        // A block of ids is reserved at each boot.
        let mut id = load("reserved").await.map_or(0, |text| number(&text));
        match is_fixed {
            true => store("reserved", id + 1000).await.unwrap(),
            false => fs::write("reserved", (id + 1000).to_string()).await.unwrap(),
        }
        serve(async |_| {
            id += 1;
            Some(id.to_string())
        })
        .await
    });
    let _chaos = sim::chaos(&[issuer], Faults::POWER);
    let mut last = 0;
    for _ in 0..5 {
        let id = number(&insist("issuer", "next").await);
        assert!(std::mem::replace(&mut last, id) < id, "an id was given out twice");
    }
}

pub(super) async fn rename_before_its_sync(is_fixed: bool) {
    let db = sim::host("db", move || async move {
        if let Some(settings) = load("settings").await {
            assert_eq!(settings, "whole");
        }
        fs::write("draft", "whole").await?;
        if is_fixed {
            sync("draft").await?;
        }
        fs::rename("draft", "settings").await?;
        sync("settings").await?;
        sync(".").await
    });
    weather(&db, Faults::POWER).await;
}

pub(super) async fn folder_is_not_synced(is_fixed: bool) {
    let is_saved = Watched::<bool>::default();
    let db = sim::host("db", move || {
        let is_saved = is_saved.clone();
        async move {
            if is_saved.get() {
                assert_eq!(load("order").await.as_deref(), Some("paid"));
                return Ok(());
            }
            let mut file = File::create("order").await?;
            file.write_all(b"paid").await?;
            file.sync_all().await?;
            if is_fixed {
                sync(".").await?;
            }
            is_saved.set(true);
            io::Result::Ok(())
        }
    });
    weather(&db, Faults::POWER).await;
}

pub(super) async fn log_has_a_torn_tail(is_fixed: bool) {
    const RECORD: usize = 1500;
    let db = sim::host("db", move || async move {
        let mut log = OpenOptions::new().create(true).append(true).open("log").await?;
        sync(".").await?;
        let bytes = fs::read("log").await?;
        // Each record is one byte repeated, which stands in for a checksum.
        let is_whole = |record: &&[u8]| **record == [7; RECORD];
        let whole = bytes.chunks(RECORD).take_while(is_whole).count();
        if is_fixed {
            log.set_len((whole * RECORD) as u64).await?;
            log.sync_all().await?;
        } else {
            assert_eq!(whole * RECORD, bytes.len(), "the log cannot be read");
        }
        for _ in whole..3 {
            log.write_all(&[7; RECORD]).await?;
            log.sync_data().await?;
        }
        io::Result::Ok(())
    });
    weather(&db, Faults::POWER).await;
}

/// A sync that has failed may have dropped the data, so one that then succeeds proves nothing.
pub(super) async fn failed_sync_is_retried(is_fixed: bool) {
    let is_saved = Watched::<bool>::default();
    let db = sim::host("db", move || {
        let is_saved = is_saved.clone();
        async move {
            if is_saved.get() {
                return assert_eq!(load("order").await.as_deref(), Some("paid"));
            }
            loop {
                while fs::write("order", "paid").await.is_err() {}
                if is_fixed && sync("order").await.is_err() {
                    continue;
                }
                while !is_fixed && sync("order").await.is_err() {}
                while sync(".").await.is_err() {}
                return is_saved.set(true);
            }
        }
    });
    weather(&db, Faults::DISK | Faults::POWER).await;
}

/// It takes two faults: one that leaves a transfer half done, and one while that is being mended.
pub(super) async fn crash_during_recovery(is_fixed: bool) {
    async fn apply() -> io::Result<()> {
        store("from", 0).await?;
        store("to", 10).await
    }
    let db = sim::host("db", move || async move {
        if fs::try_exists("journal").await? {
            if is_fixed {
                apply().await?;
            }
            fs::remove_file("journal").await?;
            apply().await
        } else if !fs::try_exists("from").await? {
            store("journal", "move 10").await?;
            apply().await?;
            fs::remove_file("journal").await
        } else {
            Ok(())
        }
    });
    weather(&db, Faults::KILL).await;
    let accounts = db.spawn(async { (load("from").await.is_some(), load("to").await.is_some()) });
    let (has_paid, was_paid) = accounts.await.unwrap();
    assert_eq!(has_paid, was_paid);
}
