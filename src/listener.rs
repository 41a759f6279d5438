//! A bound port, and serving a router on it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

const BACKLOG: u32 = 4096;

pub struct Listener {
    socket: TcpListener,
    pub address: SocketAddr,
}

impl Listener {
    /// `flag` is the one that chose the address.
    pub fn bind(address: SocketAddr, flag: &str) -> Result<Listener> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            io::Result::Ok(Listener { address: socket.local_addr()?, socket: socket.listen(BACKLOG)? })
        };
        bind().with_context(|| format!("cannot listen on {address} ({flag})"))
    }

    /// How this machine reaches the listener.
    pub fn url(&self) -> String {
        match self.address {
            SocketAddr::V4(any) if any.ip().is_unspecified() => {
                format!("http://{}:{}", Ipv4Addr::LOCALHOST, any.port())
            }
            SocketAddr::V6(any) if any.ip().is_unspecified() => format!("http://[::1]:{}", any.port()),
            address => format!("http://{address}"),
        }
    }

    /// Serves until `stop`, then gives the requests under way `grace` to end.
    pub async fn serve(self, router: Router, stop: CancellationToken, grace: Duration) {
        // This fails only on a connection that is already gone.
        let socket = self.socket.tap_io(|stream| drop(stream.set_nodelay(true)));
        // `with_state` builds each route's service now, and not once per request.
        let service = router.with_state(()).into_make_service_with_connect_info::<SocketAddr>();
        let server = axum::serve(socket, service).with_graceful_shutdown(stop.clone().cancelled_owned());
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
