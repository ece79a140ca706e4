//! Schedules one callback for each tier and phase, last first, and prints the order they run in.

use std::io::{self, Write};
use std::time::Duration;

use futures::StreamExt;
use phaseloop::io::Async;
use phaseloop::net::TcpStream;
use phaseloop::{
    close, current_phase, hooks, next_tick, spawn, spawn_eager, spawn_immediate, time, yield_now,
};

fn say(what: &str) {
    let phase = current_phase().map_or("-".into(), |phase| format!("{phase:?}"));
    println!("{phase:<8} {what}");
}

/// Starts waiting now, and prints once the wait is over.
fn say_after(what: &'static str, wait: impl Future + 'static) {
    spawn_eager(async move {
        wait.await;
        say(what);
    });
}

#[phaseloop::main]
async fn main() -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(b"ready")?;
    let reader = Async::new(reader)?;

    println!("phase    callback");
    say_after("time::sleep", async {
        // A timer that is due before the first turn would run first.
        yield_now().await;
        time::sleep(Duration::ZERO).await;
    });
    say_after("close", close(writer));
    spawn_immediate(async { say("spawn_immediate") });
    say_after("a pipe is readable", async move { reader.readable().await });
    say_after("hooks::prepare", async { hooks::prepare().next().await });
    say_after("hooks::idle", async { hooks::idle().next().await });
    say_after("a connect that fails at once", TcpStream::connect("no address"));
    spawn(async { say("spawn") });
    next_tick(async { say("next_tick") });
    say("main");
    Ok(())
}
