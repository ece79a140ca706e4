//! The store under chaos. This file is the only code that is written for the simulation.

use std::path::Path;

use phaseloop::net::UdpSocket;
use phaseloop::sim::{self, Faults};
use phaseloop::testing::Runner;
use phaseloop::time::{Duration, sleep};

use crate::client::call;
use crate::journal::{Durability, Journal};
use crate::node::Node;

async fn no_acknowledged_write_is_lost(durability: Durability, faults: Faults) {
    let members = Vec::from_iter((0..3).map(|id| format!("node{id}:7000")));
    let hosts = Vec::from_iter((0..3).map(|id| {
        let members = members.clone();
        sim::host(&format!("node{id}"), move || {
            let members = members.clone();
            async move {
                let socket = UdpSocket::bind("0.0.0.0:7000").await?;
                // A node whose disk fails starts over from what the disk has.
                if let Ok(journal) = Journal::open(Path::new("./journal"), durability).await {
                    let _ = Node::new(id, members, socket, journal).run().await;
                }
                sim::current().cut_power();
                sim::current().restart();
                std::io::Result::Ok(())
            }
        })
    }));

    let chaos = sim::chaos(&hosts, faults.longest(Duration::from_secs(1)));
    for key in ["a", "b"] {
        call(&members, &format!("put {key} 1")).await.unwrap();
        sleep(Duration::from_millis(300)).await;
    }
    drop(chaos);
    for key in ["a", "b"] {
        assert_eq!(call(&members, &format!("get {key}")).await.unwrap(), "1", "{key} was lost");
    }
}

#[test]
fn a_journal_that_is_only_flushed_loses_writes() {
    let test = || no_acknowledged_write_is_lost(Durability::Flushed, Faults::POWER.at_most_down(2));
    let outcome = Runner::new().simulate(true).explore(2000).check(test);
    println!("{outcome}");
    assert!(outcome.report().contains("was lost") && outcome.departures().len() <= 4);
}

#[phaseloop::test(simulate = true, explore = 1000)]
async fn a_journal_that_is_synced_survives_every_fault() {
    no_acknowledged_write_is_lost(Durability::Synced, Faults::ALL.at_most_down(2)).await;
}
