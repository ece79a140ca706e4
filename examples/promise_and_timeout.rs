//! A microtask runs before a 0 ms timeout. Prints `1 2 3 5 4`.

use std::time::Duration;

use phaseloop::{set_timeout, spawn};

#[phaseloop::main]
async fn main() {
    set_timeout(Duration::ZERO, || println!("4"));
    print!("1 ");
    print!("2 ");
    spawn(async { print!("5 ") });
    print!("3 ");
}
