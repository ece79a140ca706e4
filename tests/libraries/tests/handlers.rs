//! Races between two of axum's handlers, which take a preemption. They pass in the usual order.

use std::sync::Arc;

use axum::{Router, extract::State, routing::post};
use tokio::{net::TcpListener, sync::Mutex};

struct Shop {
    stock: Mutex<i32>,
    till: Mutex<i32>,
}

async fn reserve(State(shop): State<Arc<Shop>>) {
    if *shop.stock.lock().await > 0 {
        *shop.stock.lock().await -= 1;
    }
}

async fn sell(State(shop): State<Arc<Shop>>) {
    let _stock = shop.stock.lock().await;
    *shop.till.lock().await += 1;
}

async fn refund(State(shop): State<Arc<Shop>>) {
    let mut till = shop.till.lock().await;
    *till -= *shop.stock.lock().await;
}

async fn after_both(paths: [&str; 2]) -> Arc<Shop> {
    let shop = Arc::new(Shop { stock: Mutex::new(1), till: Mutex::new(0) });
    let routes = [("/reserve", post(reserve)), ("/sell", post(sell)), ("/refund", post(refund))];
    let app = routes.into_iter().fold(Router::new(), |app, (path, route)| app.route(path, route));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app.with_state(shop.clone())).into_future());

    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let [first, second] = paths.map(|path| client.post(format!("http://{address}{path}")).send());
    tokio::try_join!(first, second).unwrap();
    shop
}

#[tokio::test]
async fn the_last_one_is_reserved_once() {
    assert_eq!(*after_both(["/reserve", "/reserve"]).await.stock.lock().await, 0);
}

#[tokio::test]
async fn a_refund_undoes_a_sale() {
    assert_eq!(*after_both(["/sell", "/refund"]).await.till.lock().await, 0);
}
