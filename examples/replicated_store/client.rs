//! Finds the leader, and asks it.

use std::io;

use phaseloop::net::UdpSocket;
use phaseloop::time::{Duration, sleep, timeout};

const PATIENCE: Duration = Duration::from_millis(200);

/// Sends `put KEY VALUE` or `get KEY` to each member in turn, until one has carried it out.
pub(crate) async fn call(members: &[String], command: &str) -> io::Result<String> {
    for member in members.iter().cycle() {
        // A new port for each attempt, so that no late reply is taken for this one.
        let (socket, mut reply) = (UdpSocket::bind("0.0.0.0:0").await?, [0; 1024]);
        socket.send_to(format!("do {command}").as_bytes(), member).await?;
        if let Ok(count) = timeout(PATIENCE, socket.recv(&mut reply)).await {
            match String::from_utf8_lossy(&reply[..count?]).strip_prefix("done ") {
                Some(value) => return Ok(value.to_owned()),
                None => sleep(PATIENCE / 4).await,
            }
        }
    }
    Err(io::Error::other("the store has no members"))
}
