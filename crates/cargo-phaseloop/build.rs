//! Compiles the files under `bundled` into the program, so that it needs no checkout.
//!
//! In the repository those are symbolic links, which `cargo package` replaces with what they point
//! to. A manifest there is not called `Cargo.toml`, because cargo would leave its folder out.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=bundled");
    let mut files = Vec::new();
    list(Path::new("bundled"), &mut files)?;
    files.sort();

    let mut code = String::from("&[\n");
    for file in &files {
        let name = file.strip_prefix("bundled").expect("it was found there");
        let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/", {file:?})"#);
        let _ = writeln!(code, "({name:?}, include_bytes!({path})),");
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("bundled.rs"), code + "]")
}

fn list(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    fs::read_dir(path)?.try_for_each(|entry| list(&entry?.path(), files))
}
