//! What a loop gives back, and what a handle that outlives it keeps.
#![cfg(all(target_os = "linux", target_env = "gnu", not(phaseloop_asan)))]

use std::hint::black_box;
use std::time::Duration;

use phaseloop::time::sleep;
use phaseloop::{JoinHandle, block_on, spawn, yield_now};

const MIB: usize = 1 << 20;

/// Runs `scenario` in a process of its own, whose memory no other test changes.
fn alone(scenario: impl FnOnce()) {
    if std::env::var_os("PHASELOOP_TEST_CHILD").is_some() {
        return scenario();
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("PHASELOOP_TEST_CHILD", "1")
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}

fn resident() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages = Vec::from_iter(statm.split(' ').take(3).map(|it| it.parse::<usize>().unwrap()));
    (pages[1] - pages[2]) * rustix::param::page_size()
}

fn allocated() -> usize {
    // SAFETY: it takes no arguments.
    let info = unsafe { libc::mallinfo2() };
    info.uordblks + info.hblkhd
}

/// Tasks of under 200 bytes.
fn burst(count: usize) -> Vec<JoinHandle<()>> {
    let task = || async {
        let buffer = [1_u8; 72];
        yield_now().await;
        black_box(&buffer);
    };
    (0..count).map(|_| spawn(task())).collect()
}

async fn burst_and_idle(count: usize) -> usize {
    drop(burst(count));
    let peak = resident();
    for _ in 0..3 {
        yield_now().await;
    }
    sleep(Duration::from_millis(10)).await;
    peak
}

#[test]
fn an_idle_loop_gives_a_bursts_memory_to_the_system() {
    alone(|| {
        block_on(async {
            let before = resident();
            let peak = burst_and_idle(300_000).await;
            let (taken, kept) = (peak - before, resident().saturating_sub(before));
            assert!(kept < taken / 50, "{kept} of {taken} bytes were kept");
        });
    });
}

#[test]
fn the_programs_own_holes_are_left_alone() {
    alone(|| {
        let mut cache = Vec::from_iter((0..4000).map(|_| (vec![1_u8; 13_000], vec![1_u8; 200])));
        cache.iter_mut().for_each(|entry| entry.0 = Vec::new());
        let before = resident();
        block_on(burst_and_idle(20_000));
        assert!(resident() + 8 * MIB > before);
        black_box(cache);
    });
}

#[test]
fn a_handle_that_outlives_its_loop_keeps_one_chunk_and_no_descriptor() {
    alone(|| {
        let descriptors = || std::fs::read_dir("/proc/self/fd").unwrap().count();
        let before = (allocated(), descriptors());
        let (mut tasks, _handle) = block_on(async {
            let tasks = burst(50_000);
            sleep(Duration::from_millis(200)).await;
            (tasks, phaseloop::Handle::current())
        });
        let _kept = tasks.swap_remove(10_000);
        drop(tasks);
        let kept = allocated().saturating_sub(before.0);
        assert!(kept < MIB / 8, "{kept} bytes were kept");
        assert_eq!(descriptors(), before.1);
    });
}
