use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The same for most projects, so that it is built once.
pub(crate) const TOKIO: &str = r#"tokio = { version = "1", features = ["full"] }"#;

/// A test that fails on real tokio.
pub(crate) const ON_THE_LOOP: &str = r#"
#[tokio::test]
async fn on_the_loop() {
    assert!(std::any::type_name::<tokio::time::Sleep>().starts_with("phaseloop"));
}
"#;

pub(crate) fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub(crate) fn package(name: &str, dependencies: &str) -> String {
    format!(
        "[package]\nname = {name:?}\nversion = \"0.1.0\"\nedition = \"2021\"\n\n\
         [dependencies]\n{dependencies}\n"
    )
}

/// A project in a folder that has a space in its name.
pub(crate) struct Project(TempDir);

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.path("")).unwrap();
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// One library that depends on tokio.
    pub(crate) fn library(name: &str, source: &str) -> Self {
        Self::new(&[("Cargo.toml", &package(name, TOKIO)), ("src/lib.rs", source)])
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("my project").join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Every file in and beside the project.
    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut paths) = (BTreeMap::new(), vec![self.0.path().to_owned()]);
        while let Some(path) = paths.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => drop(files.insert(path.clone(), fs::read(path).unwrap())),
            }
        }
        files
    }

    fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(line).unwrap()).current_dir(self.path("")).stdin(Stdio::null());
        // It lies in this workspace, which the projects must not be taken for members of.
        command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects"));
        command.envs([("CARGO_PROFILE_DEV_DEBUG", "false"), ("CARGO_INCREMENTAL", "0")]);
        command.envs([("RUST_BACKTRACE", "0"), ("CARGO_TERM_COLOR", "never")]);
        command.env_remove("RUSTFLAGS").env_remove("CARGO_ENCODED_RUSTFLAGS");
        command
    }

    pub(crate) fn tool(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_cargo-phaseloop"), &format!("phaseloop {line}"))
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Printed {
        Printed::of(&mut self.tool(line))
    }

    #[track_caller]
    pub(crate) fn plain_cargo(&self, line: &str) {
        Printed::of(&mut self.command(env!("CARGO"), line)).exits(0);
    }
}

/// How a command ended, and all that it printed.
pub(crate) struct Printed {
    code: Option<i32>,
    pub(crate) text: String,
}

impl Printed {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        Self { code: output.status.code(), text }
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    /// Asserts that the parts come in this order.
    #[track_caller]
    pub(crate) fn says(self, parts: &[&str]) -> Self {
        let mut rest = self.text.as_str();
        for part in parts {
            let found = rest.split_once(part);
            rest = found.unwrap_or_else(|| panic!("no {part:?} in its place:\n{}", self.text)).1;
        }
        self
    }

    #[track_caller]
    pub(crate) fn never_says(self, part: &str) -> Self {
        assert!(!self.text.contains(part), "{part:?} in:\n{}", self.text);
        self
    }
}
