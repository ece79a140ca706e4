//! An axum app on phaseloop, with clients on the same loop and outside it.

mod app;
mod bad_clients;
mod client;
mod curl;
mod shutdown;
mod timeouts;
mod tls;
mod websocket;
