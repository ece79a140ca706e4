//! One member of the store. Nothing here knows of the simulation.
//!
//! A message between members is a line: `KIND FROM TERM A B C D COMMAND`.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;

use phaseloop::net::UdpSocket;
use phaseloop::time::{Duration, Instant, timeout_at};

use crate::journal::Journal;

const HEARTBEAT: Duration = Duration::from_millis(100);

enum Role {
    Follower,
    Candidate {
        voters: Vec<usize>,
    },
    /// For each member, the next entry to send it, and the last that it is known to have.
    Leader {
        next: Vec<usize>,
        matched: Vec<usize>,
    },
}

pub(crate) struct Node {
    id: usize,
    members: Vec<String>,
    socket: UdpSocket,
    journal: Journal,
    role: Role,
    /// When a leader next sends heartbeats, or any other node calls an election.
    deadline: Instant,
    /// The last entry that has been applied to `values`.
    applied: usize,
    values: BTreeMap<String, String>,
    /// Who waits for each entry.
    clients: BTreeMap<usize, SocketAddr>,
}

impl Node {
    pub(crate) fn new(
        id: usize,
        members: Vec<String>,
        socket: UdpSocket,
        journal: Journal,
    ) -> Self {
        let (role, deadline, (values, clients)) =
            (Role::Follower, Instant::now(), Default::default());
        Self { id, members, socket, journal, role, deadline, applied: 0, values, clients }
    }

    pub(crate) async fn run(mut self) -> io::Result<()> {
        let mut buffer = [0; 1024];
        self.put_off_election();
        loop {
            match timeout_at(self.deadline, self.socket.recv_from(&mut buffer)).await {
                Ok(received) => {
                    let (count, sender) = received?;
                    self.receive(&String::from_utf8_lossy(&buffer[..count]), sender).await?;
                }
                Err(_) if matches!(self.role, Role::Leader { .. }) => {
                    self.replicate_to_all().await?
                }
                Err(_) => self.call_election().await?,
            }
        }
    }

    /// Each member waits for a different time, so that they seldom split the vote.
    fn put_off_election(&mut self) {
        self.deadline = Instant::now() + HEARTBEAT * (3 + self.id as u32);
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let id = self.id;
        (0..self.members.len()).filter(move |other| *other != id)
    }

    /// The term and the index of the last entry. The greater pair is the more recent log.
    fn last(&self) -> (usize, usize) {
        let index = self.journal.log.len() - 1;
        (self.journal.log[index].term, index)
    }

    async fn send(
        &self,
        to: usize,
        kind: &str,
        [a, b, c, d]: [usize; 4],
        command: &str,
    ) -> io::Result<()> {
        let line = format!("{kind} {} {} {a} {b} {c} {d} {command}", self.id, self.journal.term);
        self.socket.send_to(line.as_bytes(), &self.members[to]).await.map(drop)
    }

    async fn receive(&mut self, line: &str, sender: SocketAddr) -> io::Result<()> {
        if let Some(command) = line.strip_prefix("do ") {
            return self.propose(command, Some(sender)).await;
        }
        let words = Vec::from_iter(line.splitn(8, ' '));
        let numbers = Vec::from_iter(words.iter().skip(1).take(6).map_while(|it| it.parse().ok()));
        let (&[kind, .., command], &[from, term, a, b, c, d]) = (&words[..], &numbers[..]) else {
            return Ok(());
        };
        if term > self.journal.term {
            self.journal.set_term(term, None).await?;
            self.role = Role::Follower;
            self.clients.clear();
        }
        match kind {
            _ if term < self.journal.term || from >= self.members.len() => Ok(()),
            "elect" => self.consider_vote(from, (a, b)).await,
            "vote" => self.count_vote(from).await,
            "append" => self.append(from, (a, b), c, (d > 0).then_some((d, command))).await,
            "appended" => self.note_progress(from, a == 1, b).await,
            _ => Ok(()),
        }
    }

    async fn call_election(&mut self) -> io::Result<()> {
        self.journal.set_term(self.journal.term + 1, Some(self.id)).await?;
        self.role = Role::Candidate { voters: vec![self.id] };
        self.put_off_election();
        let (term, index) = self.last();
        for other in self.others() {
            self.send(other, "elect", [term, index, 0, 0], "").await?;
        }
        Ok(())
    }

