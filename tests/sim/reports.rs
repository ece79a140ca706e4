//! Reports, dumps and traces speak of hosts.

use phaseloop::net::TcpStream;
use phaseloop::sim::{self, Faults};
use phaseloop::time::sleep;
use serde_json::Value;

use crate::support::*;

#[test]
fn a_panic_and_a_dump_name_the_host() {
    let outcome = simulation().check(|| async {
        echo_host("web");
        sleep(ms(1)).await;
        let dump = phaseloop::health::dump().to_string();
        assert!(dump.contains(" on web (tests/sim/support.rs:"), "{dump}");
        idle_host("db").spawn(async { panic!("on purpose") });
        sleep(ms(1)).await;
    });
    assert!(outcome.report().contains(" on db (tests/sim/reports.rs:"), "{outcome}");
}

#[test]
fn the_timeline_shows_messages_faults_and_restarts_by_host() {
    let outcome = simulation().explore(500).check(|| async {
        let db = echo_host("db");
        let mut stream = TcpStream::connect("db:7").await.unwrap();
        round_trip(&mut stream).await.unwrap();
        let chaos = sim::chaos(&[db], Faults::POWER);
        sleep(ms(10)).await;
        drop(chaos);
        round_trip(&mut stream).await.unwrap();
    });
    let timeline = outcome.report().split("timeline").nth(1).unwrap();
    let mut rest = timeline;
    for line in [
        "db: boots",
        "test -> db: a connect to port 7",
        "test -> db: 1 byte(s) \"x\"",
        "db: without power",
        "db: boots",
        "db -> test: a reset",
    ] {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("no {line:?} in {timeline}")).1;
    }
    assert!(!timeline.contains("checkpoint"), "{timeline}");
}

#[test]
#[ignore = "another test runs it"]
fn traced_program() {
    simulate(|| async {
        let db = echo_host("db");
        let mut stream = TcpStream::connect("db:7").await?;
        let split = sim::partition(&[db], &[sim::current()]);
        phaseloop::set_timeout(ms(10), || drop(split));
        round_trip(&mut stream).await
    });
}

#[test]
fn a_trace_has_a_track_for_each_host_with_arrows_and_spans() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("trace.json");
    let mut program = std::process::Command::new(std::env::current_exe().unwrap());
    program.args(["--ignored", "--exact", "reports::traced_program"]).env("PHASELOOP_TRACE", &path);
    assert!(program.output().unwrap().status.success());
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text.lines().map(|line| line.trim_matches(['[', ']', ',', ' ']));
    let events = Vec::from_iter(lines.filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    let track = |name: &str| &events.iter().find(|it| it["args"]["name"] == name).unwrap()["pid"];
    let find = |kind: &str, category: &str| {
        let found = events.iter().filter(|it| it["ph"] == kind && it["cat"] == category);
        Vec::from_iter(found.map(|it| (&it["pid"], it["ts"].as_f64().unwrap() as u64 / 1000)))
    };
    let (db, body) = (track("host db"), track("host test"));
    assert_eq!((find("b", "fault"), find("e", "fault")), (vec![(db, 2)], vec![(db, 12)]));
    assert_eq!(find("s", "message"), [(body, 0), (body, 2), (db, 13)]);
    assert_eq!(find("f", "message"), [(db, 1), (db, 13), (body, 14)]);
}
