//! An idle hook counts to ten million and stops. Nothing holds the loop then, so it exits.

use futures::StreamExt;
use phaseloop::{hooks, spawn};

#[phaseloop::main]
async fn main() {
    spawn(async {
        let turns = hooks::idle().take(10_000_000).count().await;
        println!("idled for {turns} turns");
    });
    println!("main has returned; idling");
}
