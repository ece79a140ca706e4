//! Each refusal names the cause, and what to do.

use std::process::Command;

use crate::support::{ON_THE_LOOP, Printed, Project, TOKIO, checkout, package};

fn with_dependencies(name: &str, dependencies: &str) -> Project {
    Project::new(&[("Cargo.toml", &package(name, dependencies)), ("src/lib.rs", ON_THE_LOOP)])
}

/// Writes a package that calls itself tokio in the folder `../fork`.
fn add_fork(project: &Project) {
    let manifest = package("tokio", "\n[features]\nfull = []").replace("0.1.0", "1.99.0");
    project.write("../fork/Cargo.toml", &manifest);
    project.write("../fork/src/lib.rs", "");
}

#[test]
fn no_manifest() {
    Project::new(&[])
        .run("test")
        .exits(101)
        .says(&["could not find `Cargo.toml`", "--manifest-path"]);
    Project::new(&[])
        .run("test --manifest-path no/Cargo.toml")
        .exits(101)
        .says(&["does not exist"]);
}

#[test]
fn nothing_to_replace() {
    let project = with_dependencies("bare", "");
    project.run("test").exits(101).says(&["neither tokio nor phaseloop", "plain cargo"]);
}

#[test]
fn a_tokio_that_is_too_old() {
    let project = with_dependencies("old", "tokio = \"=1.37.0\"");
    project.run("test").exits(101).says(&["1.37.0 is too old", "1.38", "cargo update tokio"]);
    let project = with_dependencies("ancient", "tokio = \"0.2\"");
    project.run("test").exits(101).says(&["is too old", "Upgrade what uses it: ancient"]);
}

#[test]
fn a_tokio_from_git_or_a_patch() {
    let project = with_dependencies(
        "forked",
        &format!("{TOKIO}\n[patch.crates-io]\ntokio.path = \"../fork\""),
    );
    add_fork(&project);
    project.run("test").exits(101).says(&["from a path", "remove any `[patch]`"]);

    let fork = project.path("../fork").canonicalize().unwrap();
    for line in
        ["init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm fork"]
    {
        Printed::of(Command::new("git").args(line.split(' ')).current_dir(&fork)).exits(0);
    }
    let from_git = format!("tokio.git = \"file://{}\"", fork.display());
    project.write("Cargo.toml", &package("forked", &from_git));
    project.run("test").exits(101).says(&["from `git+file://", "Depend on a release"]);
}

#[test]
fn a_patch_that_cargo_does_not_use() {
    // The configuration's patch outranks ours, and is too old to be used itself.
    let project = with_dependencies("outranked", TOKIO);
    add_fork(&project);
    project.write("../fork/Cargo.toml", &package("tokio", ""));
    project.write(".cargo/config.toml", "[patch.crates-io]\ntokio.path = \"../fork\"");
    project
        .run("test")
        .exits(101)
        .says(&["did not use the patch", "Remove any `[patch]`"])
        .never_says("running");
}

#[test]
fn tokio_unstable() {
    let project = with_dependencies("unstable", "tokio = \"1\"");
    project.write(".cargo/config.toml", "[build]\nrustflags = [\"--cfg\", \"tokio_unstable\"]");
    project
        .run("check")
        .exits(101)
        .says(&["`--cfg tokio_unstable` is set", "RUSTFLAGS= cargo phaseloop"]);
}

#[test]
fn a_lock_file_that_is_out_of_date() {
    let project = with_dependencies("stale", "");
    project.plain_cargo("generate-lockfile");
    project.write("Cargo.toml", &package("stale", TOKIO));
    let before = project.files();
    project.run("tree").exits(0);
    project.run("tree --locked").exits(101).says(&["my project/Cargo.lock", "--locked"]);
    assert!(project.files() == before);
}

#[test]
fn phaseloops_own_hyper_feature() {
    let dependency =
        format!("phaseloop = {{ path = {:?}, features = [\"hyper\", \"tokio\"] }}", checkout());
    let project = with_dependencies("cyclic", &dependency);
    project.run("test").exits(101).says(&["`hyper` feature", "axum::serve"]);
}
