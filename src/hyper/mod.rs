//! HTTP/1 and HTTP/2 on hyper: a server for any tower service, a client, and their parts.
//!
//! This crate's streams implement hyper's `Read` and `Write` themselves.
//!
//! ```
//! use hyper::{Request, Response, body::Incoming};
//! use phaseloop::hyper::{client, serve};
//! # use std::task::{Context, Poll};
//!
//! #[derive(Clone)]
//! struct Hello; // Or an `axum::Router`.
//!
//! impl tower_service::Service<Request<Incoming>> for Hello {
//! #   type Response = Response<String>;
//! #   type Error = std::convert::Infallible;
//! #   type Future = std::future::Ready<Result<Self::Response, Self::Error>>;
//! #   fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
//! #       Poll::Ready(Ok(()))
//! #   }
//!     fn call(&mut self, _: Request<Incoming>) -> Self::Future {
//!         std::future::ready(Ok(Response::new("hello".into())))
//!     }
//! }
//!
//! phaseloop::block_on(async {
//!     let listener = phaseloop::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
//!     let uri = format!("http://{}/", listener.local_addr().unwrap());
//!     phaseloop::spawn(serve(listener, Hello).into_future());
//!     let response = client::<String>().get(uri.parse().unwrap()).await.unwrap();
//!     assert_eq!(response.status(), 200);
//! });
//! ```

mod client;
mod connections;
mod io;
mod listener;
mod runtime;
mod serve;

pub use client::{Client, Connector, client, client_builder};
pub use io::Io;
pub use listener::Listener;
pub use runtime::{Executor, Timer};
pub use serve::{Serve, serve, serve_with};
