//! A delay is a lower bound. A 100 ms timer fires at about 105 ms, because a read that completes
//! at 95 ms takes 10 ms to handle.

use std::io::{self, Write};
use std::thread;
use std::time::{Duration, Instant};

use phaseloop::io::Async;
use phaseloop::set_timeout;

#[phaseloop::main]
async fn main() -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    let reader = Async::new(reader)?;
    let start = Instant::now();

    set_timeout(Duration::from_millis(100), move || {
        println!("the 100 ms timer fired at {} ms", start.elapsed().as_millis());
    });
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(95));
        writer.write_all(b"data")
    });

    reader.readable().await?;
    println!("data arrived at {} ms", start.elapsed().as_millis());
    thread::sleep(Duration::from_millis(10)); // A slow handler: nothing else can run.
    Ok(())
}
