//! This process, as Linux sees it.

use std::time::Duration;

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};

use crate::give_up;

/// Pins the process to `cpu`, or else to the last core it may use, and lifts its descriptor limit.
/// With `two_cores` it keeps one more.
pub fn prepare(cpu: Option<usize>, two_cores: bool) {
    let allowed = sched_getaffinity(None).expect("reading the allowed cores");
    let chosen = (0..CpuSet::MAX_CPU)
        .rfind(|&core| allowed.is_set(core) && cpu.is_none_or(|cpu| cpu == core))
        .unwrap_or_else(|| give_up("that core is not available"));
    let mut only = CpuSet::new();
    only.set(chosen);
    if two_cores {
        // The first, since neighbouring numbers are often two halves of one core.
        let other = (0..CpuSet::MAX_CPU).find(|&core| allowed.is_set(core) && core != chosen);
        only.set(other.unwrap_or_else(|| give_up("needs a second core")));
    }
    sched_setaffinity(None, &only).expect("pinning to a core");

    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).expect("lifting the descriptor limit");
}

/// User and system time of all threads.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is positive")
}

pub fn resident_bytes() -> f64 {
    status_bytes("VmRSS:")
}

pub fn peak_resident_bytes() -> f64 {
    status_bytes("VmHWM:")
}

fn status_bytes(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("reading /proc/self/status");
    let mut words = status.split_whitespace().skip_while(|&word| word != field);
    let kibibytes: f64 = words.nth(1).and_then(|word| word.parse().ok()).expect(field);
    kibibytes * 1024.0
}
