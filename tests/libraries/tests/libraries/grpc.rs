//! tonic's client against its server.

use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tokio_stream::wrappers::TcpListenerStream;
use tonic::transport::{Endpoint, Server};
use tonic_health::ServingStatus::{NotServing, Serving};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

use crate::{MINUTE, assert_minutes_since};

#[tokio::test(start_paused = true)]
async fn a_unary_call_and_a_stream() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, began) = (listener.local_addr().unwrap(), Instant::now());
    let (reporter, service) = tonic_health::server::health_reporter();
    reporter.set_service_status("shop", Serving).await;
    tokio::spawn(Server::builder().serve_with_incoming(service, TcpListenerStream::new(listener)));
    tokio::spawn(async move {
        sleep(MINUTE * 10).await;
        reporter.set_service_status("shop", NotServing).await;
    });

    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    let mut client = HealthClient::new(endpoint.connect().await.unwrap());
    let request = || HealthCheckRequest { service: "shop".into() };
    let answer = client.check(request()).await.unwrap().into_inner();
    assert_eq!(answer.status(), Serving.into());

    let mut changes = client.watch(request()).await.unwrap().into_inner();
    for expected in [Serving, NotServing] {
        assert_eq!(changes.message().await.unwrap().unwrap().status(), expected.into());
    }
    assert_minutes_since(began, 10);
}
