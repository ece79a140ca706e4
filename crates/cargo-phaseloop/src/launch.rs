//! Runs cargo on the shadow, and ends as cargo does.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::cli::{Invocation, Kind};
use crate::project::{self, Project};
use crate::shadow::Shadow;
use crate::summary::Reports;
use crate::{child, files, prepare, unshadow};

pub(crate) fn run(invocation: &Invocation) -> Result<ExitCode> {
    let project = Project::find(invocation)?;
    let home = prepare::prepare(invocation, &project)?;
    let mut cargo = command(invocation, &project, &home)?;
    if invocation.kind == Kind::Build {
        mention_threads(invocation, &home)?;
        return Err(cargo.exec()).context("cannot run cargo");
    }
    let reports = Reports::collect(&mut cargo, &home)?;
    let status = child::wait_for(&mut cargo)?;
    Shadow::at(&home).hand_back_all(&project)?;
    reports.summarize(invocation, &project, status.success())?;
    child::end_as(status)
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
    ours.extend(unshadow::install(project, home, invocation.command == "test")?);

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
