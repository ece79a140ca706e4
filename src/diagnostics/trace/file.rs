//! A JSON array that many loops and processes append to, and that is whole between any two writes.
//!
//! Each event is a line that starts with its comma. The first line says which run began the file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::json::Json;
use crate::diagnostics::print_line;
use crate::sys::sharing::{exclusively, group_of};

const OPENING: &str = r#"[{"ph":"M","name":"phaseloop","#;
const CLOSING: &str = "]\n";

pub(super) struct TraceFile {
    file: File,
}

/// The first line.
struct Header {
    process: u32,
    /// When the file's times count from, in microseconds of Unix time.
    start: u64,
    /// What the processes of one command have in common, as JSON.
    run: String,
}

impl Header {
    fn ours() -> Self {
        let process = std::process::id();
        // nextest gives each test a process group of its own.
        let run = std::env::var("NEXTEST_RUN_ID")
            .unwrap_or_else(|_| group_of(process).unwrap_or(process).to_string());
        let now = crate::sys::overrides::suspended(SystemTime::now);
        let start =
            now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
        let mut json = String::new();
        Json(&mut json).string(&run);
        Self { process, start, run: json }
    }

    fn line(&self) -> String {
        let Self { process, start, run } = self;
        format!(r#"{OPENING}"pid":{process},"args":{{"start":{start},"run":{run}}}}}"#)
    }

    fn parse(text: &str) -> Option<Self> {
        let rest = text.lines().next()?.strip_prefix(OPENING)?.strip_prefix(r#""pid":"#)?;
        let (process, rest) = rest.split_once(r#","args":{"start":"#)?;
        let (start, run) = rest.strip_suffix("}}")?.split_once(r#","run":"#)?;
        Some(Self { process: process.parse().ok()?, start: start.parse().ok()?, run: run.into() })
    }
}

impl TraceFile {
    /// Joins the trace at `path` if this command began it, or a process that is still running.
    /// Otherwise begins a new one. Also returns the trace's age.
    pub(super) fn open(path: &Path) -> io::Result<(Self, Duration)> {
        if path.metadata().is_ok_and(|known| !known.is_file()) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
        }
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let age = exclusively(&file, || {
            let mut start = Vec::new();
            (&file).take(1024).read_to_end(&mut start)?;
            let ours = Header::ours();
            if let Some(first) = Header::parse(&String::from_utf8_lossy(&start))
                && (first.run == ours.run || group_of(first.process).is_some())
            {
                return Ok(Duration::from_micros(ours.start.saturating_sub(first.start)));
            }
            if !start.is_empty() {
                print_line(format_args!("phaseloop: replacing {path:?} with a new trace\n"));
            }
            file.set_len(0)?;
            write_from(&file, 0, &format!("{}\n{CLOSING}", ours.line()))?;
            Ok(Duration::ZERO)
        })?;
        Ok((Self { file }, age))
    }

    /// Adds whole lines of events, and empties `events`.
    pub(super) fn append(&self, events: &mut String) -> io::Result<()> {
        events.push_str(CLOSING);
        let result = exclusively(&self.file, || {
            let end = self.end_of_events()?;
            write_from(&self.file, end, events).inspect_err(|_| {
                // A full disk still has room for what was there before.
                let _ = self.file.set_len(end).and_then(|()| write_from(&self.file, end, CLOSING));
            })
        });
        events.clear();
        result
    }

    fn end_of_events(&self) -> io::Result<u64> {
        let mut file = &self.file;
        let mut end = file.seek(SeekFrom::End(0))?;
        let mut block = [0; 256];
        let mut is_last_block = true;
        while end > 0 {
            let start = end.saturating_sub(block.len() as u64);
            let block = &mut block[..(end - start) as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(block)?;
            if is_last_block && block.ends_with(CLOSING.as_bytes()) {
                return Ok(end - CLOSING.len() as u64);
            }
            // A writer was killed in the middle of a write: cut off its broken line.
            if let Some(newline) = block.iter().rposition(|byte| *byte == b'\n') {
                let end = start + newline as u64 + 1;
                return file.set_len(end).map(|()| end);
            }
            (end, is_last_block) = (start, false);
        }
        Err(io::Error::other("something else has overwritten it"))
    }
}

fn write_from(mut file: &File, offset: u64, text: &str) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(text.as_bytes())
}
