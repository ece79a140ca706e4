//! Gets a project's shadow ready, with tokio replaced and all other versions kept.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail};
use cargo_metadata::semver::Version;

use crate::cli::Invocation;
use crate::files::{self, parent};
use crate::lockfile::Lockfile;
use crate::packages::{Packages, RealTokio};
use crate::project::{self, Project};
use crate::shadow::Shadow;

/// Returns the folder that has the shadow.
pub(crate) fn prepare(invocation: &Invocation, project: &Project) -> Result<PathBuf> {
    let _lock = files::lock(&project.out.join("lock"))?;
    let mut hasher = DefaultHasher::new();
    project.root.hash(&mut hasher);
    let home =
        project.out.join(format!("{}-{:08x}", invocation.kind.name(), hasher.finish() as u32));
    let shadow = Shadow::at(&home);

    (&project.out, version_of_packages(&project.out)?).hash(&mut hasher);
    project.hash(&mut hasher);
    let stamp = hasher.finish().to_string();

    let (stamp_file, resolved_file) = (home.join("stamp"), home.join("unpatched.lock"));
    let is_ready = files::read(&stamp_file).is_ok_and(|old| old == stamp);
    if invocation.is_locked && !(is_ready && files::read(&resolved_file).ok() == project.lock) {
        project::output(update(invocation, &project.root, &[]).arg("--locked"))?;
    }
    if is_ready {
        shadow.refresh(project)?;
        return Ok(home);
    }
    files::write(&stamp_file, "")?;
    shadow.hand_back_all(project)?;
    // A project without a lock file keeps the versions of its last run.
    let start = project.lock.clone().or_else(|| files::read(&resolved_file).ok());
    let unpatched = resolve_unpatched(invocation, project, &home.join("scratch"), start)?;
    files::write(&resolved_file, unpatched.text())?;

    let fetch = |version| fetch_tokio(invocation, &home.join("scratch"), &unpatched, version);
    let tokio = unpatched.tokio()?.map(fetch).transpose()?;
    let is_named = unpatched.has_phaseloop();
    let packages = Packages::write(&project.out, invocation.kind, tokio.as_ref(), is_named)?;
    let names = unpatched.to_patch();
    shadow.create(project, Some((&packages, &names)))?;
    let patched = resolve_patched(invocation, &shadow.path(&project.root), &unpatched)
        .map_err(|error| explain(invocation, &shadow.translate(&error.to_string())))?;
    patched.check_patched(&names, &packages)?;
    let upgrades = patched.upgrades_from(&unpatched);
    if !upgrades.is_empty() {
        eprintln!(
            "note: phaseloop needs newer versions, in its own build: {}",
            upgrades.join(", ")
        );
    }
    files::write(&stamp_file, stamp)?;
    Ok(home)
}

/// Changes when the packages may no longer be this program's: they were removed, or another
/// version of the program has run since.
fn version_of_packages(out: &Path) -> Result<SystemTime> {
    let program = std::env::current_exe()?.metadata()?;
    let file = out.join("packages/written-by");
    let writer = format!("{} {:?}", program.len(), program.modified()?);
    // A file that this version no longer has could clash with one that it has, as `a.rs` with `a/mod.rs`.
    if std::fs::read_to_string(&file).is_ok_and(|earlier| earlier != writer) {
        std::fs::remove_dir_all(out.join("packages"))?;
    }
    files::write(&file, writer)?;
    Ok(file.metadata()?.modified()?)
}

/// The command that completes a lock file, changes as little as it can but for `packages`, and
/// downloads nothing.
fn update(invocation: &Invocation, root: &Path, packages: &[String]) -> std::process::Command {
    let mut command = project::cargo(invocation, "update");
    command.args(["--quiet", "--manifest-path"]).arg(root.join("Cargo.toml"));
    command.args(packages.is_empty().then_some("--workspace")).args(packages);
    command
}

