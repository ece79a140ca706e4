//! hyper-util's pooling client, on the loop's sockets and clock.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use hyper::Uri;
use hyper::body::Body;
use hyper_util::client::legacy::Builder;
use hyper_util::client::legacy::connect::{Connected, Connection};

use super::{Executor, Timer};
use crate::net::TcpStream;

/// A client that sends bodies of type `B`, and keeps connections for reuse. They hold the loop
/// until its last clone is dropped, or they have been idle for 90 seconds.
pub type Client<B> = hyper_util::client::legacy::Client<Connector, B>;

/// A client for `http:` addresses. See the [module](super) for an example.
pub fn client<B: Body<Data: Send> + Send>() -> Client<B> {
    client_builder().build(Connector)
}

/// The settings of [`client`], to change or to use with another connector.
///
/// ```
/// use phaseloop::hyper::{Client, Connector, client_builder};
///
/// let http2: Client<String> = client_builder().http2_only(true).build(Connector);
/// ```
pub fn client_builder() -> Builder {
    let mut builder = Builder::new(Executor);
    builder.timer(Timer).pool_timer(Timer);
    builder
}

/// Opens a TCP connection to an `http:` address. See [`client_builder`] for an example.
#[derive(Clone, Copy, Debug, Default)]
pub struct Connector;

impl tower_service::Service<Uri> for Connector {
    type Response = TcpStream;
    type Error = io::Error;
    type Future = Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(async move {
            let stream = TcpStream::connect(destination(&uri)?).await?;
            stream.set_nodelay(true)?;
            Ok(stream)
        })
    }
}

fn destination(uri: &Uri) -> io::Result<(&str, u16)> {
    let refuse = |why: String| io::Error::new(io::ErrorKind::InvalidInput, why);
    let (Some("http"), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
        let why = "`Connector` opens only `http://HOST` addresses: `https` needs a TLS connector";
        return Err(refuse(why.into()));
    };
    // `Uri::port` says `None` for a port that is out of range too.
    let host = authority.host();
    let after_user = authority.as_str().rsplit('@').next().unwrap_or_default();
    let port = match after_user.strip_prefix(host).and_then(|rest| rest.strip_prefix(':')) {
        None | Some("") => 80,
        Some(port) => port.parse().map_err(|_| refuse(format!("{port:?} is not a port")))?,
    };
    Ok((host.trim_start_matches('[').trim_end_matches(']'), port))
}

impl Connection for TcpStream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl<T> Connection for super::Io<T> {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_gives_its_own_host_and_port_or_an_error() {
        let destination = |uri: &str| {
            let uri = uri.parse().ok()?;
            super::destination(&uri).ok().map(|(host, port)| format!("{host} {port}"))
        };
        assert_eq!(destination("http://localhost/a").unwrap(), "localhost 80");
        assert_eq!(destination("HTTP://user:1@[::1]:81").unwrap(), "::1 81");
        assert_eq!(destination("http://1:8081").unwrap(), "1 8081");
        for refused in ["https://localhost", "/path", "http://localhost:99999"] {
            assert_eq!(destination(refused), None, "{refused}");
        }
    }
}
