//! An OIDC issuer that a tenant trusts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Id;

/// The role that calls the gateway.
pub const AGENT_ROLE: &str = "agent";

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[schema(as = TrustedIssuer)]
pub struct Issuer {
    /// Stands as `key_id` in records. It changes when `issuer`, `audience`, `algorithms` or `jwks_url` does.
    pub id: Id,
    pub name: String,
    pub issuer: String,
    pub audience: String,
    pub algorithms: Vec<Algorithm>,
    pub jwks_url: Option<String>,
    pub name_claim: String,
    pub mappings: Vec<Mapping>,
}

impl Issuer {
    pub fn grants(&self, role: &str) -> bool {
        self.mappings.iter().any(|mapping| mapping.role == role)
    }
}

/// Asymmetric only: with a shared secret, whoever can verify a token can also make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Algorithm {
    RS256,
    RS384,
    RS512,
    PS256,
    PS384,
    PS512,
    ES256,
    ES384,
    EdDSA,
}

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Mapping {
    /// A glob for each claim, and all must match. A name that begins with `/` is a JSON pointer.
    pub claims: BTreeMap<String, String>,
    pub role: String,
    /// With the role `agent`: its name, in place of the name claim.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}
