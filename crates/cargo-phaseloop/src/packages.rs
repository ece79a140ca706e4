//! The packages that stand in for tokio, each made from the manifest of the one that it copies.
//!
//! `tokio` re-exports the facade. The facade and phaseloop need parts of the real tokio, and reach
//! it under another package name, or the patch would apply to them too and make a cycle.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::semver::Version;
use toml_edit::{Array, DocumentMut, Item, value};

use crate::cli::Kind;
use crate::{files, manifest};

/// The path and contents of each file of phaseloop, its macros and the facade. See `build.rs`.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The features that every build turns on, by package.
const FEATURES: &[(&str, &str)] =
    &[("phaseloop-tokio", "phaseloop"), ("phaseloop-tokio", "whole-graph")];
/// The features that test builds turn on as well. `build` and `run` never have them.
const TEST_FEATURES: &[(&str, &str)] = &[("phaseloop", "hermetic"), ("phaseloop", "sim")];

const BUNDLED: [&str; 3] = ["phaseloop", "phaseloop-macros", "phaseloop-tokio"];
const REAL_TOKIO: &str = "phaseloop-real-tokio";

/// A build script fails before the long builds begin, and sees flags from wherever they come.
const REAL_TOKIO_BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_TOKIO_UNSTABLE").is_some() {
        println!(
            "cargo::error=`--cfg tokio_unstable` is set, and phaseloop has none of tokio's \
             unstable API. Take the flag out of RUSTFLAGS or .cargo/config.toml, or override both \
             for this command: RUSTFLAGS= cargo phaseloop ..."
        );
    }
}
"#;

pub(crate) fn is_bundled(name: &str) -> bool {
    BUNDLED.contains(&name)
}

/// The tokio that the project has locked.
pub(crate) struct RealTokio {
    pub(crate) version: Version,
    /// cargo's copy.
    pub(crate) folder: PathBuf,
}

/// Where the packages are. Projects that share a target folder and a tokio share their builds.
pub(crate) struct Packages(PathBuf);

impl Packages {
    /// `is_named` says whether the project has phaseloop in its own graph.
    pub(crate) fn write(
        out: &Path,
        kind: Kind,
        tokio: Option<&RealTokio>,
        is_named: bool,
    ) -> Result<Self> {
        let version = tokio.map_or("alone".to_owned(), |tokio| tokio.version.to_string());
        let name = format!("{}-{version}{}", kind.name(), if is_named { "-named" } else { "" });
        let packages = Self(out.join("packages").join(name));
        let tokio_features = tokio.map(|tokio| packages.write_tokios(tokio, kind)).transpose()?;
        for (name, contents) in FILES {
            let path = packages.0.join(name);
            if !path.ends_with("manifest.toml") {
                files::write(&path, without_warnings(&path, contents.to_vec()))?;
            }
        }
        for name in BUNDLED {
            let mut manifest = packages.adapt(name, tokio_features.as_deref())?;
            let test_features = if kind == Kind::Test { TEST_FEATURES } else { &[] };
            for (_, feature) in FEATURES.iter().chain(test_features).filter(|it| it.0 == name) {
                force(&mut manifest, feature);
            }
            if !is_named && name == "phaseloop" {
                manifest["features"]["only-tokio-io"] = value(Array::new());
                force(&mut manifest, "only-tokio-io");
            }
            let is_old = tokio.is_some_and(|tokio| tokio.version < Version::new(1, 47, 0));
            if is_old && name == "phaseloop-tokio" {
                force(&mut manifest, "old-tokio");
            }
            files::write(&packages.folder(name).join("Cargo.toml"), manifest.to_string())?;
        }
        Ok(packages)
    }

