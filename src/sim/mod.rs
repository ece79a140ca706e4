//! Hosts, a network and disks in memory, with faults that are searched for, shrunk and replayed.
//!
//! In a test with `simulate = true`, [`net`](crate::net), [`fs`](crate::fs), [`time`](crate::time)
//! and [`spawn`](crate::spawn) follow the host of the task that calls them, so the code under test
//! does not change. `std::fs`, `std::net` and C libraries are not simulated.
//!
//! ```
//! use phaseloop::net::{TcpListener, TcpStream};
//! use phaseloop::time::{Duration, timeout};
//! use phaseloop::{prelude::*, sim, testing::Runner};
//!
//! Runner::new().simulate(true).run(|| async {
//!     let db = sim::host("db", || async {
//!         let listener = TcpListener::bind("0.0.0.0:5432").await?;
//!         while let Ok((mut client, _)) = listener.accept().await {
//!             client.write_all(b"hello").await?;
//!         }
//!         std::io::Result::Ok(())
//!     });
//!     let split = sim::partition(&[sim::current()], &[db]);
//!     assert!(timeout(Duration::from_secs(60), TcpStream::connect("db:5432")).await.is_err());
//!
//!     drop(split);
//!     let mut greeting = String::new();
//!     TcpStream::connect("db:5432").await?.read_to_string(&mut greeting).await?;
//!     assert_eq!(greeting, "hello");
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```

// What tests call.
mod fault;
mod host;

// What `net` and `fs` call.
pub(crate) mod disk;
mod socket;

// What is behind both.
mod chaos;
mod directory;
mod network;
mod story;
mod world;

use std::time::{Duration, SystemTime};

pub use fault::{Fault, Faults, chaos, cut, partition};
pub use host::{Host, current, host};
pub(crate) use socket::{Socket, look_up};
pub(crate) use world::World;

use crate::clock;

/// Sets how long a packet takes from one host to another. It is 1 ms by default, and nothing else
/// in a simulation takes time.
///
/// ```
/// use phaseloop::time::{Duration, Instant};
/// use phaseloop::{net::TcpStream, sim};
///
/// phaseloop::testing::Runner::new().simulate(true).run(|| async {
///     sim::host("db", || async {});
///     sim::set_latency(Duration::from_millis(40));
///     let began = Instant::now();
///     TcpStream::connect("db:5432").await.expect_err("nothing listens there");
///     assert_eq!(began.elapsed(), Duration::from_millis(80));
/// });
/// ```
///
/// # Panics
/// Outside a simulation.
#[track_caller]
pub fn set_latency(one_way: Duration) {
    let (world, latency) = (World::expect("`sim::set_latency`"), clock::after(0, one_way));
    world.network.borrow_mut().wire.latency = latency;
}

/// The wall clock of the current host. See [`Host::step_clock`] for an example.
///
/// # Panics
/// Outside a simulation.
#[track_caller]
pub fn system_time() -> SystemTime {
    World::expect("`sim::system_time`").system_time()
}
