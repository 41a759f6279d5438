//! Who may call, under which rules, and to which providers: the bundles, compiled.

mod follower;
mod last_good;
mod workloads;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use cordon_pipeline::{Caller, Code, Fingerprints, Refusal};
use cordon_policy::{PolicyError, PolicySet};
use cordon_protocol::bundle::{Provider, ProviderKind, TenantConfig, VaultErasure};
use cordon_protocol::crypto::{Digest, Key, sha256};
use cordon_protocol::{Id, Timestamp};
use foldhash::{HashMap, HashSet};
use secrecy::SecretString;
use tokio::sync::watch;
use url::Url;
use wildmatch::WildMatch;

use self::follower::Follower;
use self::workloads::Workloads;
use crate::catalog::Listing;
use crate::limits::PriceList;
use crate::link::Link;
use crate::mcp::Server;
use crate::spool::Spool;

pub struct Agent {
    pub key_id: Id,
    pub caller: Arc<Caller>,
    pub tenant: Arc<Tenant>,
    key_hash: Digest,
    expires_at: Option<Timestamp>,
    suspended: bool,
    /// Present if it came with a token rather than a key.
    token: Option<Arc<cordon_oidc::Verified>>,
}

impl Agent {
    /// By this gateway's clock, so that a key also expires during an outage. `None` if it never does.
    fn time_left(&self) -> Option<Duration> {
        self.expires_at.map(|end| end.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }

    fn is_valid(&self) -> bool {
        self.time_left() != Some(Duration::ZERO)
    }

    fn check_active(&self) -> Result<(), Refusal> {
        if self.tenant.suspended {
            return Err(Code::AgentSuspended.because("This agent's tenant is suspended."));
        }
        if self.suspended { Err(Code::AgentSuspended.because("This agent is suspended.")) } else { Ok(()) }
    }
}

pub struct Tenant {
    pub slug: String,
    pub sealing_key: Key,
    suspended: bool,
    pub providers: Vec<Upstream>,
    tool_servers: Vec<Server>,
    pub(crate) fingerprints: Arc<Fingerprints>,
    pub(crate) erasures: Vec<VaultErasure>,
    pub(crate) prices: PriceList,
    pub(crate) operator_prices: Arc<PriceList>,
}

impl Tenant {
    pub(crate) fn tool_server(&self, name: &str) -> Result<&Server, Refusal> {
        let found = self.tool_servers.iter().find(|server| server.name == name);
        found.ok_or_else(|| Code::UnknownRoute.because("This tenant has no tool server of that name."))
    }
}

pub struct Upstream {
    pub name: String,
    pub kind: ProviderKind,
    /// `None` for `echo`.
    pub base_url: Option<Url>,
    pub api_key: Option<SecretString>,
    /// Globs over model names, as the admin wrote them.
    pub models: Vec<String>,
    globs: Vec<WildMatch>,
    pub(crate) listing: Listing,
}

impl Upstream {
    fn new(provider: Provider) -> Result<Upstream, url::ParseError> {
        let Provider { name, kind, base_url, api_key, models } = provider;
        let base_url = (kind != ProviderKind::Echo).then(|| base_url.parse()).transpose()?;
        let globs = models.iter().map(|glob| WildMatch::new(glob)).collect();
        Ok(Upstream {
            name,
            kind,
            base_url,
            api_key: api_key.map(SecretString::from),
            models,
            globs,
            listing: Listing::default(),
        })
    }

    pub fn serves(&self, model: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(model))
    }
}

#[derive(Debug, thiserror::Error)]
enum TenantError {
    #[error("the policies of tenant {0} hold something that this version of the gateway does not know")]
    Unreadable(String),
    #[error("a policy of tenant {0} does not compile: {1}")]
    Policy(String, PolicyError),
    #[error("a provider of tenant {0} has a bad base URL: {1}")]
    BaseUrl(String, url::ParseError),
    #[error("a tool server of tenant {0} has a bad URL or header")]
    ToolServer(String),
}

struct CompiledTenant {
    tenant: Arc<Tenant>,
    revision: u64,
    agents: Vec<(Digest, Arc<Agent>)>,
    workloads: Workloads,
}

