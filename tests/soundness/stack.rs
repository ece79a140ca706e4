//! Every way to run or spawn takes a future of 320 KiB on a test's stack, even in a debug build.
//! One that does not aborts the process.
#![cfg(not(phaseloop_asan))]

use std::time::Duration;

use phaseloop::facade_support::spawn_background;
use phaseloop::{Builder, Handle, JoinHandle, JoinSet, TaskBuilder, block_on};

/// Unlike an `async fn`, it has no copy of the buffer in the frame of its poll.
struct Large([u8; 320 << 10]);

impl Future for Large {
    type Output = u8;

    fn poll(self: std::pin::Pin<&mut Self>, _: &mut std::task::Context<'_>) -> std::task::Poll<u8> {
        std::hint::black_box(&self.0)[0].into()
    }
}

fn large() -> Large {
    Large([7; 320 << 10])
}

fn check(ways: &[fn() -> u8]) {
    for way in ways {
        let thread = std::thread::Builder::new().stack_size(2 << 20).spawn(*way);
        assert_eq!(thread.unwrap().join().unwrap(), 7);
    }
}

fn joined(spawn: fn() -> JoinHandle<u8>) -> u8 {
    block_on(async { spawn().await.unwrap() })
}

#[test]
fn running() {
    check(&[
        || phaseloop::run(large()),
        || block_on(large()),
        || Builder::new().build().unwrap().run(large()),
        || Builder::new().build().unwrap().block_on(large()),
        || Builder::new().build().unwrap().run_while(large(), |_| true),
        || block_on(phaseloop::unref(large())),
        || block_on(phaseloop::time::timeout(Duration::MAX, large())).unwrap(),
    ]);
}

#[test]
fn spawning() {
    check(&[
        || joined(|| phaseloop::spawn(large())),
        || joined(|| phaseloop::next_tick(large())),
        || joined(|| phaseloop::spawn_immediate(large())),
        || joined(|| phaseloop::spawn_eager(large())),
        || joined(|| spawn_background(large())),
        || joined(|| TaskBuilder::new("large").spawn(large())),
        || joined(|| Handle::current().spawn(large())),
        || {
            let event_loop = Builder::new().build().unwrap();
            event_loop.block_on(event_loop.handle().spawn(large())).unwrap()
        },
        || {
            let mut set = JoinSet::new();
            let event_loop = Builder::new().build().unwrap();
            event_loop.enter(|| set.spawn(large()));
            event_loop.block_on(set.join_all())[0]
        },
    ]);
}

#[test]
#[cfg(all(feature = "macros", feature = "testing"))]
fn attributes_and_the_runner() {
    use phaseloop::testing::Runner;

    #[phaseloop::main]
    async fn main() -> u8 {
        large().await
    }
    check(&[
        main,
        || Runner::new().run(large),
        || Runner::new().explore(2).run(large),
        || Runner::new().run_on_thread(large),
    ]);
}
