//! The top-level modules of `src` import one another in no circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Graph = BTreeMap<String, BTreeSet<String>>;

/// A file's code, without its comments and its unit tests.
fn code_of(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    Vec::from_iter(lines.take_while(|line| *line != "mod tests {")).join("\n")
}

/// The code of a module and all below it. `super::` from its top file means the crate's root.
fn code_below(path: &Path, is_top: bool) -> String {
    if path.is_file() {
        let code = if path.ends_with("tests.rs") { String::new() } else { code_of(path) };
        return if is_top { code.replace("\nuse super::", "\nuse crate::") } else { code };
    }
    let entries = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
    entries.map(|entry| code_below(&entry, is_top && entry.ends_with("mod.rs"))).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|it| !it.is_empty())
}

/// The first name of each path that starts at the crate's root, also within `crate::{..}`.
fn roots_named_in(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut is_at_start) = (0, true);
        for (at, letter) in path.char_indices() {
            match letter {
                '{' => depth += 1,
                '}' => depth -= 1,
                ',' => is_at_start = depth == 1,
                _ if is_at_start && !letter.is_whitespace() => {
                    names.extend(words(&path[at..]).next());
                    is_at_start = false;
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    names
}

fn imports() -> Graph {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for path in fs::read_dir(&src).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        modules.insert(name, code_below(&path, true));
    }
    // `crate::spawn` is an import of the module that the root takes `spawn` from.
    let root = modules.remove("lib").unwrap();
    let mut homes = BTreeMap::from_iter(modules.keys().map(|name| (name.as_str(), name.as_str())));
    for export in root.split("pub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let home = names.next().unwrap();
        names.for_each(|name| _ = homes.entry(name).or_insert(home));
    }
    let imports_of = |(name, code): (&String, &String)| {
        let used = roots_named_in(code).into_iter().filter_map(|root| homes.get(root));
        (name.clone(), used.filter(|home| *home != name).map(ToString::to_string).collect())
    };
    modules.iter().map(imports_of).collect()
}

/// Takes off modules that import nothing or that nothing imports, until only circles are left.
fn circles(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|used| used.retain(|name| before.contains_key(name)));
        graph.retain(|name, used| !used.is_empty() && before.values().any(|it| it.contains(name)));
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn no_import_circle_joins_top_level_modules() {
    let circles = circles(imports());
    assert!(circles.is_empty(), "these modules import one another in a circle: {circles:#?}");
}

#[test]
fn an_import_from_the_lowest_layer_upwards_would_be_found() {
    let mut graph = imports();
    assert!(graph["event_loop"].contains("runtime") && graph["runtime"].contains("util"));
    graph.get_mut("util").unwrap().insert("event_loop".into());
    assert!(circles(graph).contains_key("util"));
    assert_eq!(roots_named_in("use crate::{a::{b, c}, d}; crate::e::f(x, y)"), ["a", "d", "e"]);
}
