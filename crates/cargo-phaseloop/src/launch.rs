//! Runs cargo on the shadow, and ends as cargo does.

use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::cli::{Invocation, Kind};
use crate::project::{self, Project};
use crate::shadow::Shadow;
use crate::summary::Reports;
use crate::{files, prepare, unshadow};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let project = Project::find(invocation)?;
    let home = prepare::prepare(invocation, &project)?;
    let mut cargo = command(invocation, &project, &home)?;
    if invocation.kind == Kind::Build {
        mention_threads(invocation, &home)?;
        return Err(cargo.exec()).context("cannot run cargo");
    }
    let reports = Reports::collect(&mut cargo, &home)?;
    let status = wait_for(&mut cargo)?;
    Shadow::at(&home).hand_back_all(&project)?;
    reports.summarize(invocation, &project, status.success())?;
    if let Some(signal) = status.signal() {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(ExitCode::from(status.code().unwrap_or(101) as u8))
}

fn command(invocation: &Invocation, project: &Project, home: &Path) -> Result<Command> {
    // With `--locked`, cargo uses the packages that were checked, or none.
    let mut ours: Vec<OsString> = vec!["--locked".into(), "--manifest-path".into()];
    ours.push(Shadow::at(home).path(&project.manifest_path).into());
    if invocation.command != "tree" {
        ours.extend(["--target-dir".into(), project.out.join(invocation.kind.name()).into()]);
    }
    // The summary should have the races of every test program, and not only of the first.
    let runs_tests = invocation.command == "test" || invocation.passes_on(&["run", "r"]);
    let has_chosen =
        invocation.passes_on(&["--no-fail-fast", "--fail-fast", "--max-fail", "--no-run"]);
    if invocation.sets("PHASELOOP_EXPLORE") && runs_tests && !has_chosen {
        ours.push("--no-fail-fast".into());
    }
    ours.extend(project::common_options(invocation));
    ours.extend(unshadow::install(project, home)?);

    // nextest takes them after its own subcommand, and `run` before the program's arguments.
    let rest = &invocation.rest;
    let dashes = rest.iter().position(|argument| argument == "--").unwrap_or(rest.len());
    let (before, after) = rest.split_at(if invocation.command == "nextest" { dashes } else { 0 });
    let mut cargo = Command::new(project::cargo_program());
    cargo.arg(&invocation.command).args(before).args(ours).args(after);
    cargo.envs(invocation.variables.iter().cloned());
    Ok(cargo)
}

/// Says it the first time that a project is built, and the first time that it is run.
fn mention_threads(invocation: &Invocation, home: &Path) -> Result<()> {
    let said = home.join(format!("said-{}", invocation.command));
    if matches!(invocation.command.as_str(), "build" | "run") && !said.exists() {
        eprintln!(
            "note: on phaseloop every flavor of runtime has one thread, so a task that blocks \
             holds up all the others"
        );
        files::write(&said, "")?;
    }
    Ok(())
}

/// Passes on the signals that would end this program, so that there is a summary after Ctrl-C.
fn wait_for(cargo: &mut Command) -> Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let mut child = cargo.spawn().context("cannot run cargo")?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|signal| *signal != SIGCHLD) {
            // A terminal sends Ctrl-C to cargo too, and nextest takes a second one for "kill".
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
