//! Each plane's flags, and how it is opened, run and stopped, whether alone or beside the other.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cordon_control_plane::ControlPlane;
use cordon_egress::Egress;
use cordon_gateway::{Gateway, Load, Timeouts};
use cordon_protocol::link::GatewayToken;
use cordon_redaction::NameModel;
use reqwest::Certificate;
use secrecy::{ExposeSecret, SecretString};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::listener::{Listener, Patience};
use crate::names::NamesOptions;
use crate::process::announce;
use crate::{master_key, secrets};

pub const CONTROL_PATIENCE: Patience = Patience { client: Duration::from_secs(75), drain: Duration::from_secs(2) };
const POSTGRES_PORT: u16 = 5432;
const REDIS_PORT: u16 = 6379;

#[derive(clap::Args)]
pub struct ControlOptions {
    /// Where the control API listens. Port 0 picks a free one
    #[arg(long, env = "CORDON_ADMIN_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8081")]
    admin_listen: SocketAddr,
    /// Serve the control API over TLS, with this PEM certificate chain
    #[arg(long, env = "CORDON_ADMIN_TLS_CERT", value_name = "FILE", requires = "admin_tls_key")]
    admin_tls_cert: Option<PathBuf>,
    /// The PEM private key of --admin-tls-cert
    #[arg(long, env = "CORDON_ADMIN_TLS_KEY", value_name = "FILE", requires = "admin_tls_cert")]
    admin_tls_key: Option<PathBuf>,
    /// The control plane's database [default: SQLite in the data folder]
    #[arg(long, env = "CORDON_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// Keep the search index in OpenSearch: its URL, with the index as the path [default: in the data folder]
    #[arg(long, env = "CORDON_SEARCH_URL", value_name = "URL", hide_env_values = true)]
    search_url: Option<String>,
    /// Where people reach the console and the API, for links in webhooks [default: the listening address]
    #[arg(long, env = "CORDON_PUBLIC_URL", value_name = "URL", value_parser = http_url)]
    public_url: Option<Url>,
}

impl ControlOptions {
    pub fn bind(&self) -> Result<Listener> {
        let (cert, key) = (self.admin_tls_cert.as_deref(), self.admin_tls_key.as_deref());
        Listener::bind(self.admin_listen, "--admin-listen")?.with_tls(cert, key, "--admin-tls-cert and --admin-tls-key")
    }

    /// The database server, if there is one.
    pub fn database(&self) -> Option<Url> {
        server(self.database_url.as_ref()?, POSTGRES_PORT)
    }

    /// The search server, if there is one.
    pub fn search(&self) -> Option<Url> {
        self.search_url.as_ref()?.parse().ok()
    }

    pub fn public_url(&self, admin: &Listener) -> Result<Url> {
        Ok(self.public_url.clone().map_or_else(|| admin.url().parse(), Ok)?)
    }

    pub async fn open(self, data_dir: &Path, admin: &Listener, egress: Egress) -> Result<ControlPlane> {
        let public_url = self.public_url(admin)?;
        let database_url = self.database_url.map(SecretString::from);
        let master_key = master_key::for_start(data_dir, database_url.as_ref()).await?;
        let config = cordon_control_plane::Config {
            data_dir: data_dir.to_owned(),
            database_url,
            search_url: self.search_url.map(SecretString::from),
            operator_token: secrets::read("CORDON_OPERATOR_TOKEN")?,
            master_key,
            public_url,
            egress,
        };
        let control = ControlPlane::open(config).await?;
        if let Some(token) = control.take_new_operator_token() {
            announce(&format!("Operator token (shown only once): {}", token.expose_secret()));
        }
        Ok(control)
    }
}

pub async fn run_control(control: &ControlPlane, admin: Listener, console: cordon_ui::Config, stop: CancellationToken) {
    let router = cordon_ui::router(control.clone(), console).merge(control.router());
    tokio::join!(admin.serve(router, stop.clone(), CONTROL_PATIENCE), control.run(stop));
}

