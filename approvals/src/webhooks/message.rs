//! What a webhook says, and its signature.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cordon_migrations::{Tenant, Text, Tx, query, values};
use cordon_protocol::Id;
use cordon_protocol::crypto::{Key, MacKey};
use serde_json::json;

use super::Webhooks;
use crate::{Approval, Result};

impl Webhooks {
    /// Of the arguments, the message holds the summary and nothing else. After the commit, [`wake`](Self::wake).
    pub(crate) async fn announce(&self, tx: &mut Tx, tenant: &Tenant, approval: &Approval) -> Result<()> {
        let base = self.public_url.as_str().trim_end_matches('/');
        let rules = approval.requirements.iter().map(|terms| json!({ "policy": terms.policy, "rule": terms.rule }));
        let body = json!({
            "type": "approval.requested",
            "timestamp": approval.created_at,
            "data": {
                "id": approval.id,
                "digest": approval.digest,
                "url": format!("{base}/api/v1/tenants/{}/approvals/{}", tenant.slug(), approval.id),
                "tenant": tenant.slug(),
                "agent": approval.agent,
                "place": approval.place,
                "subject": approval.subject,
                "rule": approval.requirements.first().map(|terms| &terms.rule),
                "rules": rules.collect::<Vec<_>>(),
                "summary": approval.summary,
                "expires_at": approval.expires_at,
            },
        });
        let (body, time) = (body.to_string(), approval.created_at);
        let webhooks = query!("SELECT id FROM webhooks WHERE tenant_id = $1", tenant).fetch_all(&mut *tx).await?;
        let row = |(webhook,): (i64,)| values![Text(Id::generate()), webhook, time, time, 0, body];
        let columns = "webhook_outbox (id, webhook_id, created_at, due_at, attempts, body)";
        Ok(tx.insert(columns, webhooks.into_iter().map(row).collect()).await?)
    }
}

/// The `webhook-signature` header of Standard Webhooks.
pub(super) fn signature(secret: &Key, id: &str, timestamp: i64, body: &str) -> String {
    let mac = MacKey::new(secret).sign(format!("{id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", STANDARD.encode(mac.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected value comes from the `standardwebhooks` library for Python.
    #[test]
    fn signatures_match_the_reference_library() {
        let signed = signature(&Key::from_bytes([7; 32]), "msg_1", 1_700_000_000, r#"{"summary":"café"}"#);
        assert_eq!(signed, "v1,OjO+LrjZDhdL2Tdn0j3E2+O6Oic40xByrQa4xNPXKzQ=");
    }
}
