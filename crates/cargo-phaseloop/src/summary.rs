//! What is printed after an exploration.
//!
//! Each explored test leaves a file in the folder that `PHASELOOP_REPORTS` names, with a field on
//! each line. phaseloop's `testing/progress.rs` writes them.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use cargo_metadata::{Target, TargetKind};

use crate::cli::Invocation;
use crate::files;
use crate::project::Project;

/// Each result that is listed, under its heading.
const SECTIONS: [(&str, &str); 5] = [
    ("race", "Races, smallest delays first"),
    ("yield", "Expect other tasks to have run when `yield_now` returns"),
    ("failed", "Failed in the default order"),
    ("unexplorable", "Cannot be explored"),
    ("unexplored", "Not explored"),
];

/// The options of cargo's that choose how the code is built, and whether each takes a value.
const BUILD_OPTIONS: [(&str, bool); 10] = [
    ("--features", true),
    ("-F", true),
    ("--all-features", false),
    ("--no-default-features", false),
    ("--release", false),
    ("-r", false),
    ("--target", true),
    ("--profile", true),
    ("--cargo-profile", true),
    ("--workspace", false),
];

const NOT_REPLAYED: &str = "nothing was replayed: the replay value is malformed, or belongs to none \
    of the tests that ran. Use the whole command that the exploration printed. If the test has \
    been renamed, explore again.";

/// What one test has left.
struct Report(String);

impl Report {
    fn all<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.lines().filter_map(move |line| line.strip_prefix(field)?.strip_prefix(' '))
    }

    fn get<'a>(&'a self, field: &'a str) -> &'a str {
        self.all(field).next().unwrap_or_default()
    }

    fn number(&self, field: &str) -> u64 {
        self.get(field).parse().unwrap_or(0)
    }
}

/// The folder of one run's reports, which is removed with this.
pub(crate) struct Reports(PathBuf);

impl Reports {
    pub(crate) fn collect(cargo: &mut Command, home: &Path) -> Result<Self> {
        let folder = home.join(format!("reports-{}", std::process::id()));
        files::remove_folder(&folder)?;
        fs::create_dir_all(&folder)?;
        cargo.env("PHASELOOP_REPORTS", &folder);
        Ok(Self(folder))
    }

    pub(crate) fn summarize(
        self,
        invocation: &Invocation,
        project: &Project,
        passed: bool,
    ) -> Result<()> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|it| it.path());
        let mut reports = Vec::from_iter(paths.filter_map(|it| files::read(&it).ok()).map(Report));
        let only_builds = invocation.passes_on(&["--no-run", "--list", "list"]);
        if invocation.sets("PHASELOOP_REPLAY") {
            if !only_builds && !reports.iter().any(|it| it.get("replayed") == "true") {
                if passed {
                    bail!(NOT_REPLAYED);
                }
                eprintln!("note: {NOT_REPLAYED}");
            }
            return Ok(());
        }
        if reports.is_empty() {
            if invocation.sets("PHASELOOP_EXPLORE") && passed && !only_builds {
                eprintln!(
                    "phaseloop: nothing was explored: no `#[tokio::test]` or `#[phaseloop::test]` ran"
                );
            }
            return Ok(());
        }
        reports.sort_by_cached_key(|it| {
            (it.number("delay"), it.all("departure").count(), it.get("test").to_owned())
        });
        eprint!("{}", summary(&reports, |report| replay_command(report, invocation, project)));
        Ok(())
    }
}

impl Drop for Reports {
    fn drop(&mut self) {
        let _ = files::remove_folder(&self.0);
    }
}

fn summary(reports: &[Report], command: impl Fn(&Report) -> String) -> String {
    let with = |result| reports.iter().filter(move |report| report.get("result") == result);
    let explored = reports.len() - with("unexplored").count();
    let runs: u64 = reports.iter().map(|report| report.number("runs")).sum();
    let passed = with("passed").count();
    let mut text =
        format!("\nphaseloop: explored {explored} test(s) in {runs} run(s); {passed} passed\n");
    for (result, heading) in SECTIONS.into_iter().filter(|it| with(it.0).next().is_some()) {
        let _ = writeln!(text, "\n{heading}:");
        for report in with(result) {
            let _ = writeln!(text, "  {} ({})", report.get("test"), report.get("site"));
            let mut line = Vec::from_iter(report.all("why").chain(report.all("departure")));
            let more = format!("and {} more", line.len().saturating_sub(3));
            if line.len() > 3 {
                line.splice(3.., [more.as_str()]);
            }
            let _ = writeln!(text, "    {}", line.join("; "));
            if !report.get("replay").is_empty() {
                let _ = writeln!(text, "    {}", command(report));
            }
        }
    }
    text
}

fn replay_command(report: &Report, invocation: &Invocation, project: &Project) -> String {
    let mut words = Vec::from(["cargo", "phaseloop", "test"].map(String::from));
    let paths =
        [("--manifest-path", &invocation.manifest_path), ("--target-dir", &invocation.target_dir)];
    for (option, path) in paths {
        words.extend(path.iter().flat_map(|path| [option.to_owned(), files::text(path)]));
    }
    words.extend(
        crate::project::common_options(invocation).iter().map(|it| files::text(it.as_ref())),
    );
    words.extend(build_options(invocation));

    let packages = &project.metadata.packages;
    let package = packages.iter().find(|package| package.name == report.get("package"));
    // `--workspace` stays in place of `-p`, since it decides which features are on.
    if packages.len() > 1 && !words.iter().any(|word| word == "--workspace") {
        words.extend(["-p".to_owned(), report.get("package").to_owned()]);
    }
    let mut targets = package.into_iter().flat_map(|package| &package.targets);
    let is_it = |target: &&Target| {
        target.name.replace('-', "_") == report.get("crate")
            && target.is_bin() == (report.get("binary") == "true")
    };
    words.extend(targets.find(is_it).map(target_options).unwrap_or_default());
    if invocation.sets("PHASELOOP_ALLOW_TASK_PANICS") {
        words.push("--allow-task-panics".to_owned());
    }
    let end = ["--replay", report.get("replay"), "--", "--exact", report.get("test")];
    words.extend(end.map(String::from));
    if invocation.passes_on(&["--ignored", "--include-ignored", "--run-ignored"]) {
        words.push("--include-ignored".to_owned());
    }
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

fn build_options(invocation: &Invocation) -> Vec<String> {
    let arguments = invocation.rest.iter().map(|argument| argument.to_string_lossy().into_owned());
    let mut arguments = arguments.take_while(|argument| argument != "--");
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        let name = if argument.starts_with("-F") {
            "-F"
        } else {
            argument.split('=').next().unwrap_or_default()
        };
        let Some(&(name, has_value)) = BUILD_OPTIONS.iter().find(|it| it.0 == name) else {
            continue;
        };
        let value = if has_value && argument == name { arguments.next() } else { None };
        // nextest has profiles of its own, and another name for cargo's.
        if name != "--profile" || invocation.command != "nextest" {
            kept.push(argument.replacen("--cargo-profile", "--profile", 1));
            kept.extend(value);
        }
    }
    kept
}

fn target_options(target: &Target) -> Vec<String> {
    match target.kind.first() {
        Some(
            kind @ (TargetKind::Test | TargetKind::Bin | TargetKind::Example | TargetKind::Bench),
        ) => {
            vec![format!("--{kind}"), target.name.clone()]
        }
        _ => vec!["--lib".to_owned()],
    }
}