#[derive(clap::Args)]
pub struct GatewayOptions {
    /// Where agents call. Port 0 picks a free one
    #[arg(long, env = "CORDON_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Serve agents over TLS, with this PEM certificate chain
    #[arg(long, env = "CORDON_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM private key of --tls-cert
    #[arg(long, env = "CORDON_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The Redis or Valkey in which gateways share limits, vaults and held replies [default: none, each keeps its own]
    #[arg(long, env = "CORDON_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
    /// Refuse calls while this many bytes of records wait for the control plane
    #[arg(long, env = "CORDON_SPOOL_LIMIT", value_name = "BYTES", default_value_t = cordon_gateway::spool::DEFAULT_LIMIT)]
    spool_limit: u64,
    /// How long a provider may take for a buffered reply, or to begin a stream
    #[arg(long, env = "CORDON_REPLY_TIMEOUT", value_name = "TIME", default_value = "10m")]
    reply_timeout: humantime::Duration,
    /// How long a provider's stream may be silent
    #[arg(long, env = "CORDON_IDLE_TIMEOUT", value_name = "TIME", default_value = "5m")]
    idle_timeout: humantime::Duration,
    /// How long an agent may take to send a request's head, to send its body, or to read on
    #[arg(long, env = "CORDON_CLIENT_TIMEOUT", value_name = "TIME", default_value = "75s")]
    client_timeout: humantime::Duration,
    /// How long the calls under way may take after SIGTERM
    // With the spool's drain, the default fits a supervisor's usual 30 seconds.
    #[arg(long, env = "CORDON_DRAIN_TIMEOUT", value_name = "TIME", default_value = "15s")]
    drain_timeout: humantime::Duration,
    /// The most calls at once. One tenant gets at most half
    #[arg(long, env = "CORDON_MAX_CALLS", value_name = "N", default_value_t = 20_000)]
    max_calls: usize,
    /// The most bytes of requests and buffered replies at once. One tenant gets at most half
    #[arg(long, env = "CORDON_MAX_HELD_BYTES", value_name = "BYTES", default_value_t = 512 << 20)]
    max_held_bytes: usize,
    #[command(flatten)]
    pub names: NamesOptions,
}

impl GatewayOptions {
    pub fn bind(&self) -> Result<Listener> {
        let (cert, key) = (self.tls_cert.as_deref(), self.tls_key.as_deref());
        Listener::bind(self.listen, "--listen")?.with_tls(cert, key, "--tls-cert and --tls-key")
    }

    pub fn patience(&self) -> Patience {
        Patience { client: self.client_timeout.into(), drain: self.drain_timeout.into() }
    }

    /// The Redis server, if there is one.
    pub fn redis(&self) -> Option<Url> {
        server(self.redis_url.as_ref()?, REDIS_PORT)
    }

    pub async fn open(
        self,
        data_dir: &Path,
        control_url: Url,
        control_ca: Vec<Certificate>,
        token: GatewayToken,
        egress: Egress,
        names_model: Option<Arc<dyn NameModel>>,
    ) -> Result<Gateway> {
        let (data_dir, spool_limit) = (data_dir.join("gateway"), self.spool_limit);
        let timeouts = Timeouts {
            client: self.client_timeout.into(),
            reply: self.reply_timeout.into(),
            idle: self.idle_timeout.into(),
        };
        Ok(Gateway::open(cordon_gateway::Config {
            data_dir,
            control_url,
            control_ca,
            token,
            egress,
            spool_limit,
            timeouts,
            redis_url: self.redis_url.map(SecretString::from),
            capacity: Load { calls: self.max_calls, bytes: self.max_held_bytes },
            names_model,
        })
        .await?)
    }
}

/// On `stop` the listener ends first, so that the spool's last shipment holds the last calls.
pub async fn run_gateway(gateway: &Gateway, front: Listener, patience: Patience, stop: CancellationToken) {
    let quiet = CancellationToken::new();
    let stopped = stop.clone().cancelled_owned();
    let draining = async {
        stopped.await;
        gateway.mark_draining();
    };
    let serve = async {
        front.serve(gateway.router(), stop, patience).await;
        quiet.cancel();
    };
    tokio::join!(draining, serve, gateway.run(quiet.clone()));
}

fn server(url: &str, default_port: u16) -> Option<Url> {
    let mut url: Url = url.parse().ok()?;
    url.set_port(url.port().or(Some(default_port))).ok().map(|()| url)
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an http:// or https:// URL")
}
