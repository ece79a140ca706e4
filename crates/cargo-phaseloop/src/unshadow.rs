//! Takes a compiler or a test out of the shadow, so that it sees the project's own folder.
//!
//! cargo starts them through a link to this program, as its rustc wrapper and its runner.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use toml_edit::Value;

use crate::project::Project;
use crate::shadow::Shadow;
use crate::{child, files, test_output};

const NAME: &str = "unshadow";
/// The runner of `cargo test`, which also relays the program's output.
const TEST_RUNNER: &str = "unshadow-test";

/// Makes the links in `home`, and returns the options that have cargo use them. A wrapper or runner
/// of the project's own stays, and what its tests write is then handed back at their end.
pub(crate) fn install(project: &Project, home: &Path, is_test: bool) -> Result<Vec<OsString>> {
    let program = env::current_exe().context("cannot find this program's file")?;
    let link = |name| {
        let link = home.join(name);
        files::link(&program, &link).map(|()| Value::from(files::text(&link)))
    };
    let (wrapper, runner) = (link(NAME)?, link(if is_test { TEST_RUNNER } else { NAME })?);
    let settings = [
        (project.has_rustc_wrapper(), format!("build.rustc-workspace-wrapper={wrapper}")),
        (project.has_runner_by_cfg(), format!("target.'cfg(all())'.runner=[{runner}]")),
    ];
    let settings = settings.into_iter().filter(|(has_its_own, _)| !has_its_own);
    Ok(settings.flat_map(|(_, setting)| ["--config".into(), setting.into()]).collect())
}

fn called_as() -> PathBuf {
    env::args_os().next().unwrap_or_default().into()
}

pub(crate) fn is_called() -> bool {
    called_as().ends_with(NAME) || called_as().ends_with(TEST_RUNNER)
}

/// Runs the program that the arguments name.
pub(crate) fn run() -> Result<ExitCode> {
    let shadow = Shadow::at(files::parent(&called_as()));
    let mut arguments = env::args_os().skip(1);
    let program = arguments.next().context("there is no program to run")?;
    let mut command = Command::new(&program);
    command.args(arguments);
    if env::var_os("PHASELOOP_REPORTS").is_some() {
        // A `Runtime` has the checks of a test only in this program, and in none that it starts.
        command.env("PHASELOOP_TEST_PROGRAM", &program);
    }
    for name in ["CARGO_MANIFEST_DIR", "CARGO_MANIFEST_PATH"] {
        if let Some(real) = env::var_os(name).and_then(|path| shadow.real(path.as_ref())) {
            // The compiler may be about to read what the package's build script wrote.
            shadow.hand_back(&real)?;
            command.env(name, real);
        }
    }
    if let Some(real) = env::current_dir().ok().and_then(|here| shadow.real(&here)) {
        command.current_dir(&real).env("PWD", real);
    }
    let is_uncaptured = command.get_args().any(|it| it == "--nocapture" || it == "--no-capture");
    if called_as().ends_with(TEST_RUNNER) && !is_uncaptured {
        return child::end_as(test_output::run(&mut command)?);
    }
    Err(command.exec()).with_context(|| format!("cannot run {program:?}"))
}
