//! Each kind of handle holds the loop if it holds Node's, as recorded in `holds.json`.
#![cfg(all(unix, feature = "fs", feature = "net", feature = "process", feature = "signal"))]

use std::any::Any;
use std::future::pending;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use phaseloop::net::{TcpListener, TcpStream, UdpSocket};
use phaseloop::prelude::*;
use phaseloop::process::{Child, Command};
use phaseloop::signal::unix::{SignalKind, signal};
use phaseloop::{Builder, Wait, fs, set_interval, set_timeout, spawn, unref, yield_now};

const HOUR: Duration = Duration::from_secs(3600);

/// A child that runs until the second value is dropped.
fn child() -> (Child, Box<dyn Any>) {
    let mut child = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let input = child.stdin.take();
    (child, Box::new(input))
}

/// Makes what `recorder/holds.cjs` makes, where a callback is a task. Returns what must be kept.
async fn make(kind: &str, folder: &Path) -> std::io::Result<Box<dyn Any>> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    match kind {
        "nothing" => {}
        "pending promise" => drop(spawn(pending::<()>())),
        "timeout" => drop(set_timeout(HOUR, || ())),
        "unref timeout" => set_timeout(HOUR, || ()).set_ref(false),
        "cancelled timeout" => set_timeout(HOUR, || ()).cancel(),
        "interval" => drop(set_interval(HOUR, || ())),
        "chain of immediates" => drop(spawn(async {
            loop {
                yield_now().await;
            }
        })),
        "tcp listener" => drop(spawn(async move { listener.accept().await })),
        "unref tcp listener" => drop(spawn(unref(async move { listener.accept().await }))),
        "tcp read" => {
            let mut stream = TcpStream::connect(listener.local_addr()?).await?;
            spawn(async move { stream.read(&mut [0]).await });
            return Ok(Box::new(listener.accept().await?));
        }
        "udp receive" => {
            let socket = UdpSocket::bind("127.0.0.1:0").await?;
            spawn(async move { socket.recv_from(&mut [0]).await });
        }
        "message port" => {
            let (sender, mut wakeups) = phaseloop::wakeup();
            spawn(async move { wakeups.recv().await });
            return Ok(Box::new(sender));
        }
        "signal listener" => {
            let mut signal = signal(SignalKind::window_change())?;
            spawn(async move { signal.recv().await });
        }
        "child" | "awaited child" | "unref child" | "awaited unref child" => {
            let (mut child, input) =
                if kind.contains("unref") { unref(async { child() }).await } else { child() };
            if kind.contains("awaited") {
                spawn(async move { child.wait().await });
            }
            return Ok(input);
        }
        "file watch" | "polling file watch" => {
            let mut watch = match kind {
                "file watch" => fs::watch(folder)?,
                _ => fs::watch_polling(folder, HOUR)?,
            };
            spawn(async move { watch.recv().await });
        }
        "pool job" => {
            let (sender, receiver) = std::sync::mpsc::channel::<()>();
            phaseloop::spawn_blocking(move || receiver.recv());
            return Ok(Box::new(sender));
        }
        _ => panic!("{kind:?} has no counterpart"),
    }
    Ok(Box::new(()))
}

#[test]
fn each_kind_of_handle_holds_the_loop_as_in_node() {
    let recorded: serde_json::Value = serde_json::from_str(include_str!("holds.json")).unwrap();
    let kinds = recorded["holds"].as_object().unwrap();
    assert_eq!(kinds.len(), 20);
    for (kind, holds) in kinds {
        let (event_loop, folder) = (Builder::new().build().unwrap(), tempfile::tempdir().unwrap());
        let _kept = event_loop.block_on(make(kind, folder.path())).unwrap();
        let is_held = (0..5).all(|_| event_loop.turn(Wait::No));
        assert_eq!(Some(is_held), holds.as_bool(), "{kind}");
    }
}

#[test]
fn a_child_lets_go_when_it_ends_whether_it_was_dropped_or_kept() {
    for is_kept in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", "sleep 0.05; : > done"]).current_dir(&folder);
        let _child = phaseloop::run(async { command.spawn().ok().filter(|_| is_kept) });
        assert!(folder.path().join("done").exists());
    }
}
