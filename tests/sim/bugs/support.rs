//! A small request-and-reply protocol over UDP, and durable files.

use std::cell::Cell;
use std::io;
use std::rc::Rc;

use phaseloop::fs::{self, File};
use phaseloop::net::UdpSocket;
use phaseloop::prelude::*;
use phaseloop::sim::{self, Host};
use phaseloop::time::{sleep, timeout};

use crate::support::ms;

/// State that the test watches, and that so outlives a host.
pub(super) type Watched<T> = Rc<Cell<T>>;

/// Answers each datagram on port 1 with what `answer` gives, if anything.
pub(super) async fn serve(mut answer: impl AsyncFnMut(&str) -> Option<String>) {
    let (socket, mut buffer) = (UdpSocket::bind("0.0.0.0:1").await.unwrap(), [0; 64]);
    loop {
        let (count, client) = socket.recv_from(&mut buffer).await.unwrap();
        if let Some(reply) = answer(str::from_utf8(&buffer[..count]).unwrap()).await {
            socket.send_to(reply.as_bytes(), client).await.unwrap();
        }
    }
}

/// A host that serves with a copy of `answer` after each boot.
pub(super) fn server(
    name: &str,
    answer: impl AsyncFnMut(&str) -> Option<String> + Clone + 'static,
) -> Host {
    sim::host(name, move || serve(answer.clone()))
}

/// Asks once, from a new port, so that no late reply can be taken for this one.
pub(super) async fn ask(host: &str, request: &str) -> Option<String> {
    let (socket, mut buffer) = (UdpSocket::bind("0.0.0.0:0").await.unwrap(), [0; 64]);
    socket.send_to(request.as_bytes(), (host, 1)).await.unwrap();
    let count = timeout(ms(200), socket.recv(&mut buffer)).await.ok()?.unwrap();
    String::from_utf8(buffer[..count].to_vec()).ok()
}

pub(super) async fn insist(host: &str, request: &str) -> String {
    loop {
        if let Some(reply) = ask(host, request).await {
            return reply;
        }
    }
}

/// Long enough for every fault to have ended, and for what follows from that.
pub(super) async fn settle() {
    sleep(ms(12_000)).await;
}

pub(super) fn number(text: &str) -> u64 {
    text.parse().unwrap()
}

pub(super) async fn sync(path: &str) -> io::Result<()> {
    File::open(path).await?.sync_all().await
}

/// Replaces a file, so that a crash leaves the old contents or the new.
pub(super) async fn store(path: &str, contents: impl ToString) -> io::Result<()> {
    let mut file = File::create("draft").await?;
    file.write_all(contents.to_string().as_bytes()).await?;
    file.sync_all().await?;
    fs::rename("draft", path).await?;
    sync(".").await
}

/// Syncs the folder too: a process that was killed in [`store`] may have left the name unsynced.
pub(super) async fn load(path: &str) -> Option<String> {
    while sync(".").await.is_err() {}
    fs::read_to_string(path).await.ok()
}
