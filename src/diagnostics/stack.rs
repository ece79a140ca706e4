//! The calls from a task's poll down to some event, and which of them are in the user's code.
//!
//! std gives a backtrace's frames only as text, so they are parsed from that.

use std::backtrace::Backtrace;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::paths::within_library;
use crate::runtime::observe::Site;

/// The file and the function in which the loop calls a task's future, and the files of their callers.
const POLL_FILE: &str = "src/runtime/task/cell.rs";
const POLL_FUNCTION: &str = "runtime::task::cell::poll";
const POLL_CALLERS: [&str; 2] = ["task/scheduler/run.rs", "task/scheduler/probe.rs"];
/// Without debug information, only a function's name can tell that it is not the user's.
const KNOWN_LIBRARIES: [&str; 8] =
    ["core", "std", "alloc", "phaseloop", "tokio", "futures", "event_listener", "async_"];

/// Cheap to capture and to clone. Looking up names and lines waits for [`Self::frames`].
#[derive(Clone)]
pub(crate) struct Stack(Arc<Backtrace>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Phaseloop,
    Std,
    Library,
}

pub(super) struct Frame {
    pub(super) owner: Owner,
    function: String,
    /// `file:line:column`, if there is debug information.
    pub(super) line: Option<String>,
}

impl Frame {
    /// The line, or else the function.
    pub(super) fn label(&self) -> &str {
        self.line.as_deref().unwrap_or_else(|| self.function.trim_end_matches("::{{closure}}"))
    }

    /// Whether `module` names the frame's package, or one of its modules.
    pub(super) fn is_in(&self, module: &str) -> bool {
        self.label().split(|c: char| !c.is_alphanumeric() && c != '_').any(|name| name == module)
    }

    pub(super) fn package(&self) -> Option<&str> {
        self.label().split(['/', ':']).next()
    }

    fn owner_by_name(&self) -> Owner {
        let is_known = |name: &str| KNOWN_LIBRARIES.iter().any(|known| name.starts_with(known));
        match self.function.trim_start_matches(['<', '&']).split_once("::") {
            None | Some(("core" | "std" | "alloc", _)) => Owner::Std,
            Some(("phaseloop", _)) => Owner::Phaseloop,
            Some((name, _)) if is_known(name) || name.contains(' ') => Owner::Library,
            Some(_) => Owner::User,
        }
    }
}

impl Stack {
    pub(crate) fn capture() -> Self {
        Self(Arc::new(Backtrace::force_capture()))
    }

    /// The innermost line of the user's. For `sites` see [`Self::frames`].
    #[cfg(feature = "testing")]
    pub(crate) fn nearest_user_line(&self, sites: &[Site]) -> Option<String> {
        self.frames(sites).into_iter().filter(|it| it.owner == Owner::User).find_map(|it| it.line)
    }

    /// The frames within the running task, innermost first. The user's paths start where those of
    /// `sites` do, which is at the root of the workspace.
    pub(super) fn frames(&self, sites: &[Site]) -> Vec<Frame> {
        let mut calls = parse(&self.0.to_string());
        let own_root = calls.iter().find_map(|(_, line)| root_of(line.as_ref()?, POLL_FILE));
        let is_poll = |(function, line): &(String, Option<String>)| {
            function.contains(POLL_FUNCTION)
                || line.as_ref().is_some_and(|it| POLL_CALLERS.iter().any(|file| it.contains(file)))
        };
        let user_root = (calls.iter().filter_map(|(_, line)| line.as_ref()))
            .filter(|line| within_library(line).is_none())
            .find_map(|line| sites.iter().find_map(|site| root_of(line, site.file())))
            .filter(|root| !root.is_empty())
            .or_else(|| workspace_root(sites));
        calls.truncate(calls.iter().position(is_poll).unwrap_or(0));

        let classify = |(function, line): (String, Option<String>)| {
            let mut frame = Frame { owner: Owner::User, function, line: None };
            let Some(line) = line else {
                frame.owner = frame.owner_by_name();
                return frame;
            };
            let below = |root: &Option<String>| line.strip_prefix(root.as_deref()?);
            let own = below(&own_root).filter(|path| is_own_source(path));
            (frame.owner, frame.line) = match (own, within_library(&line)) {
                (Some(path), _) => (Owner::Phaseloop, Some(format!("phaseloop/{path}"))),
                (_, Some(path)) if is_std(path) => (Owner::Std, Some(path.into())),
                (_, Some(path)) => (Owner::Library, Some(path.into())),
                _ => (Owner::User, Some(below(&user_root).unwrap_or(&line).into())),
            };
            frame
        };
        calls.into_iter().map(classify).collect()
    }
}

/// Whether a path below phaseloop's own folder is that of a published crate's source.
fn is_own_source(path: &str) -> bool {
    let parts = Vec::from_iter(path.split('/'));
    matches!(parts[..], ["src", ..] | ["crates", _, "src", ..])
}

fn is_std(path: &str) -> bool {
    ["library/core/", "library/std/", "library/alloc/"].iter().any(|it| path.starts_with(it))
}

/// What comes before `file` in `line`.
fn root_of(line: &str, file: &str) -> Option<String> {
    let (root, _) = line.rsplit_once(&format!("{}:", file.replace('\\', "/")))?;
    Some(root.to_owned()).filter(|root| root.is_empty() || root.ends_with('/'))
}

/// For a stack that passes through none of `sites`: the folder, from the current one up, that has one.
fn workspace_root(sites: &[Site]) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let files = || sites.iter().map(|site| Path::new(site.file())).filter(|it| it.is_relative());
    let root = here.ancestors().find(|folder| files().any(|file| folder.join(file).exists()))?;
    Some(root.to_string_lossy().replace('\\', "/") + "/")
}

/// Each call's function and absolute `file:line:column`.
fn parse(backtrace: &str) -> Vec<(String, Option<String>)> {
    // std prints a path below the current folder from there on.
    let here = std::env::current_dir().unwrap_or_default();
    let mut calls: Vec<(String, Option<String>)> = Vec::new();
    for text in backtrace.lines().map(str::trim) {
        match (text.strip_prefix("at "), calls.last_mut()) {
            (Some(line), Some(call)) => {
                let line: PathBuf = here.join(Path::new(line)).components().collect();
                call.1 = Some(line.to_string_lossy().replace('\\', "/"));
            }
            _ => {
                let numbered = text.split_once(": ").filter(|(n, _)| n.parse::<u32>().is_ok());
                calls.push((numbered.map_or(text, |(_, function)| function).to_owned(), None));
            }
        }
    }
    calls
}
