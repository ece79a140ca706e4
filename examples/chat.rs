//! A chat server: each line that a client sends goes to all the others. Ctrl-C says goodbye to
//! them and ends it.
//!
//! Run `cargo run --example chat -- 127.0.0.1:7000`, and `nc 127.0.0.1 7000` twice.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use async_channel::{Receiver, Sender};
use futures::io::BufReader;
use phaseloop::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::prelude::*;
use phaseloop::{JoinSet, signal, time};

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 4096;
/// A client that is this many lines behind is put out.
const MOST_LINES_BEHIND: usize = 8192;

/// One thread, so no lock.
#[derive(Clone, Default)]
struct Room(Rc<RefCell<HashMap<SocketAddr, Sender<Rc<str>>>>>);

impl Room {
    fn tell_all_but(&self, speaker: Option<SocketAddr>, line: &str) {
        let line = Rc::<str>::from(format!("{line}\n"));
        self.0.borrow_mut().retain(|member, outbox| {
            Some(*member) == speaker || outbox.try_send(line.clone()).is_ok()
        });
    }

    fn admit(&self, stream: TcpStream, name: SocketAddr) -> impl Future<Output = ()> + use<> {
        let (outbox, lines) = async_channel::bounded(MOST_LINES_BEHIND);
        self.0.borrow_mut().insert(name, outbox);
        let (room, (reader, writer)) = (self.clone(), stream.into_split());
        async move {
            if let Err(error) = deliver(lines, writer).or(room.relay(reader, name)).await {
                eprintln!("{name}: {error}");
            }
            room.0.borrow_mut().remove(&name);
        }
    }

    async fn relay(&self, reader: OwnedReadHalf, name: SocketAddr) -> io::Result<()> {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        while (&mut reader).take(LONGEST_LINE).read_until(b'\n', &mut line).await? > 0 {
            let text = String::from_utf8_lossy(&line).replace(char::is_control, "");
            self.tell_all_but(Some(name), &format!("{name}: {text}"));
            line.clear();
            // The others get to deliver it before the next.
            phaseloop::yield_now().await;
        }
        Ok(())
    }
}

async fn deliver(lines: Receiver<Rc<str>>, mut writer: OwnedWriteHalf) -> io::Result<()> {
    while let Ok(line) = lines.recv().await {
        writer.write_all(line.as_bytes()).await?;
    }
    Ok(())
}

#[phaseloop::main]
async fn main() -> io::Result<()> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:0".into());
    let (listener, ctrl_c) = (TcpListener::bind(address).await?, signal::ctrl_c());
    println!("listening on {}", listener.local_addr()?);

    let (room, mut clients) = (Room::default(), JoinSet::new());
    let accept = async {
        loop {
            match listener.accept().await {
                Ok((stream, name)) => drop(clients.spawn(room.admit(stream, name))),
                Err(error) => eprintln!("accept: {error}"),
            }
            while clients.try_join_next().is_some() {}
        }
    };
    ctrl_c.or(accept).await?;

    drop(listener);
    room.tell_all_but(None, "the server is closing");
    // Each client's task ends once it has emptied its outbox.
    room.0.borrow_mut().clear();
    if time::timeout(Duration::from_secs(2), clients.join_all()).await.is_err() {
        eprintln!("some clients were too slow to hear it");
    }
    Ok(())
}