impl CompiledTenant {
    fn new(config: TenantConfig, operator_prices: Arc<PriceList>) -> Result<CompiledTenant, TenantError> {
        let slug = config.slug;
        let sources = config.policies.unpack().map_err(|_| TenantError::Unreadable(slug.clone()))?;
        let policies = PolicySet::compile(&sources).map_err(|e| TenantError::Policy(slug.clone(), e))?;
        let providers = config.providers.into_iter().map(Upstream::new).collect::<Result<_, _>>();
        let tool_servers = config.tool_servers.into_iter().map(Server::new).collect::<Option<_>>();
        let fingerprints = Arc::new(Fingerprints::new(&config.fingerprint_key, config.exemptions));
        let tenant = Arc::new(Tenant {
            tool_servers: tool_servers.ok_or_else(|| TenantError::ToolServer(slug.clone()))?,
            providers: providers.map_err(|e| TenantError::BaseUrl(slug.clone(), e))?,
            slug,
            sealing_key: config.sealing_key,
            suspended: config.suspended,
            fingerprints: fingerprints.clone(),
            erasures: config.erasures,
            prices: PriceList::new(config.prices),
            operator_prices,
        });
        let suspended: HashSet<_> = config.suspended_agents.into_iter().collect();
        let agents = config.keys.into_iter().map(|key| {
            let rulebook = policies.for_agent(&key.agent);
            let agent = Agent {
                key_hash: key.hash,
                key_id: key.id,
                expires_at: key.expires_at,
                suspended: suspended.contains(&key.agent),
                token: None,
                tenant: tenant.clone(),
                caller: Arc::new(Caller::new(tenant.slug.clone(), key.agent, rulebook, fingerprints.clone())),
            };
            (key.hash, Arc::new(agent))
        });
        let (agents, issuers) = (agents.collect(), config.issuers);
        let workloads = Workloads { issuers, policies, suspended, cache: Default::default() };
        Ok(CompiledTenant { revision: config.revision, agents, tenant, workloads })
    }
}

#[derive(Default)]
struct Snapshot {
    revision: u64,
    tenants: BTreeMap<String, Arc<CompiledTenant>>,
    agents: HashMap<Digest, Arc<Agent>>,
}

impl Snapshot {
    fn new(revision: u64, tenants: BTreeMap<String, Arc<CompiledTenant>>) -> Snapshot {
        let agents = tenants.values().flat_map(|tenant| tenant.agents.iter().cloned()).collect();
        Snapshot { revision, tenants, agents }
    }
}

/// The last good bundle stays in force through an outage and a restart.
pub struct Directory {
    current: ArcSwap<Snapshot>,
    revision: watch::Sender<u64>,
    copy_path: PathBuf,
}

impl Directory {
    pub fn new(copy_path: PathBuf) -> Directory {
        Directory { current: ArcSwap::default(), revision: watch::Sender::default(), copy_path }
    }

    pub fn is_ready(&self) -> bool {
        self.current.load().revision > 0
    }

    pub fn authenticate(&self, key: &str) -> Option<Arc<Agent>> {
        self.current.load().agents.get(&sha256(&[key.as_bytes()])).filter(|agent| agent.is_valid()).cloned()
    }

    /// The same agent under the bundle that is in force now, unless it has been shut out since.
    pub fn refresh(&self, agent: &Arc<Agent>) -> Result<Arc<Agent>, Refusal> {
        if !self.is_ready() {
            return Err(Code::Unavailable.because("The gateway's token was revoked."));
        }
        let current = match &agent.token {
            Some(token) => self.readmit(agent, token),
            None => self.current.load().agents.get(&agent.key_hash).filter(|agent| agent.is_valid()).cloned(),
        };
        let current =
            current.ok_or_else(|| Code::Unauthorized.because("The credential was revoked or has expired."))?;
        current.check_active().map(|()| current)
    }

    /// Returns once the agent is suspended or its key is revoked or expires.
    pub async fn shut_out(&self, agent: &Arc<Agent>) -> Refusal {
        let mut changes = self.changes();
        loop {
            // The sender lives as long as `self`, so the wait cannot fail.
            match self.refresh(agent).map(|current| current.time_left()) {
                Err(refusal) => return refusal,
                Ok(Some(left)) => drop(tokio::time::timeout(left, changes.changed()).await),
                Ok(None) => drop(changes.changed().await),
            }
        }
    }

    pub(crate) fn tenants(&self) -> Vec<Arc<Tenant>> {
        self.current.load().tenants.values().map(|compiled| compiled.tenant.clone()).collect()
    }

    /// The revision in force: 0 before the first bundle, and while the gateway's token is refused.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// Pulls bundles for ever.
    pub(crate) async fn follow(&self, link: &Link, spool: &Spool, has_names_model: bool) {
        Follower::new(self, link).run(spool, has_names_model).await;
    }

