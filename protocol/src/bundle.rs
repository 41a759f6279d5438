//! The configuration that a gateway pulls: signed by the control plane, and sealed to that gateway.

use std::collections::BTreeMap;

use cordon_policy::Source;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;

use crate::Id;
use crate::cost::Prices;
use crate::crypto::{CryptoError, Digest, Fingerprint, Key, Sealed, Signature, SigningKey};
use crate::issuer::Issuer;
use crate::link::GatewayToken;

pub const BUNDLE_VERSION: u32 = 1;
const CONTEXT: &str = "bundle";

/// What a gateway has now. The answer holds only the tenants that differ.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BundleRequest {
    /// 0 before the first bundle, which is always answered at once.
    pub revision: u64,
    pub tenants: BTreeMap<String, u64>,
    /// Bytes in the spool that are not shipped yet.
    pub spool_backlog: u64,
    /// Why the last bundle was refused.
    pub refused: Option<String>,
    /// What went wrong with bundles that were applied otherwise. `tenants` holds the refused revisions all the same.
    pub partly_refused: Option<String>,
    /// The gateway is not serving yet, and wants a bundle even if nothing differs.
    pub at_once: bool,
    pub has_names_model: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    pub version: u32,
    /// The revision that this bundle was made for. A gateway at another one refuses it, so none can be replayed.
    pub base: u64,
    /// Always above `base`.
    pub revision: u64,
    pub changed: Vec<TenantConfig>,
    pub removed: Vec<String>,
    /// The operator's. When they change, so does every tenant.
    pub prices: Prices,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TenantConfig {
    pub slug: String,
    /// Differs whenever anything else here does.
    pub revision: u64,
    pub sealing_key: Key,
    pub fingerprint_key: Key,
    pub keys: Vec<AgentKey>,
    /// Suspends every agent.
    pub suspended: bool,
    pub issuers: Vec<Issuer>,
    pub suspended_agents: Vec<String>,
    pub providers: Vec<Provider>,
    pub tool_servers: Vec<ToolServer>,
    /// Credentials that are known to be fakes.
    pub exemptions: Vec<Fingerprint>,
    pub policies: PackedPolicies,
    pub prices: Prices,
    pub erasures: Vec<VaultErasure>,
}

/// Values that every gateway drops from the tenant's vaults, once.
#[derive(Clone, Serialize, Deserialize)]
pub struct VaultErasure {
    pub id: Id,
    pub fingerprints: Vec<Fingerprint>,
}

/// Read apart from the bundle, so that a policy which a gateway cannot read affects only its own tenant.
#[derive(Clone, Serialize, Deserialize)]
pub struct PackedPolicies(Box<RawValue>);

impl PackedPolicies {
    pub fn new(sources: &[Source]) -> Result<PackedPolicies, CryptoError> {
        to_raw_value(sources).map(PackedPolicies).map_err(|_| CryptoError::Document)
    }

    pub fn unpack(&self) -> Result<Vec<Source>, CryptoError> {
        serde_json::from_str(self.0.get()).map_err(|_| CryptoError::Document)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct AgentKey {
    pub id: Id,
    pub agent: String,
    /// SHA-256 of the key.
    pub hash: Digest,
    pub expires_at: Option<crate::Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Provider {
    pub name: String,
    pub kind: ProviderKind,
    /// As the vendor's SDK takes it. Empty for `echo`.
    pub base_url: String,
    pub api_key: Option<String>,
    /// Globs over model names.
    pub models: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProviderKind {
    OpenAi,
    Anthropic,
    Gemini,
    /// Azure OpenAI, which speaks OpenAI's formats.
    Azure,
    /// Answers inside the gateway with what it received, so that Cordon can be tried with no account.
    Echo,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolServer {
    pub name: String,
    /// Its Streamable HTTP endpoint.
    pub url: String,
    /// Sent with every call. Names are in lower case.
    pub headers: BTreeMap<String, String>,
}

impl ProviderKind {
    /// The vendor whose formats it speaks.
    pub fn family(self) -> ProviderKind {
        if self == ProviderKind::Azure { ProviderKind::OpenAi } else { self }
    }
}

#[derive(Serialize, Deserialize)]
pub struct SignedBundle {
    sealed: Sealed,
    signature: Signature,
}

impl Bundle {
    pub fn sign(&self, bundle_key: &Key, control_key: &SigningKey) -> Result<SignedBundle, CryptoError> {
        let sealed = bundle_key.seal_json(CONTEXT, self)?;
        Ok(SignedBundle { signature: control_key.sign(&sealed.0), sealed })
    }
}

impl SignedBundle {
    pub fn open(&self, token: &GatewayToken) -> Result<Bundle, CryptoError> {
        token.control_key.verify(&self.sealed.0, &self.signature)?;
        let bundle: Bundle = token.bundle_key().open_json(CONTEXT, &self.sealed)?;
        if bundle.version > BUNDLE_VERSION { Err(CryptoError::NewerVersion) } else { Ok(bundle) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_opens_only_for_its_gateway_and_signer() {
        let signer = || SigningKey::from_seed(&Key::generate().unwrap()).unwrap();
        let control = signer();
        let issue = || GatewayToken { secret: Key::generate().unwrap(), control_key: control.public_key() };
        let token: GatewayToken = issue().expose().parse().unwrap();
        let bundle = Bundle {
            version: BUNDLE_VERSION,
            base: 0,
            revision: 7,
            changed: vec![],
            removed: vec![],
            prices: Prices::new(),
        };
        let signed = bundle.sign(&token.bundle_key(), &control).unwrap();
        assert_eq!(signed.open(&token).unwrap().revision, 7);
        assert!(signed.open(&issue()).is_err());
        assert!(bundle.sign(&token.bundle_key(), &signer()).unwrap().open(&token).is_err());
    }
}
