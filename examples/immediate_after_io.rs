//! After I/O an immediate always beats a 0 ms timeout, since check follows poll.

use std::io::{self, Write};
use std::time::Duration;

use phaseloop::io::Async;
use phaseloop::{set_timeout, spawn_immediate};

#[phaseloop::main]
async fn main() -> io::Result<()> {
    let (reader, mut writer) = io::pipe()?;
    writer.write_all(b"data")?;
    Async::new(reader)?.readable().await?;

    set_timeout(Duration::ZERO, || println!("timeout"));
    spawn_immediate(async { println!("immediate") });
    Ok(())
}
