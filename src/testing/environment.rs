//! The options that a test attribute takes from the environment, where it has none of its own.

use std::env;

use super::{Order, Runner};

/// What an attribute knows of the function under it.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct TestAttribute {
    /// `#[tokio::test]`, as opposed to `#[phaseloop::test]`.
    pub is_tokio: bool,
    pub should_panic: bool,
    pub package: Option<&'static str>,
    pub krate: Option<&'static str>,
    /// The name of the program, if the test is in one.
    pub binary: Option<&'static str>,
}

impl Runner {
    /// The options with which an attribute starts, before its own.
    #[doc(hidden)]
    #[track_caller]
    pub fn for_attribute(attribute: TestAttribute) -> Self {
        let mut runner = Self::from_environment();
        runner.attribute = Some(attribute);
        if attribute.should_panic {
            // Its first run is meant to fail, and that would end the search.
            runner.runs = None;
        }
        // tokio promises no order among tasks.
        let usual =
            if attribute.is_tokio && runner.runs.is_some() { Order::Any } else { Order::Node };
        let order = read("PHASELOOP_ORDER", "`any` or `node`", |word| match word {
            "any" => Some(Order::Any),
            "node" => Some(Order::Node),
            _ => None,
        });
        runner.order(order.unwrap_or(usual))
    }

    #[track_caller]
    pub(super) fn from_environment() -> Self {
        let mut runner = Self::new();
        runner.runs = read("PHASELOOP_EXPLORE", "a whole number from 1 up", |text| {
            number(text).filter(|runs| *runs > 0)?.try_into().ok()
        });
        let setters = [
            ("PHASELOOP_SEED", Self::seed as fn(Self, u64) -> Self),
            ("PHASELOOP_STALL_MS", Self::stall_ms),
            ("PHASELOOP_TIMEOUT_MS", Self::timeout_ms),
        ];
        for (name, set) in setters {
            if let Some(value) = read(name, "a whole number", number) {
                runner = set(runner, value);
            }
        }
        let allows = read("PHASELOOP_ALLOW_TASK_PANICS", "`1` or `0`", |word| match word {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        });
        runner.allow_task_panics(allows == Some(true))
    }
}

fn number(text: &str) -> Option<u64> {
    text.replace('_', "").parse().ok()
}

/// An empty variable counts as unset. A bad one fails the test, which must not pass unexplored.
#[track_caller]
fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let typed = env::var_os(name)?;
    let text = typed.to_string_lossy().to_lowercase();
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\'');
    if text.is_empty() {
        return None;
    }
    let value = parse(text);
    assert!(value.is_some(), "{name} must be {expected}, and is {typed:?}");
    value
}
