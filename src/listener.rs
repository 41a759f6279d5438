//! A bound port, and serving a router on it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::tls::{self, TlsListener};

const BACKLOG: u32 = 4096;

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    pub address: SocketAddr,
}

impl Listener {
    /// `flag` is the one that chose the address.
    pub fn bind(address: SocketAddr, flag: &str) -> Result<Listener> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            io::Result::Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)?, tls: None })
        };
        bind().with_context(|| format!("cannot listen on {address} ({flag})"))
    }

    /// Speaks TLS if both files are given. `flags` are the ones that name them.
    pub fn with_tls(self, cert: Option<&Path>, key: Option<&Path>, flags: &'static str) -> Result<Listener> {
        let tls = cert.zip(key).map(|(cert, key)| tls::acceptor(cert, key)).transpose().context(flags)?;
        Ok(Listener { tls, ..self })
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// How this machine reaches the listener.
    pub fn url(&self) -> String {
        let scheme = if self.has_tls() { "https" } else { "http" };
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                format!("{scheme}://{}:{}", Ipv4Addr::LOCALHOST, any.port())
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => format!("{scheme}://[::1]:{}", any.port()),
            address => format!("{scheme}://{address}"),
        }
    }

    /// Serves until `stop`, then gives the requests under way `grace` to end.
    pub async fn serve(self, router: Router, stop: CancellationToken, grace: Duration) {
        // This fails only on a connection that is already gone.
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        // `with_state` builds each route's service now, and not once per request.
        let service = router.with_state(()).into_make_service_with_connect_info::<SocketAddr>();
        let stopped = stop.clone().cancelled_owned();
        let server = async {
            match self.tls {
                None => axum::serve(socket, service).with_graceful_shutdown(stopped).await,
                Some(acceptor) => {
                    // Only through `tap_io` does axum learn a peer's address from another kind of listener.
                    let socket = TlsListener::new(socket, acceptor).tap_io(|_| ());
                    axum::serve(socket, service).with_graceful_shutdown(stopped).await
                }
            }
        };
        let overdue = async {
            stop.cancelled().await;
            tokio::time::sleep(grace).await;
        };
        tokio::select! {
            _ = server => {}
            () = overdue => tracing::info!("closing the connections that are still open on {}", self.address),
        }
    }
}
