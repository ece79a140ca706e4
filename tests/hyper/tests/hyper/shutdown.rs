use axum::http::Version;
use phaseloop::net::TcpStream;
use phaseloop::spawn;
use phaseloop::time::{Instant, sleep};

use crate::app::*;

#[test]
fn a_graceful_shutdown_answers_what_has_begun_and_closes_the_rest() {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        paused(async {
            let began = Instant::now();
            let (address, server) =
                start_with(|server| server.with_graceful_shutdown(sleep(secs(2)))).await;
            let slow = spawn(fetch(client(version), address, "/slow/5"));
            let idle = client(version);
            fetch(idle.clone(), address, "/version").await.unwrap();

            assert_eq!(exchange(address, b"").await, "");
            assert_eq!(began.elapsed(), secs(2));
            assert!(TcpStream::connect(address).await.is_err());

            server.await.unwrap().unwrap();
            assert_eq!(began.elapsed(), secs(5));
            assert_eq!(slow.await.unwrap().unwrap(), "done");
        });
    }
}

#[test]
fn dropping_the_server_closes_its_connections() {
    for version in [Version::HTTP_11, Version::HTTP_2] {
        paused(async {
            let (began, (address, server)) = (Instant::now(), start_with(|server| server).await);
            let slow = spawn(fetch(client(version), address, "/slow/500"));
            sleep(secs(1)).await;
            server.abort();
            assert_eq!((slow.await.unwrap(), began.elapsed()), (None, secs(1)));
            sleep(secs(1)).await;
            assert_eq!(phaseloop::health::counts().tasks, 1, "{}", phaseloop::health::dump());
        });
    }
}
