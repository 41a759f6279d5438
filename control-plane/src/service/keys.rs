//! A tenant's keys, and authentication by key.

use cordon_migrations::{DbError, FromRow, Row, Tenant, Text, query};
use cordon_protocol::bundle::AgentKey;
use cordon_protocol::crypto::{Digest, Hex, random_token, sha256};
use cordon_protocol::failed_auth::KEY_PREFIX;
use cordon_protocol::{Id, Timestamp, now};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::change::Change;
use crate::{Access, Caller, ControlPlane, Error, Name, Page, Paging, Result, Role, to};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    /// The person or agent. Keys with the same name are the same person or agent.
    pub name: Name,
    pub role: Role,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
pub struct KeyView {
    pub id: Id,
    pub name: String,
    pub role: Role,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
pub struct IssuedKey {
    #[serde(flatten)]
    pub view: KeyView,
    /// Shown this once.
    pub key: String,
}

impl FromRow for KeyView {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let (Text(id), name, Text(role), created_at) = FromRow::from_row(row)?;
        Ok(KeyView { id, name, role, created_at })
    }
}

/// Bearer secrets are long and random, so a fast hash is enough. Comparing hashes leaks nothing through timing.
pub(crate) fn hash(secret: &str) -> Digest {
    sha256(&[secret.as_bytes()])
}

pub(crate) async fn issue_key(change: &mut Change, NewKey { name, role }: NewKey) -> Result<IssuedKey> {
    let key = random_token(KEY_PREFIX)?;
    let view = KeyView { id: Id::generate(), name: name.to_string(), role, created_at: now() };
    let sql = "INSERT INTO api_keys (id, tenant_id, name, role, hash, created_at) VALUES ($1, $2, $3, $4, $5, $6)";
    query!(sql, Text(view.id), change.tenant, view.name, Text(role), hash(&key).0, view.created_at)
        .execute(&mut change.tx)
        .await?;
    change.audit("key.create", &view.id.to_string(), json!({ "name": name, "role": role })).await?;
    Ok(IssuedKey { view, key })
}

impl ControlPlane {
    pub async fn authenticate(&self, bearer: &str) -> Result<Caller> {
        let hash = hash(bearer);
        if hash == self.installation.operator_hash {
            return Ok(Caller::operator());
        }
        let sql = "SELECT k.id, k.name, k.role, t.slug FROM api_keys k JOIN tenants t ON t.id = k.tenant_id
            WHERE k.hash = $1";
        let found = query!(sql, hash.0).fetch_optional(&self.db).await?;
        let (Text(id), name, Text(role), slug) =
            found.ok_or(Error::Unauthenticated("the key is unknown or revoked"))?;
        Ok(Caller { name, role, tenant: Some(slug), key_id: Some(id) })
    }

    pub async fn create_key(&self, access: &Access<to::Administer>, new: NewKey) -> Result<IssuedKey> {
        let mut change = self.begin_change(access).await?;
        let issued = issue_key(&mut change, new).await?;
        change.commit().await?;
        Ok(issued)
    }

    pub async fn list_keys(&self, access: &Access<to::Administer>, paging: &Paging) -> Result<Page<KeyView>> {
        let sql =
            "SELECT id, name, role, created_at FROM api_keys WHERE tenant_id = $1 AND id > $2 ORDER BY id LIMIT $3";
        let keys = query!(sql, access.tenant, paging.after()?, paging.rows()?).fetch_all(&self.db).await?;
        paging.page(keys, |key: &KeyView| key.id)
    }

    pub async fn get_key(&self, access: &Access<to::Administer>, id: Id) -> Result<KeyView> {
        let sql = "SELECT id, name, role, created_at FROM api_keys WHERE tenant_id = $1 AND id = $2";
        query!(sql, access.tenant, Text(id)).fetch_optional(&self.db).await?.ok_or(Error::NotFound("key"))
    }

    pub async fn revoke_key(&self, access: &Access<to::Administer>, id: Id) -> Result<()> {
        let mut change = self.begin_change(access).await?;
        let sql = "INSERT INTO revoked_keys (hash, tenant_id, id, name)
            SELECT hash, tenant_id, id, name FROM api_keys WHERE tenant_id = $1 AND id = $2";
        query!(sql, access.tenant, Text(id)).execute(&mut change.tx).await?;
        let sql = "DELETE FROM api_keys WHERE tenant_id = $1 AND id = $2 RETURNING id, name, role, created_at";
        let revoked = query!(sql, access.tenant, Text(id)).fetch_optional(&mut change.tx).await?;
        let KeyView { name, role, .. } = revoked.ok_or(Error::NotFound("key"))?;
        change.audit("key.revoke", &id.to_string(), json!({ "name": name, "role": role })).await?;
        change.commit().await
    }

    /// The only keys that a gateway accepts.
    pub(crate) async fn agent_keys(&self, tenant: &Tenant) -> Result<Vec<AgentKey>> {
        let sql = "SELECT id, name, hash FROM api_keys WHERE tenant_id = $1 AND role = $2";
        let rows = query!(sql, tenant, Text(Role::Agent)).fetch_all(&self.db).await?;
        Ok(rows.into_iter().map(|(Text(id), agent, hash)| AgentKey { id, agent, hash: Hex(hash) }).collect())
    }
}
