//! Every row and its target. A job names a workload in `sampler/src/workloads`.

use crate::peers::LIBUV;
use crate::row::Against::{self, Best, BestOnEpoll, Peer};
use crate::row::{Row, Unit};

const TOKIO: Against = Peer("tokio");

pub(crate) fn rows() -> Vec<Row> {
    let core = scheduler().into_iter().chain(timers_and_loop()).collect();
    let groups = [
        ("everyday", everyday()),
        ("core", core),
        ("registered", scheduler().into_iter().map(with_idle_sources).collect()),
        ("io", io()),
        ("entries", entries()),
        ("shapes", shapes()),
        ("sync", sync()),
        ("channels", channels()),
        ("scale", scale()),
        ("programs", programs()),
        ("memory", memory()),
    ];
    let named = |(group, rows): (&'static str, Vec<Row>)| {
        rows.into_iter().map(move |row| Row { name: format!("{group}/{}", row.name), ..row })
    };
    groups.into_iter().flat_map(named).collect()
}

fn with_idle_sources(row: Row) -> Row {
    Row { job: format!("{} --background", row.job), ..row }
}

/// Programs as people write them. Each runtime uses its own channels, files and pool.
fn everyday() -> Vec<Row> {
    let beside_tokio =
        |name, job, factor| Row { all_peers: false, ..Row::new(name, job).times(factor, TOKIO) };
    vec![
        beside_tokio("actor", "channels/actor --size 50", 3.0).charted(),
        beside_tokio("pipeline", "channels/pipeline --size 5", 4.0).charted(),
        beside_tokio("workers", "channels/workers --size 200", 5.0).charted(),
        beside_tokio("read-3KB", "files/read --size 3000 --two-cores", 2.5).charted(),
        beside_tokio("read-in-8KiB", "files/chunks --size 4194304 --two-cores", 5.0).charted(),
        beside_tokio("lines", "files/lines --size 50000 --two-cores", 2.0).charted(),
        beside_tokio("metadata", "files/metadata --two-cores", 2.5).charted(),
        beside_tokio("small-writes", "files/writes --size 1000 --two-cores", 10.0),
        beside_tokio("append", "files/append --two-cores", 1.0),
        beside_tokio("copy", "files/copy --size 65536 --two-cores", 1.0),
        beside_tokio("copy-stream", "files/copy-stream --size 1048576 --two-cores", 1.0),
        beside_tokio("list-folder", "files/list --size 1000 --two-cores", 1.0),
        beside_tokio("walk-folder", "files/walk --size 1000 --two-cores", 1.0).charted(),
        beside_tokio("stdout-flush", "files/stdout --two-cores", 1.0),
        beside_tokio("stdout-flush-one-core", "files/stdout", 1.0),
        beside_tokio("spawn-blocking", "threads/spawn-blocking --two-cores", 2.0).charted(),
        beside_tokio("spawn-blocking-one-core", "threads/spawn-blocking --size 1", 1.0),
        beside_tokio("sparse-calls-cpu", "threads/sparse-calls --size 300 --two-cores", 1.0),
        beside_tokio("thread-sends", "threads/channel --size 200000 --two-cores", 1.0).charted(),
        beside_tokio("thread-sends-one-core", "threads/channel --size 200000", 1.0),
    ]
}

fn scheduler() -> Vec<Row> {
    vec![
        Row::new("spawn-join", "tasks/spawn-join --size 1000").times(2.5, Best),
        Row::new("spawn-join-1M", "tasks/spawn-join --size 1000000").times(2.0, Best),
        Row::new("spawn-chain", "tasks/spawn-chain --size 20000").times(3.0, Best),
        Row::new("self-wake", "tasks/self-wake").times(2.0, Best),
        Row::new("self-wake-1000", "tasks/self-wake --size 1000").times(2.0, Best),
        Row::new("ping-pong", "sync/ping-pong").times(2.5, Best),
        Row::new("timeout", "timers/timeout").times(2.5, Best),
    ]
}

fn timers_and_loop() -> Vec<Row> {
    vec![
        Row::new("timer-create-drop", "timers/create-drop --size 0").times(1.5, Best),
        Row::new("timer-create-drop-1M", "timers/create-drop --size 1000000").times(1.5, Best),
        Row::new("timer-fire-cpu", "timers/dense --size 16000").times(1.0, Best),
        Row::new("timer-lateness", "timers/lateness")
            .times(10.0, TOKIO)
            .showing("us", Unit::cost("µs")),
        Row::new("paused-sleep", "paused/sleep").times(4.0, TOKIO),
        Row::new("paused-sleep-10000", "paused/sleep --size 10000").times(2.0, TOKIO),
        Row::new("start-up", "tasks/start-up").times(2.0, Peer("smol")),
        Row::new("turn", "entries/yield-now --background").times(1.5, TOKIO),
        Row::new("remote-wake", "threads/wake").times(1.0, TOKIO),
        Row::new("spawn-blocking", "threads/spawn-blocking").times(1.0, TOKIO),
    ]
}

