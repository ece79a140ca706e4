//! Reading and editing `Cargo.toml`.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike, value};

use crate::files;

const DEPENDENCY_TABLES: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
];

pub(crate) fn read(path: &Path) -> Result<DocumentMut> {
    files::read(path)?.parse().with_context(|| format!("cannot parse {path:?}"))
}

pub(crate) fn package_name(manifest: &DocumentMut) -> Option<&str> {
    manifest.get("package")?.get("name")?.as_str()
}

/// The table at `key`, which is made if need be.
pub(crate) fn table<'a>(parent: &'a mut Item, key: &str) -> &'a mut Item {
    let empty = match parent.is_table() {
        true => Item::Table(Table::new()),
        false => value(InlineTable::new()),
    };
    parent[key].or_insert(empty)
}

/// An entry of a table of dependencies or patches.
pub(crate) struct Dependency<'a> {
    key: String,
    item: &'a mut Item,
}

impl Dependency<'_> {
    pub(crate) fn get(&self, field: &str) -> Option<&str> {
        self.item.get(field)?.as_str()
    }

    /// The name of the package, whatever the dependent calls it.
    pub(crate) fn package(&self) -> &str {
        // The keys of `[replace]` have a version too.
        self.get("package").or(self.key.split([':', '@']).next()).unwrap_or_default()
    }

    pub(crate) fn fields(&mut self) -> &mut dyn TableLike {
        if let Some(version) = self.item.as_str() {
            *self.item = value(InlineTable::from_iter([("version", version)]));
        }
        self.item.as_table_like_mut().expect("cargo has accepted the manifest")
    }

    /// Replaces `workspace = true` with what `workspace` says of this dependency.
    pub(crate) fn inherit(&mut self, workspace: &Item) {
        if self.fields().remove("workspace").is_none() {
            return;
        }
        let mut item = workspace["dependencies"][&self.key].clone();
        for (key, field) in (Dependency { key: String::new(), item: &mut item }).fields().iter() {
            match (self.fields().get_mut(key).and_then(Item::as_array_mut), field.as_array()) {
                (Some(own), Some(inherited)) => own.extend(inherited.iter().cloned()),
                _ => drop(self.fields().insert(key, field.clone())),
            }
        }
    }

    pub(crate) fn point_at(&mut self, folder: &Path) {
        let fields = self.fields();
        for source in ["git", "branch", "tag", "rev"] {
            fields.remove(source);
        }
        fields.insert("path", value(files::text(folder)));
    }
}

fn entries(item: &mut Item) -> impl Iterator<Item = (String, &mut Item)> {
    let entries = item.as_table_like_mut().into_iter().flat_map(TableLike::iter_mut);
    entries.map(|(key, item)| (key.get().to_owned(), item))
}

/// Every dependency, of any kind and platform, with those of the workspace and its patches.
pub(crate) fn dependencies(manifest: &mut DocumentMut) -> Vec<Dependency<'_>> {
    let is_table = |key: &str| DEPENDENCY_TABLES.contains(&key);
    let mut tables = Vec::new();
    for (key, item) in entries(manifest.as_item_mut()) {
        match key.as_str() {
            "target" => {
                let nested = entries(item).flat_map(|(_, platform)| entries(platform));
                tables.extend(nested.filter(|(key, _)| is_table(key)));
            }
            "workspace" => tables.extend(entries(item).filter(|(key, _)| is_table(key))),
            "patch" => tables.extend(entries(item)),
            _ if key == "replace" || is_table(&key) => tables.push((key, item)),
            _ => {}
        }
    }
    let all = tables.into_iter().flat_map(|(_, table)| entries(table));
    all.map(|(key, item)| Dependency { key, item }).collect()
}

/// Takes out all that only the package's own tests and examples need.
pub(crate) fn keep_only_the_library(manifest: &mut DocumentMut) {
    for key in ["dev-dependencies", "test", "example", "bench", "bin", "workspace", "profile"] {
        manifest.remove(key);
    }
    for (_, platform) in manifest.get_mut("target").into_iter().flat_map(entries) {
        platform.as_table_like_mut().map(|platform| platform.remove("dev-dependencies"));
    }
}

/// The names that `--features` accepts: those of `[features]`, and of each optional dependency
/// that no feature names with `dep:`.
pub(crate) fn feature_names(manifest: &mut DocumentMut) -> Vec<String> {
    let features = manifest.get("features").and_then(Item::as_table_like);
    let features = Vec::from_iter(features.into_iter().flat_map(TableLike::iter));
    let mut names = Vec::from_iter(features.iter().map(|(name, _)| name.to_string()));
    let lists = features.iter().filter_map(|(_, list)| list.as_array()).flatten();
    let hidden = lists.filter_map(|entry| Some(entry.as_str()?.strip_prefix("dep:")?.to_owned()));
    let hidden = Vec::from_iter(hidden);
    for Dependency { key, item } in dependencies(manifest) {
        let is_optional = item.get("optional").and_then(Item::as_bool) == Some(true);
        if is_optional && !hidden.contains(&key) && !names.contains(&key) {
            names.push(key);
        }
    }
    names
}