    pub(crate) fn folder(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Writes the real tokio and the package that takes its name. Returns their features.
    fn write_tokios(&self, tokio: &RealTokio, kind: Kind) -> Result<Vec<String>> {
        let folder = self.folder(REAL_TOKIO);
        let mut real = manifest::read(&tokio.folder.join("Cargo.toml"))?;
        manifest::keep_only_the_library(&mut real);
        real["package"]["name"] = value(REAL_TOKIO);
        real["package"]["build"] = value("build.rs");
        // cargo allows a build script's `cargo::` only from this version on.
        real["package"]["rust-version"] = value(env!("CARGO_PKG_RUST_VERSION"));
        manifest::table(real.as_item_mut(), "lib")["name"] = value("tokio");
        let edit = |path: &Path, source| {
            let source = with_a_steady_watch(path, without_warnings(path, source));
            if kind == Kind::Test { with_a_stop_before_each_lock(path, source) } else { source }
        };
        files::copy(&tokio.folder.join("src"), &folder.join("src"), &edit)?;
        files::write(&folder.join("build.rs"), REAL_TOKIO_BUILD_SCRIPT)?;
        files::write(&folder.join("Cargo.toml"), real.to_string())?;

        let features = manifest::feature_names(&mut real);
        let mut stand_in = format!(
            "[package]\nname = \"tokio\"\nversion = \"{}\"\nedition = \"2021\"\n\n\
             [dependencies]\nphaseloop-tokio.path = \"../phaseloop-tokio\"\n\
             real = {{ package = \"{REAL_TOKIO}\", path = \"../{REAL_TOKIO}\" }}\n\n[features]\n",
            tokio.version
        );
        stand_in.extend(features.iter().map(|name| format!("{name:?} = [\"real/{name}\"]\n")));
        files::write(&self.folder("tokio").join("Cargo.toml"), stand_in)?;
        files::write(&self.folder("tokio").join("src/lib.rs"), "pub use phaseloop_tokio::*;\n")?;
        Ok(features)
    }

    /// A bundled manifest, made to stand outside its workspace and to use the packages here.
    fn adapt(&self, name: &str, tokio_features: Option<&[String]>) -> Result<DocumentMut> {
        let workspace = bundled_manifest("phaseloop")?["workspace"].clone();
        let mut manifest = bundled_manifest(name)?;
        manifest::keep_only_the_library(&mut manifest);
        manifest.remove("lints");
        let package = manifest["package"].as_table_mut().context("a manifest has a package")?;
        package.remove("readme");
        for (key, field) in package.iter_mut().filter(|(_, it)| it.get("workspace").is_some()) {
            *field = workspace["package"][key.get()].clone();
        }
        for mut dependency in manifest::dependencies(&mut manifest) {
            dependency.inherit(&workspace);
            if is_bundled(dependency.package()) {
                dependency.point_at(&self.folder(dependency.package()));
            } else if dependency.package() == "tokio" && tokio_features.is_some() {
                dependency.point_at(&self.folder(REAL_TOKIO));
                dependency.fields().remove("version");
                dependency.fields().insert("package", value(REAL_TOKIO));
            }
        }
        // An older tokio lacks some of the features that the facade passes on.
        let exists = |entry: &str| match (entry.strip_prefix("real-tokio/"), tokio_features) {
            (Some(feature), Some(features)) => features.iter().any(|it| it == feature),
            _ => true,
        };
        for (_, list) in feature_lists(&mut manifest) {
            list.retain(|entry| entry.as_str().is_some_and(exists));
        }
        Ok(manifest)
    }
}

fn bundled_manifest(package: &str) -> Result<DocumentMut> {
    let path = format!("{package}/manifest.toml");
    let (_, text) = FILES.iter().find(|(name, _)| *name == path).context(path)?;
    Ok(str::from_utf8(text)?.parse()?)
}

fn feature_lists(manifest: &mut DocumentMut) -> impl Iterator<Item = (String, &mut Array)> {
    let features = manifest.get_mut("features").and_then(Item::as_table_mut);
    let features = features.into_iter().flat_map(|features| features.iter_mut());
    features.filter_map(|(name, list)| Some((name.get().to_owned(), list.as_array_mut()?)))
}

/// Has every feature turn `feature` on, so that it does not matter which a dependent asks for.
fn force(manifest: &mut DocumentMut, feature: &str) {
    manifest["features"]["default"].or_insert(value(Array::new()));
    for (_, list) in feature_lists(manifest).filter(|(name, _)| name != feature) {
        list.push(feature);
    }
}

/// To spare threads a lock, `watch` puts each waiting receiver in one of eight lists, by a generator
/// that no seed can reach. With one list they wake in the order of their waiting, in every run.
fn with_a_steady_watch(path: &Path, source: Vec<u8>) -> Vec<u8> {
    if !path.ends_with("sync/watch.rs") {
        return source;
    }
    String::from_utf8_lossy(&source).replace("thread_rng_n(8)", "thread_rng_n(1)").into()
}

/// An exploration preempts a task where tokio finds its budget spent. tokio 1.55 looks only once it
/// has a lock, so no task would stop between a check and an update. This looks first too, as earlier
/// versions do, and spends nothing.
fn with_a_stop_before_each_lock(path: &Path, source: Vec<u8>) -> Vec<u8> {
    if !path.ends_with("sync/batch_semaphore.rs") {
        return source;
    }
    let mut text = String::from_utf8_lossy(&source).into_owned();
    if let Some(at) = text.find("let result = match semaphore.poll_acquire(")
        && !text[..at].contains("coop::poll_proceed(")
    {
        text.insert_str(at, "drop(ready!(crate::task::coop::poll_proceed(cx))); ");
    }
    text.into()
}

/// cargo shows a path package's warnings, and only an attribute outranks `-D warnings`. It goes
/// on the first line, so that line numbers stay true.
fn without_warnings(path: &Path, source: Vec<u8>) -> Vec<u8> {
    match path.ends_with("src/lib.rs") {
        true => [b"#![allow(warnings)] ", &source[..]].concat(),
        false => source,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_script_is_bundled_with_its_package() {
        let crates = files::parent(env!("CARGO_MANIFEST_DIR").as_ref());
        for name in BUNDLED {
            let folder = if name == "phaseloop" { crates.join("..") } else { crates.join(name) };
            let has_it = FILES.iter().any(|(path, _)| *path == format!("{name}/build.rs"));
            assert_eq!(has_it, folder.join("build.rs").exists(), "link it in bundled/{name}");
        }
    }

    #[test]
    fn a_dependency_is_taken_from_the_workspace_with_both_lists_of_features() {
        let root = r#"workspace.dependencies.a = { version = "2", features = ["x"] }"#;
        let member = r#"dependencies.a = { workspace = true, features = ["y"] }"#;
        let [root, mut member] = [root, member].map(|text| text.parse::<DocumentMut>().unwrap());
        manifest::dependencies(&mut member)[0].inherit(&root["workspace"]);
        let entry = &member["dependencies"]["a"];
        assert_eq!(
            (entry["version"].as_str(), entry.get("workspace").is_some()),
            (Some("2"), false)
        );
        assert_eq!(entry["features"].as_array().unwrap().len(), 2);
    }
}
