//! Announcing each caught credential once, and never so many that people stop reading.

use std::collections::HashSet;
use std::time::Duration;

use cordon_migrations::{Tenant, Text, Tx, query, values};
use cordon_protocol::crypto::Fingerprint;
use cordon_protocol::{Timestamp, now};
use cordon_recorder::CaughtCredential;

use super::outbox::subscribers;
use super::{Event, EventType, Webhooks};
use crate::Result;

const WINDOW: Duration = Duration::from_hours(1);
const MAX_PER_WINDOW: u32 = 20;
const FINGERPRINTS_PER_QUERY: usize = 256;

impl Webhooks {
    /// Only what is announced is remembered. That bounds the table, and a value that was passed over is announced when
    /// it comes again.
    pub async fn announce_credentials(&self, tx: &mut Tx, tenant: &Tenant, caught: &[CaughtCredential]) -> Result<()> {
        let webhooks = subscribers(tx, tenant, EventType::CredentialCaught).await?;
        if webhooks.is_empty() {
            return Ok(());
        }
        let (ends_at, mut announced) = lock_window(tx, tenant).await?;
        for batch in caught.chunks(FINGERPRINTS_PER_QUERY) {
            if announced >= MAX_PER_WINDOW {
                break;
            }
            let mut known = known_among(tx, tenant, batch).await?;
            for credential in batch {
                if announced < MAX_PER_WINDOW && known.insert(credential.fingerprint) {
                    announced += 1;
                    let row = values![tenant, Text(credential.fingerprint)];
                    tx.insert("announced_credentials (tenant_id, fingerprint)", vec![row]).await?;
                    let event = Event::credential(credential, (announced == MAX_PER_WINDOW).then_some(ends_at));
                    self.enqueue(tx, tenant, &webhooks, event).await?;
                }
            }
        }
        let sql = "UPDATE credential_windows SET ends_at = $2, announced = $3 WHERE tenant_id = $1";
        query!(sql, tenant, ends_at, announced).execute(tx).await?;
        Ok(())
    }
}

/// Gives the window's end and its count. Its row makes a tenant's shipments take turns.
async fn lock_window(tx: &mut Tx, tenant: &Tenant) -> Result<(Timestamp, u32)> {
    let sql = "INSERT INTO credential_windows (tenant_id, ends_at, announced) VALUES ($1, 0, 0)
        ON CONFLICT (tenant_id) DO UPDATE SET announced = credential_windows.announced RETURNING ends_at, announced";
    let (ends_at, announced): (Timestamp, u32) = query!(sql, tenant).fetch_one(tx).await?;
    Ok(if now() < ends_at { (ends_at, announced) } else { (now() + WINDOW, 0) })
}

async fn known_among(tx: &mut Tx, tenant: &Tenant, batch: &[CaughtCredential]) -> Result<HashSet<Fingerprint>> {
    let fingerprints: Vec<_> = batch.iter().map(|credential| Text(credential.fingerprint)).collect();
    let sql = "SELECT fingerprint FROM announced_credentials WHERE tenant_id = $1 AND fingerprint IN (...)";
    let rows = query!(sql, tenant).among(&fingerprints).fetch_all(tx).await?;
    Ok(rows.into_iter().map(|(Text(fingerprint),)| fingerprint).collect())
}
