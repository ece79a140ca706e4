//! Misuse is a compile error at the right token.
//!
//! In the files of `ui/`, a line `// ^ text` expects one error whose message contains the text, at
//! the caret's column of the code line above. Any other error or warning fails the test.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Apart, because an error in expansion can keep the compiler from checking types.
const FILES: [&str; 2] = ["misuse", "types"];

#[test]
fn misuse_is_reported_at_the_right_token() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let package = Path::new(env!("CARGO_TARGET_TMPDIR")).join("macro-errors");
    fs::create_dir_all(package.join("tests")).unwrap();
    let manifest = format!(
        "package = {{ name = 'ui', edition = '2021' }}\n\
         dependencies.phaseloop.path = {root:?}\n\
         dependencies.phaseloop-macros.path = {:?}\n\
         [workspace]",
        root.join("crates/phaseloop-macros"),
    );
    fs::write(package.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root.join("Cargo.lock"), package.join("Cargo.lock")).unwrap();

    let mut expected = Vec::new();
    for name in FILES {
        let source = fs::read_to_string(root.join(format!("tests/macros/ui/{name}.rs"))).unwrap();
        expected.extend(expectations(name, &source));
        fs::write(package.join(format!("tests/{name}.rs")), source).unwrap();
    }

    let output = Command::new(env!("CARGO"))
        .args(["check", "--tests", "--offline", "--keep-going", "--quiet"])
        .args(["--message-format=short", "--color=never", "--target-dir=target"])
        .current_dir(&package)
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    let mut reported: Vec<_> =
        stderr.lines().filter_map(|line| line.strip_prefix("tests")?.get(1..)).collect();
    expected.retain(|(place, text)| {
        let found = reported.iter().position(|line| line.starts_with(place) && line.contains(text));
        found.map(|at| reported.remove(at)).is_none()
    });
    assert!(
        expected.is_empty() && reported.is_empty(),
        "missing: {expected:#?}\nunexpected: {reported:#?}\nall output:\n{stderr}"
    );
}

/// The start and a part of each line that the compiler should print.
fn expectations(name: &str, source: &str) -> Vec<(String, String)> {
    let expectation = |(line_above, line): (usize, &str)| {
        let (indent, text) = line.split_once("^ ").filter(|(indent, _)| indent.trim() == "//")?;
        Some((format!("{name}.rs:{line_above}:{}: error", indent.len() + 1), text.to_owned()))
    };
    let all: Vec<_> = source.lines().enumerate().filter_map(expectation).collect();
    assert!(!all.is_empty(), "{name}.rs expects nothing");
    all
}
