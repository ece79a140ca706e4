use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use phaseloop::net::{TcpListener, TcpStream};
use phaseloop::prelude::*;
use phaseloop::sim::{self, Host};
use phaseloop::testing::Runner;
use phaseloop::time::timeout;

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn simulation() -> Runner {
    Runner::new().simulate(true)
}

#[track_caller]
pub(crate) fn simulate<F: Future<Output = io::Result<()>>>(body: impl FnMut() -> F) {
    simulation().run(body).unwrap();
}

/// A list that hosts and the body share.
pub(crate) type Log<T> = Rc<RefCell<Vec<T>>>;

/// A host that sends back what it gets on port 7.
pub(crate) fn echo_host(name: &str) -> Host {
    sim::host(name, || async {
        let listener = TcpListener::bind("0.0.0.0:7").await?;
        while let Ok((stream, _)) = listener.accept().await {
            let (reader, writer) = stream.into_split();
            phaseloop::spawn(phaseloop::io::copy(reader, writer));
        }
        io::Result::Ok(())
    })
}

pub(crate) fn idle_host(name: &str) -> Host {
    sim::host(name, || async {})
}

pub(crate) async fn round_trip(stream: &mut TcpStream) -> io::Result<()> {
    stream.write_all(b"x").await?;
    stream.read_exact(&mut [0]).await
}

/// Whether `future` is still waiting after an hour.
pub(crate) async fn hangs(future: impl Future) -> bool {
    timeout(Duration::from_secs(3600), future).await.is_err()
}

pub(crate) fn kind<T>(result: io::Result<T>) -> Result<T, io::ErrorKind> {
    result.map_err(|error| error.kind())
}

/// Makes two tests of each function: one on the real kernel, and one in a simulation.
#[cfg(target_os = "linux")]
macro_rules! on_both {
    ($(async fn $name:ident() $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn body() -> Result<()> {
                $body;
                Ok(())
            }

            #[phaseloop::test]
            async fn on_the_kernel() -> Result<()> {
                body().await
            }

            #[phaseloop::test(simulate = true)]
            async fn in_a_simulation() -> Result<()> {
                body().await
            }
        }
    )*};
}
#[cfg(target_os = "linux")]
pub(crate) use on_both;