    async fn consider_vote(
        &mut self,
        candidate: usize,
        its_last: (usize, usize),
    ) -> io::Result<()> {
        if its_last < self.last() || self.journal.vote.is_some_and(|vote| vote != candidate) {
            return Ok(());
        }
        self.journal.set_term(self.journal.term, Some(candidate)).await?;
        self.put_off_election();
        self.send(candidate, "vote", [0; 4], "").await
    }

    async fn count_vote(&mut self, voter: usize) -> io::Result<()> {
        let (Role::Candidate { voters }, size) = (&mut self.role, self.members.len()) else {
            return Ok(());
        };
        voters.retain(|known| *known != voter);
        voters.push(voter);
        if voters.len() <= size / 2 {
            return Ok(());
        }
        self.role =
            Role::Leader { next: vec![self.journal.log.len(); size], matched: vec![0; size] };
        // Earlier terms' entries are committed only along with one of the leader's own.
        self.propose("nothing", None).await
    }

    /// Reads go through the log too, so a leader that has been deposed cannot answer them.
    async fn propose(&mut self, command: &str, client: Option<SocketAddr>) -> io::Result<()> {
        if let (Role::Follower | Role::Candidate { .. }, Some(client)) = (&self.role, client) {
            return self.socket.send_to(b"not the leader", client).await.map(drop);
        }
        let index = self.journal.log.len();
        self.journal.set_entry(index, self.journal.term, command).await?;
        self.clients.extend(client.map(|client| (index, client)));
        self.replicate_to_all().await
    }

    async fn replicate_to_all(&mut self) -> io::Result<()> {
        self.deadline = Instant::now() + HEARTBEAT;
        for other in self.others() {
            self.replicate(other).await?;
        }
        Ok(())
    }

    /// Sends a member the next entry that it lacks, or only a heartbeat.
    async fn replicate(&self, to: usize) -> io::Result<()> {
        let (Role::Leader { next, .. }, log) = (&self.role, &self.journal.log) else {
            return Ok(());
        };
        let (before, entry) = (next[to] - 1, log.get(next[to]));
        let numbers = [log[before].term, before, self.applied, entry.map_or(0, |entry| entry.term)];
        self.send(to, "append", numbers, entry.map_or("", |entry| &entry.command)).await
    }

    async fn append(
        &mut self,
        leader: usize,
        (term_before, mut index): (usize, usize),
        committed: usize,
        entry: Option<(usize, &str)>,
    ) -> io::Result<()> {
        self.role = Role::Follower;
        self.put_off_election();
        let term_at =
            |journal: &Journal, index: usize| journal.log.get(index).map(|entry| entry.term);
        if term_at(&self.journal, index) != Some(term_before) {
            return self.send(leader, "appended", [0, index, 0, 0], "").await;
        }
        if let Some((term, command)) = entry {
            index += 1;
            if term_at(&self.journal, index) != Some(term) {
                self.journal.set_entry(index, term, command).await?;
            }
        }
        self.apply_up_to(committed.min(index)).await?;
        self.send(leader, "appended", [1, index, 0, 0], "").await
    }

    async fn note_progress(&mut self, member: usize, has_it: bool, index: usize) -> io::Result<()> {
        let (length, term) = (self.journal.log.len(), self.journal.term);
        let Role::Leader { next, matched } = &mut self.role else { return Ok(()) };
        if has_it {
            matched[member] = matched[member].max(index);
        }
        next[member] = if has_it { matched[member] + 1 } else { index.max(1) };
        matched[self.id] = length - 1;
        let (is_behind, mut sorted) = (next[member] < length, matched.clone());
        sorted.sort_unstable();
        let on_a_majority = sorted[(sorted.len() - 1) / 2];
        if self.journal.log[on_a_majority].term == term {
            self.apply_up_to(on_a_majority).await?;
        }
        if is_behind { self.replicate(member).await } else { Ok(()) }
    }

    async fn apply_up_to(&mut self, committed: usize) -> io::Result<()> {
        while self.applied < committed {
            self.applied += 1;
            let result =
                match self.journal.log[self.applied].command.splitn(3, ' ').collect::<Vec<_>>()[..]
                {
                    ["put", key, value] => self.values.insert(key.into(), value.into()),
                    ["get", key] => self.values.get(key).cloned(),
                    _ => None,
                };
            if let Some(client) = self.clients.remove(&self.applied) {
                let reply = format!("done {}", result.unwrap_or_default());
                self.socket.send_to(reply.as_bytes(), client).await?;
            }
        }
        Ok(())
    }
}
