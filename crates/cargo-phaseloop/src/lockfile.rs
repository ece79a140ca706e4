//! What a lock file says of tokio, and what to do if that is no good.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cargo_metadata::semver::{Version, VersionReq};
use toml_edit::{DocumentMut, Item, Table};

use crate::manifest;
use crate::packages::{self, Packages};

const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";
const OLDEST_TOKIO: Version = Version::new(1, 38, 0);

pub(crate) struct Lockfile(DocumentMut);

struct Locked<'a> {
    name: &'a str,
    version: Version,
    /// `None` for a path.
    source: Option<&'a str>,
    table: &'a Table,
}

impl<'a> Locked<'a> {
    fn of(table: &'a Table) -> Option<Self> {
        let text = |key| table.get(key).and_then(Item::as_str);
        let version = text("version")?.parse().ok()?;
        Some(Self { name: text("name")?, version, source: text("source"), table })
    }

    fn depends_on(&self, other: &Self) -> bool {
        let entries = self.table.get("dependencies").and_then(Item::as_array);
        // An entry has a version only where the name alone would not tell.
        entries.into_iter().flatten().filter_map(|entry| entry.as_str()).any(|entry| {
            let mut words = entry.split(' ');
            words.next() == Some(other.name)
                && words.next().is_none_or(|version| version == other.version.to_string())
        })
    }

    /// Whether a package of ours takes its place.
    fn is_replaced(&self) -> bool {
        self.name == "tokio" && self.version.major >= 1 || packages::is_bundled(self.name)
    }
}

impl Lockfile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        manifest::read(path).map(Self)
    }

    pub(crate) fn text(&self) -> String {
        self.0.to_string()
    }

    fn packages(&self) -> impl Iterator<Item = Locked<'_>> {
        let tables = self.0.get("package").and_then(Item::as_array_of_tables);
        tables.into_iter().flatten().filter_map(Locked::of)
    }

    fn named<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Locked<'a>> {
        self.packages().filter(move |package| package.name == name)
    }

    fn dependents(&self, package: &Locked<'_>) -> String {
        let dependents = self.packages().filter(|it| it.depends_on(package));
        Vec::from_iter(dependents.map(|it| it.name).take(5)).join(", ")
    }

    /// The version of the project's tokio. `None` if it needs only phaseloop.
    pub(crate) fn tokio(&self) -> Result<Option<Version>> {
        let (current, ancient): (Vec<_>, Vec<_>) =
            self.named("tokio").partition(Locked::is_replaced);
        for tokio @ Locked { version, source, .. } in &current {
            if *source != Some(CRATES_IO) {
                bail!(
                    "this project takes tokio {version} from {}, and only a release from crates.io \
                     can be replaced. Depend on a release, and remove any `[patch]` for tokio. It \
                     is used by {}.",
                    source.map_or("a path".to_owned(), |source| format!("`{source}`")),
                    self.dependents(tokio)
                );
            }
            if *version < OLDEST_TOKIO {
                bail!(
                    "tokio {version} is too old: phaseloop needs {OLDEST_TOKIO} or later. Run \
                     `cargo update tokio`, after raising any requirement that holds it back."
                );
            }
        }
        if let Some(tokio) = ancient.first() {
            let message = format!(
                "tokio {} is too old to be replaced: phaseloop needs {OLDEST_TOKIO} or later. \
                 Upgrade what uses it: {}.",
                tokio.version,
                self.dependents(tokio)
            );
            // Beside a current one, it is most likely behind a feature that is off.
            if current.is_empty() {
                bail!(message);
            }
            eprintln!("warning: {message}");
        }
        if current.is_empty() && !self.has_phaseloop() {
            bail!(
                "neither tokio nor phaseloop is among this project's dependencies, so there is \
                 nothing to run on phaseloop. Use plain cargo, or add one of them."
            );
        }
        Ok(current.into_iter().next().map(|tokio| tokio.version))
    }

    /// The packages to patch. cargo would warn of a patch for any other.
    pub(crate) fn to_patch(&self) -> Vec<&str> {
        let is_used = |package: &Locked<'_>| {
            self.packages().any(|it| !it.is_replaced() && it.depends_on(package))
        };
        self.packages().filter(|it| it.is_replaced() && is_used(it)).map(|it| it.name).collect()
    }

    pub(crate) fn has_phaseloop(&self) -> bool {
        self.named("phaseloop").next().is_some()
    }

    /// `name@version` for the newest `name`, which is how `cargo update` is told of it.
    pub(crate) fn newest(&self, name: &str) -> Option<String> {
        let versions = self.named(name).filter(|it| !it.is_replaced()).map(|it| it.version);
        Some(format!("{name}@{}", versions.max()?))
    }

    /// To cargo an unused patch is only a warning, and the tests would pass on real tokio.
    pub(crate) fn check_patched(&self, expected: &[&str], packages: &Packages) -> Result<()> {
        let survivor = self.packages().find(|it| it.is_replaced() && it.source.is_some());
        let is_missing = |name: &&&str| {
            // Another patch has won, with a path: ours would have brought the facade.
            **name == "tokio" && self.named("phaseloop-tokio").next().is_none()
        };
        let name =
            survivor.as_ref().map(|it| it.name).or(expected.iter().find(is_missing).copied());
        let Some(name) = name else { return Ok(()) };
        let ours = manifest::read(&packages.folder(name).join("Cargo.toml"))?;
        let version = ours["package"]["version"].as_str().context("a package has a version")?;
        let instead = survivor.map_or(String::new(), |it| {
            format!(" It chose {} for {}.", it.version, self.dependents(&it))
        });
        bail!(
            "cargo did not use the patch that replaces {name} (version {version}), so the code \
             would not run on phaseloop.{instead} Remove any `[patch]` or `[replace]` for {name} \
             from cargo's configuration, and make sure that each requirement allows {version}."
        )
    }

    /// The packages that `before` has at a version that this lacks, as `name old -> new`.
    pub(crate) fn upgrades_from(&self, before: &Self) -> Vec<String> {
        let upgrade = |old: Locked<'_>| {
            let compatible: VersionReq = format!("^{}", old.version).parse().ok()?;
            let mut versions = self.named(old.name).map(|it| it.version);
            let new = versions.find(|it| compatible.matches(it)).filter(|it| *it != old.version)?;
            Some(format!("{} {} -> {new}", old.name, old.version))
        };
        before.packages().filter_map(upgrade).collect()
    }
}
