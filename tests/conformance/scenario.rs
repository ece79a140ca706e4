//! A scenario, and how to read one from JSON.

use std::fs;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;

pub(crate) struct Scenario {
    pub(crate) name: String,
    pub(crate) main: Body,
    pub(crate) expect: Vec<String>,
}

pub(crate) type Body = Rc<[Op]>;

#[derive(Debug)]
pub(crate) enum Op {
    Log(String),
    Now,
    Busy(u64),
    Schedule(Callback),
    Cancel(String),
    Refresh(String),
    Await(Source),
    Wait(String),
    Fire(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Callback {
    pub(crate) source: Source,
    pub(crate) id: Option<String>,
    pub(crate) unref: bool,
    pub(crate) body: Body,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    Tick,
    Micro,
    Immediate,
    Io,
    Close,
    Timeout { ms: u64 },
    Interval { ms: u64, times: u64 },
}

pub(crate) fn read(path: &Path) -> Vec<Scenario> {
    let lines =
        fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let parse = |line| {
        let json: Value = serde_json::from_str(line).unwrap();
        Scenario {
            name: text(&json["name"]),
            main: body(&json["main"]),
            expect: json["expect"]
                .as_array()
                .expect("a scenario has `expect`")
                .iter()
                .map(text)
                .collect(),
        }
    };
    lines.lines().filter(|line| !line.trim().is_empty()).map(parse).collect()
}

fn text(json: &Value) -> String {
    json.as_str().expect("a string").to_owned()
}

fn number(json: &Value) -> u64 {
    json.as_u64().expect("a whole number")
}

fn body(json: &Value) -> Body {
    json.as_array().expect("a list of ops").iter().map(op).collect()
}

fn op(json: &Value) -> Op {
    match text(&json["op"]).as_str() {
        "log" => Op::Log(text(&json["label"])),
        "now" => Op::Now,
        "busy" => Op::Busy(number(&json["ms"])),
        "cancel" => Op::Cancel(text(&json["id"])),
        "refresh" => Op::Refresh(text(&json["id"])),
        "await" => Op::Await(source(&text(&json["on"]), json)),
        "wait" => Op::Wait(text(&json["event"])),
        "fire" => Op::Fire(text(&json["event"])),
        name => Op::Schedule(Callback {
            source: source(name, json),
            id: json.get("id").map(text),
            unref: json["unref"] == true,
            body: body(&json["body"]),
        }),
    }
}

fn source(name: &str, json: &Value) -> Source {
    match name {
        "tick" => Source::Tick,
        "micro" => Source::Micro,
        "immediate" => Source::Immediate,
        "io" => Source::Io,
        "close" => Source::Close,
        "timeout" => Source::Timeout { ms: number(&json["ms"]) },
        "interval" => Source::Interval { ms: number(&json["ms"]), times: number(&json["times"]) },
        _ => panic!("unknown op `{name}`"),
    }
}
