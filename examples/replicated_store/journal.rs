//! What a node must not forget: its term, its vote and its log.
//!
//! The file has a line for each change, which begins with a checksum.

use std::io;
use std::path::Path;

use phaseloop::fs::{self, File, OpenOptions};
use phaseloop::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// A change is handed to the system. This is the bug that the simulation finds.
    #[allow(dead_code, reason = "only the simulation runs the store this way")]
    Flushed,
    Synced,
}

pub(crate) struct Entry {
    pub(crate) term: usize,
    pub(crate) command: String,
}

pub(crate) struct Journal {
    file: File,
    durability: Durability,
    pub(crate) term: usize,
    pub(crate) vote: Option<usize>,
    /// The first is a placeholder that every log shares.
    pub(crate) log: Vec<Entry>,
}

fn checksum(record: &str) -> String {
    let sum =
        record.bytes().fold(1_u32, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    format!("{sum:08x}")
}

impl Journal {
    pub(crate) async fn open(path: &Path, durability: Durability) -> io::Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(path).await?;
        let log = vec![Entry { term: 0, command: String::new() }];
        let (mut journal, mut length) = (Self { file, durability, term: 0, vote: None, log }, 0);
        for line in String::from_utf8_lossy(&fs::read(path).await?).split_inclusive('\n') {
            match line.strip_suffix('\n').and_then(|line| line.split_once(' ')) {
                Some((sum, record)) if sum == checksum(record) => journal.apply(record),
                // A power cut may have torn the last write.
                _ => break,
            };
            length += line.len() as u64;
        }
        journal.file.set_len(length).await?;
        journal.commit().await?;
        // Syncing a file does not sync its name.
        File::open(path.parent().unwrap_or(Path::new("."))).await?.sync_all().await?;
        Ok(journal)
    }

    pub(crate) async fn set_term(&mut self, term: usize, vote: Option<usize>) -> io::Result<()> {
        self.write(format!("term {term} {} ", vote.map_or("-".into(), |id| id.to_string()))).await
    }

    /// Puts an entry at `index`, in place of any there and after.
    pub(crate) async fn set_entry(
        &mut self,
        index: usize,
        term: usize,
        command: &str,
    ) -> io::Result<()> {
        self.write(format!("entry {term} {index} {}", command.replace('\n', " "))).await
    }

    async fn write(&mut self, record: String) -> io::Result<()> {
        self.file.write_all(format!("{} {record}\n", checksum(&record)).as_bytes()).await?;
        self.commit().await?;
        self.apply(&record);
        Ok(())
    }

    async fn commit(&mut self) -> io::Result<()> {
        match self.durability {
            Durability::Flushed => self.file.flush().await,
            Durability::Synced => self.file.sync_data().await,
        }
    }

    fn apply(&mut self, record: &str) -> Option<()> {
        let [kind, term, number, command] =
            record.splitn(4, ' ').collect::<Vec<_>>().try_into().ok()?;
        if kind == "term" {
            (self.term, self.vote) = (term.parse().ok()?, number.parse().ok());
        } else {
            self.log.truncate(number.parse().ok()?);
            self.log.push(Entry { term: term.parse().ok()?, command: command.to_owned() });
        }
        Some(())
    }
}