fn io() -> Vec<Row> {
    let row = |name, job| Row::new(name, job).times(1.0, BestOnEpoll);
    vec![
        row("echo-1", "net/echo"),
        row("echo-100", "net/echo --size 100").charted(),
        row("echo-5000", "net/echo --size 5000"),
        row("bulk-64KiB", "net/bulk"),
        row("udp", "net/udp"),
        row("accept", "net/accept --size 50"),
        row("read-file-4KiB", "system/read-file --size 4096"),
        row("read-file-1MiB", "system/read-file --size 1048576"),
        row("spawn-blocking-100", "threads/spawn-blocking --size 100"),
        row("child", "system/child"),
    ]
}

fn entries() -> Vec<Row> {
    vec![
        Row::new("next-tick", "entries/next-tick --size 1000"),
        Row::new("spawn-immediate", "entries/immediate --size 1000"),
        Row::new("spawn-eager", "entries/eager --size 1000"),
        Row::new("spawn-detached", "tasks/spawn-detach --size 1000"),
        Row::new("spawn-from-main", "tasks/spawn-join --size 1000 --in-main"),
        Row::new("self-wake-in-main", "tasks/self-wake-inline --in-main"),
        Row::new("yield-to-next-tick", "entries/yield-tick"),
        Row::new("yield-to-microtask", "entries/yield-microtask"),
        Row::new("yield-now", "entries/yield-now"),
        Row::new("yield-now-1000", "entries/yield-now --size 1000"),
        Row::new("abort", "entries/abort --size 1000"),
        Row::new("sleep-reset-later", "entries/reset"),
        Row::new("sleep-reset-later-10000", "entries/reset --size 10000"),
        Row::new("sleep-reset-earlier", "entries/reset-earlier"),
        Row::new("sparse-timers-cpu", "timers/sparse --size 400"),
        Row::new("set-timeout-cancel", "entries/clear-timeout --size 1000"),
        Row::new("set-timeout-fire", "paused/set-timeout --size 1000"),
        Row::new("set-interval", "paused/set-interval"),
        Row::new("set-interval-1000", "paused/set-interval --size 1000"),
        Row::new("interval", "paused/interval"),
        Row::new("idle-hook", "entries/hooks").times(1.0, Peer(LIBUV)),
        Row::new("all-hooks", "entries/hooks --size 3").times(1.0, Peer(LIBUV)),
        Row::new("handle-spawn", "entries/handle-spawn"),
        Row::new("handle-spawn-1000", "entries/handle-spawn --size 1000"),
        Row::new("wakeup", "entries/wakeup"),
        Row::new("remote-wake-registered", "threads/wake --background"),
        Row::new("spawn-blocking-registered", "threads/spawn-blocking --background"),
        Row::new("turn-by-hand", "entries/turn"),
        Row::new("turn-by-hand-registered", "entries/turn --background"),
        Row::new("start-up-with-timer", "timers/start-up"),
        Row::new("test-attribute", "entries/test"),
    ]
}

fn shapes() -> Vec<Row> {
    let shapes = ["8B", "128B", "1KiB", "8KiB", "64KiB", "align-64", "align-4096", "many-types"];
    shapes.map(|shape| Row::new(shape, format!("shapes/{shape} --size 1000"))).into()
}

fn sync() -> Vec<Row> {
    vec![
        Row::new("ping-pong-1000", "sync/ping-pong --size 1000"),
        Row::new("ring-ping-pong", "sync/ring-ping-pong").times(2.5, Best),
        Row::new("mpsc-ping-pong", "sync/mpsc-ping-pong"),
        Row::new("mpsc-stream", "sync/mpsc-fan-in"),
        Row::new("mpsc-fan-in-100", "sync/mpsc-fan-in --size 100"),
        Row::new("oneshot", "sync/oneshot --size 1000"),
        Row::new("mutex-100", "sync/mutex --size 100"),
        Row::new("select-idle-accept", "net/select"),
        Row::new("join-all-30-sleeps", "paused/join-all --size 30"),
        Row::new("unordered-tasks", "sync/unordered-tasks --size 1000"),
        Row::new("unordered-sleeps", "paused/unordered --size 1000"),
        Row::new("unordered-timeouts", "timers/unordered --size 1000"),
    ]
}

