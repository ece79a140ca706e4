//! A small program to look at: `PHASELOOP_TRACE=out.json cargo run --example traced`.

use std::time::Duration;

use phaseloop::{TaskBuilder, next_tick, spawn_blocking, time::sleep, yield_now};

/// Stands for work that takes the processor.
fn compute(micros: u64) {
    let began = std::time::Instant::now();
    while began.elapsed() < Duration::from_micros(micros) {}
}

fn main() {
    phaseloop::run(async {
        let (orders, queue) = async_channel::unbounded();
        TaskBuilder::new("take orders").spawn(async move {
            for order in 0..2 {
                sleep(Duration::from_millis(2)).await;
                compute(800);
                orders.send(order).await.unwrap();
                next_tick(async { compute(600) });
            }
        });
        TaskBuilder::new("cook").spawn(async move {
            while let Ok(order) = queue.recv().await {
                compute(700);
                spawn_blocking(|| std::thread::sleep(Duration::from_millis(1))).await.unwrap();
                compute(500);
                yield_now().await;
                compute(500);
                println!("served order {order}");
            }
        });
    });
}
