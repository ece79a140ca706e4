//! Builds the sampler once for each runtime.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::options::Options;
use crate::peers::{LIBUV, Runtime};
use crate::row::Row;

const SOURCES: &str = env!("CARGO_MANIFEST_DIR");

/// For each feature and binary, the program or the reason that there is none.
pub(crate) struct Samplers {
    programs: BTreeMap<(&'static str, &'static str), Result<PathBuf, String>>,
    cpu: Option<usize>,
}

impl Samplers {
    pub(crate) fn build(rows: &[Row], options: &Options) -> Samplers {
        let mut programs = BTreeMap::new();
        for row in rows {
            for runtime in options.runtimes_for(row) {
                let (feature, binary) = key(runtime, row);
                programs.entry((feature, binary)).or_insert_with(|| {
                    eprintln!("building {feature} ({binary})");
                    build(feature, binary, options.debug)
                });
            }
        }
        Samplers { programs, cpu: options.cpu }
    }

    /// The command that takes one sample.
    pub(crate) fn command(
        &self,
        runtime: &Runtime,
        variant: &str,
        row: &Row,
    ) -> Result<Command, String> {
        let mut command = Command::new(self.programs[&key(runtime, row)].clone()?);
        command.arg(variant).args(row.job.split(' '));
        if let Some(cpu) = self.cpu {
            command.args(["--cpu", &cpu.to_string()]);
        }
        Ok(command)
    }
}

fn key(runtime: &Runtime, row: &Row) -> (&'static str, &'static str) {
    (runtime.feature(row), if row.counted { "counted" } else { "timed" })
}

fn build(feature: &str, binary: &str, debug: bool) -> Result<PathBuf, String> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("sampler");
    let profile = if debug { "debug" } else { "release" };
    let program = target.join(format!("{feature}-{binary}-{profile}"));
    let io_error = |error| format!("{}: {error}", program.display());
    fs::create_dir_all(&target).map_err(io_error)?;
    if feature == LIBUV {
        let mut cc = Command::new("cc");
        cc.arg("-O2").arg(Path::new(SOURCES).join("libuv/idle.c")).args(["-luv", "-o"]);
        run(cc.arg(&program), "needs `cc` and libuv's headers")?;
        return Ok(program);
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(SOURCES).join("sampler"));
    cargo.args(["build", "--quiet", "--features", feature, "--bin", binary]);
    cargo.args((!debug).then_some("--release")).arg("--target-dir").arg(&target);
    run(&mut cargo, "does not build here")?;
    // The next feature's build takes cargo's name for the program, so this one gets its own.
    fs::rename(target.join(profile).join(binary), &program).map_err(io_error)?;
    Ok(program)
}

fn run(command: &mut Command, failure: &str) -> Result<(), String> {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        _ => Err(failure.to_owned()),
    }
}
