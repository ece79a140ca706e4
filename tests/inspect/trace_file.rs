//! Reads a trace back, as strictly as any viewer does.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

/// A path in the temporary folder, removed when dropped.
pub(crate) struct TempPath(pub(crate) PathBuf);

impl TempPath {
    pub(crate) fn new(name: &str) -> Self {
        Self(std::env::temp_dir().join(format!("phaseloop-{}-{name}.json", std::process::id())))
    }

    pub(crate) fn read(&self) -> Trace {
        let events: Vec<Value> = serde_json::from_slice(&std::fs::read(&self.0).unwrap()).unwrap();
        Trace::new(events)
    }
}

impl Drop for TempPath {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) events: Vec<Value>,
    /// Each slice as `outer > inner`, in the order of starting.
    pub(crate) slices: Vec<String>,
    /// Each arrow as `why: from -> to`, in the order of ending.
    pub(crate) arrows: Vec<String>,
    /// The slices and arrows that never end.
    pub(crate) unfinished: usize,
    pub(crate) tracks: Vec<String>,
}

impl Trace {
    fn new(events: Vec<Value>) -> Self {
        let mut trace = Self::default();
        let mut tracks: HashMap<_, (Vec<&str>, f64)> = HashMap::new();
        let mut tails = HashMap::new();
        for event in &events[1..] {
            let track = (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap());
            let (open, time) = tracks.entry(track).or_default();
            assert!(std::mem::replace(time, event["ts"].as_f64().unwrap()) < *time, "{event}");
            let name = event["name"].as_str().unwrap_or_default();
            // Tasks without a name go by their site.
            let name = if name.starts_with("inspect/") { "HERE" } else { name };
            match event["ph"].as_str().unwrap() {
                "B" => {
                    open.push(name);
                    trace.slices.push(open.join(" > "));
                }
                "E" => _ = open.pop().expect("a slice ends that did not begin"),
                "s" => assert!(tails.insert(&event["id"], *open.last().unwrap()).is_none()),
                "f" => {
                    let (from, to) = (tails.remove(&event["id"]).unwrap(), open.last().unwrap());
                    trace.arrows.push(format!("{name}: {from} -> {to}"));
                }
                _ if name == "thread_name" => {
                    trace.tracks.push(event["args"]["name"].as_str().unwrap().into());
                }
                _ => assert_eq!(name, "process_name"),
            }
        }
        trace.unfinished = tails.len() + tracks.values().map(|(open, _)| open.len()).sum::<usize>();
        Self { events, ..trace }
    }

    /// How many slices have this name.
    pub(crate) fn count(&self, name: &str) -> usize {
        self.events.iter().filter(|event| event["ph"] == "B" && event["name"] == name).count()
    }
}
