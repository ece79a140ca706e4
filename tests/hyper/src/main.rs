//! One axum app on either runtime, for `scripts/compare-http` to load.
//!
//! `axum-server phaseloop` or `axum-server tokio` prints its address and process id, and serves
//! until it is killed.

use axum::Router;
use axum::extract::Path;
use axum::routing::get;

fn app() -> Router {
    let greet = |Path(name): Path<String>| async move { format!("Hello, {name}!\n") };
    Router::new().route("/hello/{name}", get(greet)).with_state(())
}

fn main() -> std::io::Result<()> {
    match std::env::args().nth(1).as_deref() {
        Some("phaseloop") => phaseloop::run(async {
            let listener = phaseloop::net::TcpListener::bind("127.0.0.1:0").await?;
            println!("{} {}", listener.local_addr()?, std::process::id());
            phaseloop::hyper::serve(listener, app()).await
        }),
        Some("tokio") => {
            tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
                let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
                println!("{} {}", listener.local_addr()?, std::process::id());
                axum::serve(listener, app()).await
            })
        }
        _ => Err(std::io::Error::other("the argument is `phaseloop` or `tokio`")),
    }
}