/// Every primitive of `phaseloop::sync` beside tokio's, by its number of tasks, stages or values.
fn channels() -> Vec<Row> {
    const MILLION: usize = 1_000_000;
    let workloads: [(&str, &[usize]); 18] = [
        ("actor", &[1, 10_000]),
        ("actor-backlogged", &[50]),
        ("pipeline", &[1, 100]),
        ("pipeline-4KiB", &[5]),
        ("workers", &[MILLION]),
        ("fan-in", &[100, MILLION]),
        ("burst", &[10, MILLION]),
        ("batches", &[256]),
        ("create", &[1]),
        ("oneshot", &[1000, MILLION]),
        ("watch", &[1, 1000, MILLION]),
        ("broadcast", &[1, 1000, MILLION]),
        ("free-mutex", &[1]),
        ("mutex", &[2, 1000, MILLION]),
        ("rwlock", &[2, 1000]),
        ("notify", &[2, MILLION]),
        ("barrier", &[100]),
        ("cancel", &[1000, MILLION]),
    ];
    let rows = |(name, sizes): (&'static str, &'static [usize])| {
        let row = move |size| {
            Row::new(format!("{name}/{size}"), format!("channels/{name} --size {size}"))
        };
        sizes.iter().map(row)
    };
    workloads.into_iter().flat_map(rows).collect()
}

/// Series of sizes, each ten times the last.
fn scale() -> Vec<Row> {
    let series = [
        ("spawn-join", "tasks/spawn-join", 0..=6),
        ("self-wake", "tasks/self-wake", 1..=6),
        ("abort", "entries/abort", 3..=5),
        ("futures-unordered", "sync/futures-unordered", 2..=5),
        ("cancel-rising", "timers/cancel-rising", 3..=5),
        ("cancel-falling", "timers/cancel-falling", 3..=5),
        ("cancel-equal", "timers/cancel-equal", 3..=5),
        ("cancel-random", "timers/cancel-random", 3..=6),
        ("fire-rising", "paused/fire-rising", 3..=5),
        ("fire-falling", "paused/fire-falling", 3..=5),
        ("fire-equal", "paused/fire-equal", 3..=5),
        ("fire-random", "paused/fire-random", 3..=6),
    ];
    let mut rows =
        vec![Row::new("first-1M-tasks", "tasks/spawn-join --size 1000000 --cold").times(2.0, Best)];
    for (name, workload, powers) in series {
        rows.extend(powers.map(|power| 10_usize.pow(power)).map(|size| {
            // In 30 ms the larger sizes would run only once or twice.
            let millis = if size < 100_000 { 30 } else { 200 };
            let job = format!("{workload} --size {size} --millis {millis}");
            Row { series_size: Some(size), ..Row::new(format!("{name}/{size}"), job) }
        }));
    }
    rows
}

fn programs() -> Vec<Row> {
    let programs = [
        ("pipeline", 100_000, 2.0, TOKIO),
        ("pipeline-ring", 100_000, 2.0, TOKIO),
        ("pipeline-buffered", 500_000, 1.0, TOKIO),
        ("pipeline-mpsc", 100_000, 1.0, TOKIO),
        ("retry", 1_000_000, 2.0, TOKIO),
        ("server", 100, 1.0, BestOnEpoll),
    ];
    let rows = |(program, size, factor, against)| {
        let row = |figure| {
            let job = format!("programs/{program} --size {size}");
            Row::new(format!("{program}/{figure}"), job).times(1.0, TOKIO)
        };
        [
            row("throughput")
                .showing("per-second", Unit::gain("1/s"))
                .times(factor, against)
                .charted(),
            row("p99").showing("p99", Unit::cost("µs")),
            row("peak-memory").showing("peak", Unit::cost("MiB")),
        ]
    };
    programs.into_iter().flat_map(rows).collect()
}

fn memory() -> Vec<Row> {
    // The size of a task is judged by resident bytes, which include the allocator's own overhead.
    let per_task = |name: &str, factor, against| {
        let job = format!("memory/{name} --size 1000000");
        let [heap, rss] = heap_and_rss(name, &job, Unit::cost("bytes"));
        [heap.times(1.0, TOKIO), rss.times(factor, against)]
    };
    let given_back = |burst: &str| {
        let job = format!("memory/{burst} --size 1000000");
        let rows = heap_and_rss(&format!("given-back-after-{burst}"), &job, Unit::gain("%"));
        rows.map(|row| row.reaching(80.0))
    };
    let growth = heap_and_rss("growth-in-an-hour", "paused/churn --size 200", Unit::cost("KiB"));
    let allocations = Row::new("allocations-in-100000-spawns", "memory/allocations --size 1000");
    let rows = [
        &[allocations.showing("count", Unit::cost("calls")).reaching(0.0)][..],
        &per_task("idle-task", 3.0, TOKIO),
        &per_task("sleeping-task", 1.5, Best),
        &given_back("task-burst"),
        &given_back("timer-burst"),
        // The hour has 720,000 tasks, so a leak of one byte each is well over the limit.
        &growth.map(|row| row.reaching(128.0)),
    ];
    rows.concat().into_iter().map(|row| Row { counted: true, ..row }).collect()
}

fn heap_and_rss(name: &str, job: &str, unit: Unit) -> [Row; 2] {
    ["heap", "rss"].map(|metric| Row::new(format!("{name}/{metric}"), job).showing(metric, unit))
}
