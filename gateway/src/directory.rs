//! Who may call, under which rules, and to which providers: the bundles, compiled.

mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use cordon_pipeline::{Caller, Code, Fingerprints, Refusal};
use cordon_policy::{PolicyError, PolicySet};
use cordon_protocol::bundle::{Bundle, BundleRequest, Provider, ProviderKind, TenantConfig, VaultErasure};
use cordon_protocol::crypto::{Digest, Key, sha256};
use cordon_protocol::{Id, Timestamp};
use foldhash::{HashMap, HashSet};
use secrecy::SecretString;
use tokio::sync::watch;
use url::Url;
use wildmatch::WildMatch;

use self::workloads::Workloads;
use crate::link::{Link, LinkError, Outage};
use crate::mcp::Server;
use crate::spool::Spool;

/// Short, because a change must arrive within a second even just after an outage.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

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
}

impl Upstream {
    fn new(provider: Provider) -> Result<Upstream, url::ParseError> {
        let Provider { name, kind, base_url, api_key, models } = provider;
        let base_url = (kind != ProviderKind::Echo).then(|| base_url.parse()).transpose()?;
        let globs = models.iter().map(|glob| WildMatch::new(glob)).collect();
        Ok(Upstream { name, kind, base_url, api_key: api_key.map(SecretString::from), models, globs })
    }

    pub fn serves(&self, model: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(model))
    }
}

