//! Microtasks run between one timer and the next. Prints `1 2 3 5 4 6 8 7`.

use std::time::Duration;

use phaseloop::{set_timeout, spawn};

#[phaseloop::main]
async fn main() {
    set_timeout(Duration::ZERO, || print!("4 "));
    set_timeout(Duration::ZERO, || {
        print!("6 ");
        spawn(async { print!("8 ") });
    });
    set_timeout(Duration::ZERO, || println!("7"));
    print!("1 ");
    print!("2 ");
    spawn(async { print!("5 ") });
    print!("3 ");
}
