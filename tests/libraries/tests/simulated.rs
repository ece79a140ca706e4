//! axum and tonic on named hosts, through partitions, kills and restarts. Only the tests at the end
//! know of the simulation.

use std::net::SocketAddr;
use std::time::Duration;

use axum::{Router, routing::get};
use phaseloop::sim::{self, Faults};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tonic::transport::{Channel, Endpoint, Server};
use tonic_health::ServingStatus::Serving;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

const PATIENCE: Duration = Duration::from_secs(2);

/// tonic binds with std, and both of these hosts take the same port.
async fn stock() -> Result<(), tonic::transport::Error> {
    let (reporter, service) = tonic_health::server::health_reporter();
    reporter.set_service_status("stock", Serving).await;
    Server::builder().serve(SocketAddr::from(([0, 0, 0, 0], 8080)), service).await
}

async fn is_in_stock(channel: Channel) -> bool {
    let mut client = HealthClient::new(channel);
    let check = client.check(HealthCheckRequest { service: "stock".into() });
    matches!(timeout(PATIENCE / 2, check).await, Ok(Ok(_)))
}

async fn shop() -> std::io::Result<()> {
    let endpoint = Endpoint::from_static("http://stock.localhost:8080");
    let channel = endpoint.connect_timeout(PATIENCE / 2).connect_lazy();
    let answer = async move || if is_in_stock(channel.clone()).await { "yes" } else { "unknown" };
    axum::serve(TcpListener::bind("0.0.0.0:8080").await?, Router::new().route("/", get(answer)))
        .await
}

fn client() -> reqwest::Client {
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap()
}

async fn ask(client: &reqwest::Client) -> reqwest::Result<String> {
    client.get("http://shop.localhost:8080/").send().await?.text().await
}

async fn recovers(client: &reqwest::Client) {
    for _ in 0..10 {
        if ask(client).await.is_ok_and(|answer| answer == "yes") {
            return;
        }
        sleep(PATIENCE).await;
    }
    panic!("the shop did not recover");
}

#[phaseloop::test(simulate = true)]
async fn servers_and_clients_go_through_each_fault() {
    let (stock, shop) =
        ([sim::host("stock.localhost", stock)], [sim::host("shop.localhost", shop)]);
    let client = client();
    assert_eq!(ask(&client).await.unwrap(), "yes");

    let split = sim::partition(&shop, &stock);
    assert_eq!(ask(&client).await.unwrap(), "unknown");
    drop(split);
    recovers(&client).await;

    let split = sim::partition(&[sim::current()], &shop);
    assert!(ask(&client).await.unwrap_err().is_timeout());
    drop(split);
    recovers(&client).await;

    stock[0].kill();
    assert_eq!(ask(&client).await.unwrap(), "unknown");
    stock[0].restart();
    recovers(&client).await;

    shop[0].kill();
    ask(&client).await.unwrap_err();
    assert!(ask(&client).await.unwrap_err().is_connect());
    shop[0].restart();
    recovers(&client).await;

    for host in [&stock[0], &shop[0]] {
        host.cut_power();
        assert!(!ask(&client).await.is_ok_and(|answer| answer == "yes"));
        host.restart();
        recovers(&client).await;
    }
}

#[phaseloop::test(simulate = true, explore = 100)]
async fn they_recover_from_chaos() {
    let hosts = [sim::host("stock.localhost", stock), sim::host("shop.localhost", shop)];
    let (client, chaos) = (client(), sim::chaos(&hosts, Faults::ALL));
    for _ in 0..3 {
        let _ = ask(&client).await;
    }
    drop(chaos);
    recovers(&client).await;
}

#[phaseloop::test(simulate = true)]
async fn a_handlers_tasks_and_files_are_its_hosts() {
    sim::host("shop.localhost", || async {
        let handler = async || {
            tokio::fs::write("note", "kept").await.unwrap();
            tokio::spawn(async { sim::current().name().to_owned() }).await.unwrap()
        };
        axum::serve(
            TcpListener::bind("0.0.0.0:8080").await?,
            Router::new().route("/", get(handler)),
        )
        .await
    });
    assert_eq!(ask(&client()).await.unwrap(), "shop.localhost");
    assert!(!tokio::fs::try_exists("note").await.unwrap() && !std::fs::exists("note").unwrap());
}