#[derive(Debug, thiserror::Error)]
enum UpdateError {
    #[error(transparent)]
    Link(#[from] LinkError),
    #[error("the bundle was not made for revision {0}")]
    Replayed(u64),
    #[error("a policy of tenant {0} does not compile: {1}")]
    Policy(String, PolicyError),
    #[error("a provider of tenant {0} has a bad base URL: {1}")]
    BaseUrl(String, url::ParseError),
    #[error("a tool server of tenant {0} has a bad URL or header")]
    ToolServer(String),
    #[error("compiling the bundle was interrupted")]
    Interrupted,
}

struct CompiledTenant {
    tenant: Arc<Tenant>,
    revision: u64,
    agents: Vec<(Digest, Arc<Agent>)>,
    workloads: Workloads,
}

impl CompiledTenant {
    fn new(config: TenantConfig) -> Result<CompiledTenant, UpdateError> {
        let slug = config.slug;
        let policies = PolicySet::compile(&config.policies).map_err(|e| UpdateError::Policy(slug.clone(), e))?;
        let providers = config.providers.into_iter().map(Upstream::new).collect::<Result<_, _>>();
        let tool_servers = config.tool_servers.into_iter().map(Server::new).collect::<Option<_>>();
        let fingerprints = Arc::new(Fingerprints::new(&config.fingerprint_key, config.exemptions));
        let tenant = Arc::new(Tenant {
            tool_servers: tool_servers.ok_or_else(|| UpdateError::ToolServer(slug.clone()))?,
            providers: providers.map_err(|e| UpdateError::BaseUrl(slug.clone(), e))?,
            slug,
            sealing_key: config.sealing_key,
            suspended: config.suspended,
            fingerprints: fingerprints.clone(),
            erasures: config.erasures,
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
    fn with(&self, bundle: Bundle) -> Result<Snapshot, UpdateError> {
        if bundle.base != self.revision || bundle.revision <= bundle.base {
            return Err(UpdateError::Replayed(self.revision));
        }
        let mut tenants = self.tenants.clone();
        for slug in &bundle.removed {
            tenants.remove(slug);
        }
        for config in bundle.changed {
            tenants.insert(config.slug.clone(), Arc::new(CompiledTenant::new(config)?));
        }
        let agents = tenants.values().flat_map(|tenant| tenant.agents.iter().cloned()).collect();
        Ok(Snapshot { revision: bundle.revision, tenants, agents })
    }
}

/// A bundle is applied whole or not at all, and the last good one stays in force through an outage.
#[derive(Default)]
pub struct Directory {
    current: ArcSwap<Snapshot>,
    revision: watch::Sender<u64>,
}

impl Directory {
    pub fn is_ready(&self) -> bool {
        self.current.load().revision > 0
    }

    pub fn authenticate(&self, key: &str) -> Option<Arc<Agent>> {
        self.current.load().agents.get(&sha256(&[key.as_bytes()])).filter(|agent| agent.is_valid()).cloned()
    }

    /// The same agent under the bundle that is in force now, unless it has been shut out since.
    pub fn refresh(&self, agent: &Arc<Agent>) -> Result<Arc<Agent>, Refusal> {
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

    /// The revision in force: 0 before the first bundle.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    /// Pulls bundles for ever.
    pub(crate) async fn follow(&self, link: &Link, spool: &Spool) {
        let (mut outage, mut refused) = (Outage::of("pulling policy"), None);
        loop {
            let attempt = self.update(link, spool.backlog(), refused.clone()).await;
            outage.note(&attempt);
            match &attempt {
                Ok(()) => refused = None,
                Err(UpdateError::Link(error)) if !matches!(error, LinkError::Untrusted(_)) => {}
                Err(error) => refused = Some(error.to_string()),
            }
            if attempt.is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn update(&self, link: &Link, spool_backlog: u64, refused: Option<String>) -> Result<(), UpdateError> {
        let current = self.current.load_full();
        let tenants = current.tenants.iter().map(|(slug, tenant)| (slug.clone(), tenant.revision)).collect();
        let request = BundleRequest { revision: current.revision, tenants, spool_backlog, refused };
        let Some(bundle) = link.bundle(&request).await? else { return Ok(()) };
        let compiled = tokio::task::spawn_blocking(move || current.with(bundle)).await;
        let next = compiled.map_err(|_| UpdateError::Interrupted)??;
        let revision = next.revision;
        self.current.store(Arc::new(next));
        self.revision.send_replace(revision);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::post;
    use axum::{Json, Router};
    use cordon_protocol::bundle::{AgentKey, BUNDLE_VERSION};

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
            policies: vec![],
            erasures: vec![],
        }
    }

    async fn offer(directory: &Directory, signed_by: u8, base: u64, changed: Vec<TenantConfig>) -> bool {
        let removed = vec!["gone".into()];
        let bundle = Bundle { version: BUNDLE_VERSION, base, revision: base + 1, changed, removed };
        let signed = serde_json::to_value(bundle.sign(&token().bundle_key(), &signer(signed_by)).unwrap()).unwrap();
        let link = link_to(Router::new().route(cordon_protocol::link::BUNDLE, post(Json(signed)))).await;
        directory.update(&link, 0, None).await.is_ok()
    }

    #[tokio::test]
    async fn a_delta_replaces_only_the_tenants_that_it_names() {
        let directory = Directory::default();
        assert!(!directory.is_ready());
        assert!(offer(&directory, 1, 0, vec![tenant("a", "a1"), tenant("b", "b1"), tenant("gone", "g1")]).await);
        let untouched = directory.authenticate("b1").unwrap();

        let changed = TenantConfig { suspended_agents: vec!["bot".into()], ..tenant("a", "a2") };
        assert!(offer(&directory, 1, 1, vec![changed]).await);
        assert!(directory.authenticate("a1").is_none() && directory.authenticate("g1").is_none());
        assert!(directory.authenticate("a2").unwrap().suspended);
        assert!(Arc::ptr_eq(&untouched, &directory.authenticate("b1").unwrap()));
        assert_eq!(*directory.changes().borrow(), 2);
    }

    #[tokio::test]
    async fn a_stale_or_foreign_bundle_changes_nothing() {
        let directory = Directory::default();
        assert!(offer(&directory, 1, 0, vec![tenant("a", "a1")]).await);
        assert!(!offer(&directory, 1, 0, vec![tenant("a", "a2")]).await);
        assert!(!offer(&directory, 2, 1, vec![tenant("a", "a2")]).await);
        assert!(directory.authenticate("a1").is_some() && directory.authenticate("a2").is_none());
    }
}
