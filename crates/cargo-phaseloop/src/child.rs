//! Waits for a child process, and ends as the child did.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// Passes on the signals that would end this program, so that it can finish after Ctrl-C.
pub(crate) fn wait_for(command: &mut Command) -> Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let mut child =
        command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|signal| *signal != SIGCHLD) {
            // A terminal sends Ctrl-C to the child too, and nextest takes a second one for "kill".
            if signal == SIGINT && is_in_the_foreground() {
                continue;
            }
            if let Some(signal) = Signal::from_named_raw(signal) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}

fn is_in_the_foreground() -> bool {
    rustix::termios::tcgetpgrp(std::io::stderr()) == Ok(rustix::process::getpgrp())
}

pub(crate) fn end_as(status: ExitStatus) -> Result<ExitCode> {
    if let Some(signal) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(ExitCode::from(status.code().unwrap_or(101) as u8))
}
