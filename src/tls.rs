//! Certificate files, and TLS on a listener.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::serve::Listener;
use secrecy::ExposeSecret;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use tokio_rustls::server::TlsStream;

use crate::secrets::read_file;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A parser's own message could quote a line of a private key, so none is passed on.
fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = read_file(path)?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text.expose_secret().as_bytes()).collect();
    let found = found.map_err(|_| anyhow!("{} is not valid PEM", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}

pub fn authorities(path: &Path) -> Result<Vec<reqwest::Certificate>> {
    let checked = |der: CertificateDer<'static>| -> Result<_> {
        RootCertStore::empty()
            .add(der.clone())
            .with_context(|| format!("{} holds a bad certificate", path.display()))?;
        Ok(reqwest::Certificate::from_der(&der)?)
    };
    certificates(path)?.into_iter().map(checked).collect()
}

pub fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let chain = certificates(cert)?;
    let private = PrivateKeyDer::from_pem_slice(read_file(key)?.expose_secret().as_bytes())
        .map_err(|_| anyhow!("{} holds no unencrypted PEM private key", key.display()))?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, private)
        .with_context(|| format!("{} is not a usable key for {}", key.display(), cert.display()))?;
    Ok(Arc::new(config).into())
}

type Handshake<L> = io::Result<(TlsStream<<L as Listener>::Io>, <L as Listener>::Addr)>;

/// Each handshake is a task of its own, so a slow client holds up nobody.
pub struct TlsListener<L: Listener> {
    plain: L,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<Handshake<L>>,
}

impl<L: Listener> TlsListener<L> {
    pub fn new(plain: L, acceptor: TlsAcceptor) -> Self {
        TlsListener { plain, acceptor, handshakes: JoinSet::new() }
    }
}

impl<L: Listener> Listener for TlsListener<L> {
    type Io = TlsStream<L::Io>;
    type Addr = L::Addr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = self.plain.accept() => {
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { Ok((handshake.await??, peer)) });
                }
                Some(Ok(handshake)) = self.handshakes.join_next() => match handshake {
                    Ok(connection) => return connection,
                    Err(error) => tracing::debug!("a TLS handshake failed: {error}"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<Self::Addr> {
        self.plain.local_addr()
    }
}