/// The lock file that plain cargo would use. The project's may be missing or out of date.
fn resolve_unpatched(
    invocation: &Invocation,
    project: &Project,
    scratch: &Path,
    start: Option<String>,
) -> Result<Lockfile> {
    let shadow = Shadow::at(scratch);
    shadow.create(project, None)?;
    let root = shadow.path(&project.root);
    if let Some(lock) = start {
        files::write(&root.join("Cargo.lock"), lock)?;
    }
    let lock = project::output(&mut update(invocation, &root, &[]))
        .map_err(|error| anyhow!(shadow.translate(&error.to_string())))
        .and_then(|_| Lockfile::read(&root.join("Cargo.lock")));
    files::remove_folder(scratch)?;
    lock
}

/// Has cargo say where tokio's source is, by way of a package that needs nothing else.
fn fetch_tokio(
    invocation: &Invocation,
    scratch: &Path,
    lock: &Lockfile,
    version: Version,
) -> Result<RealTokio> {
    let manifest = format!(
        "[package]\nname = \"cargo-phaseloop-probe\"\nedition = \"2021\"\n\n[workspace]\n\n\
         [lib]\npath = \"lib.rs\"\n\n[dependencies]\ntokio = \"={version}\"\n"
    );
    files::write(&scratch.join("Cargo.toml"), manifest)?;
    // With the lock file, cargo accepts a version that has been yanked.
    files::write(&scratch.join("Cargo.lock"), lock.text())?;
    let about = project::output(std::process::Command::new(project::cargo_program()).arg("-vV"))?;
    let host = about.lines().find_map(|line| line.strip_prefix("host: "));
    let filter = host.map_or(Vec::new(), |host| vec!["--filter-platform", host]);
    let metadata = project::metadata(invocation, &scratch.join("Cargo.toml"), &filter);
    files::remove_folder(scratch)?;
    let metadata = metadata.with_context(|| format!("cannot get the source of tokio {version}"))?;
    let Some(tokio) = metadata.packages.iter().find(|package| package.name == "tokio") else {
        bail!("cargo did not say where the source of tokio {version} is");
    };
    Ok(RealTokio { version, folder: parent(tokio.manifest_path.as_ref()).to_owned() })
}

/// Adds phaseloop's dependencies to `lock`, and updates each package that is too old for them.
///
/// All else must stay locked. Given any freedom, cargo would rather take a newer tokio from the
/// registry than change a dependency for the patch's sake.
fn resolve_patched(invocation: &Invocation, root: &Path, lock: &Lockfile) -> Result<Lockfile> {
    let path = root.join("Cargo.lock");
    files::write(&path, lock.text())?;
    let mut too_old = Vec::new();
    loop {
        let Err(error) = project::output(&mut update(invocation, root, &too_old)) else {
            return Lockfile::read(&path);
        };
        let message = error.to_string();
        let conflict = message.strip_prefix("failed to select a version for `");
        match conflict.and_then(|rest| lock.newest(rest.split('`').next()?)) {
            Some(package) if !too_old.contains(&package) => too_old.push(package),
            _ => return Err(error),
        }
    }
}

fn explain(invocation: &Invocation, complaint: &str) -> anyhow::Error {
    let advice = if complaint.contains("cyclic package dependency") {
        "phaseloop's `hyper` feature cannot be used here, since hyper itself depends on tokio. Turn \
         the feature off: `axum::serve`, hyper-util and reqwest run on the loop as they are."
    } else if complaint.contains("[replace]") {
        "tokio is replaced by a `[patch]`. Write the project's `[replace]` as a `[patch]` too."
    } else if complaint.contains("directory source") {
        "phaseloop's own dependencies are not among the vendored crates. Run this with the source \
         replacement turned off."
    } else if invocation.is_offline {
        "phaseloop has dependencies of its own. Run this once without `--offline` to fetch them."
    } else {
        "If a requirement of the project's holds that package back, loosen it."
    };
    anyhow!("cannot add phaseloop to this project's dependencies: {complaint}\n\n{advice}")
}
