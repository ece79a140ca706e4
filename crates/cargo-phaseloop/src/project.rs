//! The user's workspace as it is on disk. Nothing here changes it.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Metadata, MetadataCommand};
use toml_edit::{DocumentMut, Item};

use crate::cli::Invocation;
use crate::files::{self, normalize, parent};
use crate::{manifest, packages};

pub(crate) struct Project {
    /// The manifest that cargo would start from, which may be a member's.
    pub(crate) manifest_path: PathBuf,
    pub(crate) root: PathBuf,
    /// Where all that is generated or built goes.
    pub(crate) out: PathBuf,
    pub(crate) metadata: Metadata,
    /// The manifest in each folder that the workspace reaches by a path.
    pub(crate) manifests: BTreeMap<PathBuf, DocumentMut>,
    pub(crate) lock: Option<String>,
    /// cargo's configuration, from files and from the command line.
    config: Vec<String>,
}

/// cargo, with the options that hold for every call. It starts in the user's folder, so the
/// project's `.cargo/config.toml` applies.
pub(crate) fn cargo(invocation: &Invocation, command: &str) -> Command {
    let mut cargo = Command::new(cargo_program());
    cargo.arg(command).args(common_options(invocation));
    cargo
}

pub(crate) fn cargo_program() -> PathBuf {
    env::var_os("CARGO").map_or("cargo".into(), PathBuf::from)
}

pub(crate) fn common_options(invocation: &Invocation) -> Vec<std::ffi::OsString> {
    let config = invocation.config.iter().flat_map(|value| ["--config".into(), value.clone()]);
    config.chain(invocation.is_offline.then(|| "--offline".into())).collect()
}

/// What `command` printed, or its complaint as an error.
pub(crate) fn output(command: &mut Command) -> Result<String> {
    let output = command.env("CARGO_TERM_COLOR", "never").output().context("cannot run cargo")?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let start = complaint.find("error: ").map_or(0, |at| at + "error: ".len());
        bail!("{}", complaint[start..].trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub(crate) fn metadata(
    invocation: &Invocation,
    manifest: &Path,
    more: &[&str],
) -> Result<Metadata> {
    let mut command = cargo(invocation, "metadata");
    command.args(["--format-version=1", "--manifest-path"]).arg(manifest).args(more);
    Ok(MetadataCommand::parse(output(&mut command)?)?)
}

impl Project {
    pub(crate) fn find(invocation: &Invocation) -> Result<Self> {
        let here = env::current_dir().context("cannot tell the current folder")?;
        let manifest_path = match &invocation.manifest_path {
            Some(path) => normalize(&here.join(path)),
            None => (here.ancestors().map(|folder| folder.join("Cargo.toml")))
                .find(|path| path.exists())
                .with_context(|| {
                    format!(
                        "could not find `Cargo.toml` in {here:?} or any folder above. Run this \
                         inside a cargo project, or pass `--manifest-path`."
                    )
                })?,
        };
        // With its dependencies, this could write the lock file.
        let metadata = metadata(invocation, &manifest_path, &["--no-deps"])?;
        if let Some(own) = metadata.packages.iter().find(|it| packages::is_bundled(&it.name)) {
            bail!(
                "{} is a member of this workspace, so it cannot be replaced. Run this in a \
                 project of its own, or list phaseloop's folder in `workspace.exclude`.",
                own.name
            );
        }
        let root = PathBuf::from(&metadata.workspace_root);
        let target = match &invocation.target_dir {
            Some(folder) => normalize(&here.join(folder)),
            None => normalize(metadata.target_directory.as_ref()),
        };
        let members = metadata.packages.iter().map(|it| parent(it.manifest_path.as_ref()).into());
        Ok(Self {
            manifests: local_manifests(members.chain([root.clone()]).collect()),
            lock: files::read(&root.join("Cargo.lock")).ok(),
            config: config(invocation, &here),
            out: target.join("phaseloop"),
            manifest_path,
            root,
            metadata,
        })
    }

    /// Hashes all that decides which packages cargo picks.
    pub(crate) fn hash(&self, hasher: &mut impl Hasher) {
        for (folder, manifest) in &self.manifests {
            (folder, manifest.to_string()).hash(hasher);
        }
        (&self.lock, &self.config).hash(hasher);
    }

    fn configures(&self, is_set: impl Fn(&DocumentMut) -> bool) -> bool {
        self.config.iter().filter_map(|text| text.parse().ok()).any(|config| is_set(&config))
    }

    pub(crate) fn has_rustc_wrapper(&self) -> bool {
        let variables = ["RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER"];
        variables.iter().any(|name| env::var_os(name).is_some())
            || self.configures(|config| {
                config.get("build").is_some_and(|it| it.get("rustc-workspace-wrapper").is_some())
            })
    }

    /// Whether a runner is set under a `cfg`. cargo refuses two of those that both match, but
    /// prefers a runner that names its target to any of them.
    pub(crate) fn has_runner_by_cfg(&self) -> bool {
        self.configures(|config| {
            let targets = config.get("target").and_then(Item::as_table_like);
            let mut targets = targets.into_iter().flat_map(|table| table.iter());
            targets.any(|(name, it)| name.starts_with("cfg(") && it.get("runner").is_some())
        })
    }
}

/// The manifests in `folders`, those of their path dependencies, and of each one's workspace.
fn local_manifests(mut folders: Vec<PathBuf>) -> BTreeMap<PathBuf, DocumentMut> {
    let mut manifests = BTreeMap::new();
    while let Some(folder) = folders.pop() {
        if manifests.contains_key(&folder) {
            continue;
        }
        // cargo will complain of one that it needs.
        let Ok(mut manifest) = manifest::read(&folder.join("Cargo.toml")) else { continue };
        for dependency in manifest::dependencies(&mut manifest) {
            folders.extend(dependency.get("path").map(|path| normalize(&folder.join(path))));
        }
        if !manifest.contains_key("workspace") {
            folders.extend(workspace_of(&folder, &manifest));
        }
        manifests.insert(folder, manifest);
    }
    manifests
}

fn workspace_of(folder: &Path, manifest: &DocumentMut) -> Option<PathBuf> {
    if let Some(path) = manifest.get("package")?.get("workspace").and_then(Item::as_str) {
        return Some(normalize(&folder.join(path)));
    }
    let is_root = |folder: &&Path| {
        manifest::read(&folder.join("Cargo.toml")).is_ok_and(|it| it.contains_key("workspace"))
    };
    folder.ancestors().skip(1).find(is_root).map(Path::to_owned)
}

fn config(invocation: &Invocation, here: &Path) -> Vec<String> {
    let home = env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cargo")));
    let folders = here.ancestors().map(|folder| folder.join(".cargo")).chain(home);
    let paths = folders.flat_map(|folder| [folder.join("config.toml"), folder.join("config")]);
    let given = (invocation.config.iter())
        .map(|value| fs::read_to_string(value).unwrap_or_else(|_| files::text(value.as_ref())));
    paths.filter_map(|path| fs::read_to_string(path).ok()).chain(given).collect()
}
