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
//!
//! # Disks
//!
//! Each host's disk starts as an empty, writable `/`, where relative paths start too. Requests
//! take no time, resume in the poll phase, and fail as they do on Linux for a user who owns every
//! file and has a umask of 022. An open file belongs to the host that opened it.
//!
//! A [kill](Host::kill) keeps what was written, still unsynced. A [power cut](Host::cut_power)
//! loses all that was not synced. Syncing a file does not sync its name: open the folder and sync
//! that.
//!
//! ```
//! use phaseloop::{fs, fs::File, sim};
//!
//! phaseloop::testing::Runner::new().simulate(true).run(|| async {
//!     let db = sim::host("db", || async {});
//!     for syncs_folder in [false, true] {
//!         let save = db.spawn(async move {
//!             fs::write("vote", "yes").await?;
//!             File::open("vote").await?.sync_all().await?;
//!             if syncs_folder {
//!                 File::open(".").await?.sync_all().await?;
//!             }
//!             std::io::Result::Ok(())
//!         });
//!         save.await??;
//!         db.cut_power();
//!         db.restart();
//!         assert_eq!(db.spawn(fs::try_exists("vote")).await??, syncs_folder);
//!     }
//!     std::io::Result::Ok(())
//! })
//! .unwrap();
//! ```
//!
//! An exploration lets any subset of the unsynced writes, lengths and names survive a power cut,
//! and tears writes at multiples of 512 bytes. A rename is atomic. A change to a name survives only
//! with the earlier changes to that name, and a move only with the folder that it went to.
//! Permissions and times need no sync.
//!
//! A disk holds 256 MiB, of which each name takes 256 bytes and a hole in a file none. Beyond that,
//! the error is [`StorageFull`](std::io::ErrorKind::StorageFull). A file may be just under 16 TiB
//! long. A disk with over 512 MiB of unsynced changes syncs them all.
//!
//! [`Metadata`](std::fs::Metadata) has a file's kind, length and permissions, and its times of
//! modification and access by the host's wall clock. Reading does not move the time of access.
//! The rest, such as the inode number and the time of creation, means nothing. Watches and files
//! from `File::from_std` give errors, and `File::into_std` and asking for a descriptor panic.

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
mod trace;
mod world;

use std::time::{Duration, SystemTime};

pub use chaos::Faults;
pub use fault::{Fault, chaos, cut, partition};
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
