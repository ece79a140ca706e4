//! Relays a test program's output, less what an explored test printed before its reported run.
//!
//! libtest keeps all that a test prints, and stable Rust cannot clear that. So phaseloop's
//! `testing/explore/report.rs` prints a marker, and the cut is made here.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, PipeReader, Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Command, ExitStatus};
use std::thread;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions};

use crate::child;

const MARKER: &[u8] = b"phaseloop: ---- the output of the reported run begins here ----\n";

/// More than a pipe holds. A process that a test has left running may write for ever.
const MOST_AFTER_THE_END: usize = 2 << 20;

pub(crate) fn run(program: &mut Command) -> Result<ExitStatus> {
    let terminal = io::stdout().is_terminal().then(open_terminal).and_then(Result::ok);
    let pipe = || io::pipe().map(|(reader, writer)| (reader.into(), writer.into()));
    let (output, writer) = terminal.map_or_else(pipe, Ok)?;
    let (ended, running) = io::pipe()?;
    // After a failed write `output` is closed, and so the program learns that nobody reads.
    let relay = thread::spawn(move || relay(output.into(), &ended));
    let status = child::wait_for(program.stdout(writer));
    drop(running);
    let _ = relay.join();
    status
}

/// Both ends of a terminal like our own, on which libtest keeps its colours.
fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let reader = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
    pty::grantpt(&reader)?;
    pty::unlockpt(&reader)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(pty::ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    let mut settings = termios::tcgetattr(&writer)?;
    settings.make_raw();
    termios::tcsetattr(&writer, OptionalActions::Now, &settings)?;
    termios::tcsetwinsize(&writer, termios::tcgetwinsize(io::stdout())?)?;
    Ok((reader, writer))
}

/// Stops once the program has `ended`, although a process that it started may hold `output` open.
fn relay(mut output: File, ended: &PipeReader) -> io::Result<()> {
    let (mut filter, mut stdout) = (Filter::default(), io::stdout().lock());
    let (mut buffer, mut after_the_end) = (vec![0; 64 << 10], 0);
    let is_ready = |fd: &PollFd<'_>| !fd.revents().is_empty();
    while after_the_end < MOST_AFTER_THE_END {
        // In this order, all that was written before the end is seen with the end.
        let mut fds = [PollFd::new(ended, PollFlags::IN), PollFd::new(&output, PollFlags::IN)];
        retry_on_intr(|| poll(&mut fds, None))?;
        let [has_ended, has_output] = fds.each_ref().map(is_ready);
        let count = match has_output.then(|| output.read(&mut buffer)) {
            Some(Ok(count @ 1..)) => count,
            Some(Err(error)) if error.kind() == ErrorKind::Interrupted => continue,
            _ => break,
        };
        after_the_end += if has_ended { count } else { 0 };
        filter.write(&buffer[..count], &mut stdout)?;
        stdout.flush()?;
    }
    filter.finish(&mut stdout).and_then(|()| stdout.flush())
}

/// Passes bytes on at once up to the first heading of captured output, which libtest prints only
/// after the last test. From there on each test's section is held until the section has ended.
#[derive(Default)]
struct Filter {
    line: Vec<u8>,
    section: Option<Vec<u8>>,
}

impl Filter {
    fn write(&mut self, bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend(piece);
            if self.section.is_none() {
                out.write_all(piece)?;
            }
            if !piece.ends_with(b"\n") {
                continue;
            }
            if let Some(section) = &mut self.section {
                if self.line == MARKER {
                    section.clear();
                }
                section.extend(&self.line);
            }
            if self.line.starts_with(b"---- ") && self.line.ends_with(b" stdout ----\n") {
                out.write_all(&self.section.replace(Vec::new()).unwrap_or_default())?;
            }
            self.line.clear();
        }
        Ok(())
    }

    fn finish(self, out: &mut impl Write) -> io::Result<()> {
        self.section.map_or(Ok(()), |section| out.write_all(&[section, self.line].concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_precedes_a_marker_in_its_own_section_is_cut() {
        let marker = str::from_utf8(MARKER).unwrap();
        let before = format!("test a ... FAILED\n{marker}---- a stdout ----\nplain\n\n");
        let after = format!("{marker}last\n\n---- c stdout ----\nplain\nfailures:\nno newline");
        let input = format!("{before}---- b stdout ----\nfirst\n{marker}second\n{after}");
        for size in [1, 7, input.len()] {
            let (mut filter, mut out) = (Filter::default(), Vec::new());
            input.as_bytes().chunks(size).for_each(|it| filter.write(it, &mut out).unwrap());
            filter.finish(&mut out).unwrap();
            assert_eq!(
                str::from_utf8(&out).unwrap(),
                format!("{before}---- b stdout ----\n{after}")
            );
        }
    }
}
