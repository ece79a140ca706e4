//! rustls over our sockets.

#![allow(deprecated, reason = "rustls prefers aws-lc, which takes far longer to build than ring")]

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{Request, Uri};
use futures_rustls::rustls::crypto::ring::default_provider;
use futures_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use futures_rustls::{TlsAcceptor, TlsConnector};
use phaseloop::hyper::{Io, client_builder, serve_with};
use phaseloop::net::TcpStream;
use phaseloop::{block_on, spawn};

use crate::app::*;
use crate::curl::curl;

async fn start_tls() -> (SocketAddr, rcgen::Certificate) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let key = made.signing_key.serialize_der().try_into().unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let mut config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    let (tls, app) = (TlsAcceptor::from(Arc::new(config)), app());

    let (listener, address) = listen().await;
    let server = serve_with(listener, move |stream, _| {
        let (handshake, app) = (tls.accept(stream), app.clone());
        async { Ok((Io::new(handshake.await?), app)) }
    });
    spawn(server.into_future());
    (address, made.cert)
}

#[test]
fn curl_negotiates_each_version() {
    block_on(async {
        let (address, certificate) = start_tls().await;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, certificate.pem()).unwrap();
        let (trusted, url) = (file.path().to_str().unwrap(), format!("https://{address}/version"));
        for (flag, expected) in [("--http1.1", "HTTP/1.1"), ("--http2", "HTTP/2.0")] {
            assert_eq!(curl(&[flag, "--cacert", trusted, &url]).await, expected.as_bytes());
        }
    });
}

#[test]
fn our_client_gets_past_one_that_never_finishes_its_handshake() {
    paused(async {
        let (address, certificate) = start_tls().await;
        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone()).unwrap();
        let config = ClientConfig::builder_with_provider(default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        let tls = TlsConnector::from(Arc::new(config));
        let connector = tower::service_fn(move |_: Uri| {
            let tls = tls.clone();
            Box::pin(async move {
                let stream = TcpStream::connect(address).await?;
                tls.connect(address.ip().into(), stream).await.map(Io::new)
            })
        });

        let began = phaseloop::time::Instant::now();
        let _silent = TcpStream::connect(address).await.unwrap();
        let request =
            Request::post(format!("https://{address}/echo")).body(Body::from(large_body()));
        let response = client_builder().build(connector).request(request.unwrap()).await;
        assert!(bytes_of(response.unwrap()).await == large_body());
        assert_eq!(began.elapsed(), secs(0));
    });
}