    fn publish(&self, snapshot: Snapshot) {
        let revision = snapshot.revision;
        self.current.store(Arc::new(snapshot));
        self.revision.send_replace(revision);
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::post;
    use axum::{Json, Router};
    use cordon_protocol::bundle::{AgentKey, BUNDLE_VERSION, Bundle, PackedPolicies};

    use super::*;
    use crate::testing::{link_to, signer, token};

    fn tenant(slug: &str, key: &str) -> TenantConfig {
        TenantConfig {
            slug: slug.into(),
            revision: 1,
            sealing_key: Key::generate().unwrap(),
            fingerprint_key: Key::generate().unwrap(),
            keys: vec![AgentKey {
                id: Id::generate(),
                agent: "bot".into(),
                hash: sha256(&[key.as_bytes()]),
                expires_at: None,
            }],
            suspended: false,
            issuers: vec![],
            suspended_agents: vec![],
            tool_servers: vec![],
            providers: vec![],
            exemptions: vec![],
            policies: PackedPolicies::new(&[]).unwrap(),
            erasures: vec![],
            prices: Default::default(),
        }
    }

    /// Offers the bundles in turn, each as its signer, its base and its tenants. Gives which were taken.
    async fn offer(directory: &Directory, bundles: Vec<(u8, u64, Vec<TenantConfig>)>) -> Vec<bool> {
        let sign = |(signed_by, base, changed)| {
            let removed = if base == 0 { vec![] } else { vec!["gone".into()] };
            let bundle = Bundle {
                version: BUNDLE_VERSION,
                base,
                revision: base + 1,
                changed,
                removed,
                prices: Default::default(),
            };
            bundle.sign(&token().bundle_key(), &signer(signed_by)).unwrap()
        };
        let (count, queue) = (bundles.len(), Arc::new(parking_lot::Mutex::new(bundles.into_iter().map(sign))));
        let answer = post(move || std::future::ready(Json(queue.lock().next())));
        let link = link_to(Router::new().route(cordon_protocol::link::BUNDLE, answer)).await;
        let (mut follower, mut taken) = (Follower::new(directory, &link), Vec::new());
        follower.resume().await;
        for _ in 0..count {
            taken.push(follower.update(0).await.is_ok());
        }
        taken
    }

    #[tokio::test]
    async fn a_delta_replaces_only_the_tenants_that_it_names() {
        let folder = tempfile::tempdir().unwrap();
        let directory = Directory::new(folder.path().join("bundle.db"));
        assert!(!directory.is_ready());
        let first = vec![tenant("a", "a1"), tenant("b", "b1"), tenant("gone", "g1")];
        let changed = TenantConfig { suspended_agents: vec!["bot".into()], ..tenant("a", "a2") };
        assert_eq!(offer(&directory, vec![(1, 0, first), (1, 1, vec![changed])]).await, [true, true]);
        assert!(directory.authenticate("a1").is_none() && directory.authenticate("g1").is_none());
        assert!(directory.authenticate("a2").unwrap().suspended && directory.authenticate("b1").is_some());
        assert_eq!(*directory.changes().borrow(), 2);
    }

    #[tokio::test]
    async fn a_stale_or_foreign_bundle_changes_nothing_even_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let start = || Directory::new(folder.path().join("bundle.db"));
        assert_eq!(offer(&start(), vec![(1, 0, vec![tenant("a", "a1")])]).await, [true]);
        let directory = start();
        let bad = vec![(1, 0, vec![tenant("a", "a2")]), (2, 1, vec![tenant("a", "a2")])];
        assert_eq!(offer(&directory, bad).await, [false, false]);
        assert!(directory.authenticate("a1").is_some() && directory.authenticate("a2").is_none());
    }

    #[tokio::test]
    async fn policies_that_cannot_be_read_affect_only_their_tenant() {
        let folder = tempfile::tempdir().unwrap();
        let directory = Directory::new(folder.path().join("bundle.db"));
        let newer = TenantConfig { policies: serde_json::from_str(r#"[{"novel":1}]"#).unwrap(), ..tenant("a", "a1") };
        assert_eq!(offer(&directory, vec![(1, 0, vec![newer, tenant("b", "b1")])]).await, [true]);
        assert!(directory.authenticate("a1").is_none() && directory.authenticate("b1").is_some());
    }
}
