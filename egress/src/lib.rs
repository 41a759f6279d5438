//! The one HTTP client for URLs that tenants choose: providers, tool servers and webhooks.
//!
//! It follows no redirect, uses no proxy, and checks the very address that it dials.

mod guard;

use std::error::Error;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Method, RequestBuilder};
use url::{Host, Url};

pub use guard::{Allowance, Guard};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Tenants choose ports, so the clients that are kept for them are bounded.
const MAX_CLIENTS: usize = 256;

/// Never holds a URL's path or query, which can be secret.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EgressError {
    #[error("expected an http:// or https:// URL with a host and no user name")]
    Unsupported,
    #[error("{0} is a loopback, private or link-local address; start Cordon with --allow-egress to reach it")]
    Private(SocketAddr),
    #[error("{0} is one of Cordon's own listeners or stores, which --allow-egress never covers")]
    Own(SocketAddr),
    #[error("timed out")]
    Timeout,
    #[error("{0}")]
    Connect(String),
    #[error("{0}")]
    Transfer(String),
}

impl From<reqwest::Error> for EgressError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
        let cause = causes().last().map(ToString::to_string).unwrap_or_default();
        match causes().find_map(|cause| cause.downcast_ref::<EgressError>()) {
            Some(refusal) => refusal.clone(),
            None if error.is_connect() => EgressError::Connect(cause),
            None if error.is_timeout() => EgressError::Timeout,
            None => EgressError::Transfer(cause),
        }
    }
}

#[derive(Clone)]
pub struct Egress {
    guard: Arc<Guard>,
    /// A resolver is not told the port, and the guard needs it, so there is a client per port.
    clients: Arc<RwLock<Vec<(u16, Client)>>>,
}

impl Egress {
    pub fn new(guard: Guard) -> Egress {
        Egress { guard: Arc::new(guard), clients: Arc::default() }
    }

    /// What can be known without a lookup: the scheme, and an address that is written out.
    pub fn check(&self, url: &Url) -> Result<u16, EgressError> {
        let plain = matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none();
        let port = url.port_or_known_default().filter(|_| plain).ok_or(EgressError::Unsupported)?;
        let address: IpAddr = match url.host().ok_or(EgressError::Unsupported)? {
            Host::Domain(_) => return Ok(port),
            Host::Ipv4(address) => address.into(),
            Host::Ipv6(address) => address.into(),
        };
        self.guard.check(SocketAddr::new(address, port)).map(|()| port)
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, EgressError> {
        let port = self.check(&url)?;
        if let Some((_, client)) = self.clients.read().iter().find(|(known, _)| *known == port) {
            return Ok(client.request(method, url));
        }
        let client = Client::builder()
            .dns_resolver(Resolver { guard: self.guard.clone(), port })
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        let mut clients = self.clients.write();
        if clients.len() >= MAX_CLIENTS {
            clients.remove(0);
        }
        clients.push((port, client.clone()));
        Ok(client.request(method, url))
    }
}

/// Whether the URL names this machine, so that plain HTTP to it crosses no network.
pub fn is_loopback(url: &Url) -> bool {
    url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    })
}

struct Resolver {
    guard: Arc<Guard>,
    port: u16,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (guard, port) = (self.guard.clone(), self.port);
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), port)).await?;
            let (allowed, refused): (Vec<_>, Vec<_>) = found.partition(|address| guard.check(*address).is_ok());
            if let ([], [first, ..]) = (&allowed[..], &refused[..]) {
                guard.check(*first)?;
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}
