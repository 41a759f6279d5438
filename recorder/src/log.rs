//! Appending to a tenant's log, and reading it.

use cordon_migrations::{Json, Tenant, Text, Tx, query};
use cordon_protocol::trace::Trace;
use cordon_protocol::{Id, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use crate::entry::{LOG_COLUMNS, encode};
use crate::error::blocking;
use crate::{AdminAction, Event, Recorder, RecorderError, StoredEntry};

/// No page is longer, whatever its `limit`.
pub const MAX_PAGE: u32 = 500;

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn size(limit: u32) -> u32 {
        limit.clamp(1, MAX_PAGE)
    }

    /// From a fetch of one item more than `size`, which shows whether a page follows.
    pub fn cut(mut items: Vec<T>, size: u32, cursor: impl Fn(&T) -> String) -> Page<T> {
        let more = items.len() > size as usize;
        items.truncate(size as usize);
        Page { next_cursor: items.last().filter(|_| more).map(cursor), items }
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub struct AuditEntry {
    pub id: Id,
    /// Its place in the tenant's log.
    pub seq: u64,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    #[serde(flatten)]
    pub action: AdminAction,
}

/// Takes the next `count` places and gives the first. Other appends to this log wait until the transaction ends.
async fn reserve(tx: &mut Tx, tenant: &Tenant, count: u64) -> Result<u64, RecorderError> {
    let sql = "INSERT INTO log_heads (tenant_id, size) VALUES ($1, $2)
        ON CONFLICT (tenant_id) DO UPDATE SET size = log_heads.size + $2 RETURNING size";
    let (size,): (u64,) = query!(sql, tenant, count).fetch_one(tx).await?;
    Ok(size - count)
}

pub(crate) async fn append_all(tx: &mut Tx, tenant: Tenant, events: Vec<Event>) -> Result<(), RecorderError> {
    let first = reserve(tx, &tenant, events.len() as u64).await?;
    let rows = blocking(move || (first..).zip(events).map(|(seq, event)| encode(&tenant, seq, event)).collect());
    Ok(tx.insert(LOG_COLUMNS, rows.await?).await?)
}

impl Recorder {
    /// Appends within the caller's transaction, so that a change and its record are stored together or not at all.
    pub async fn append(&self, tx: &mut Tx, tenant: &Tenant, event: impl Into<Event>) -> Result<(), RecorderError> {
        let event = event.into();
        let row = encode(tenant, reserve(tx, tenant, 1).await?, event)?;
        Ok(tx.insert(LOG_COLUMNS, vec![row]).await?)
    }

    /// A transaction that holds the tenant's log from its start. Such transactions run one at a time for a tenant, on
    /// either engine, so what they read still holds when they write.
    pub async fn begin(&self, tenant: &Tenant) -> Result<Tx, RecorderError> {
        let mut tx = self.db.begin().await?;
        reserve(&mut tx, tenant, 0).await?;
        Ok(tx)
    }

    /// Up to `limit` entries in order, starting at `from`.
    pub async fn entries(&self, tenant: &Tenant, from: u64, limit: u32) -> Result<Vec<StoredEntry>, RecorderError> {
        let sql = "SELECT * FROM log WHERE tenant_id = $1 AND seq >= $2 ORDER BY seq LIMIT $3";
        Ok(query!(sql, tenant, from, limit).fetch_all(&self.db).await?)
    }

    /// A call that is still under way has no `result`.
    pub async fn trace(&self, tenant: &Tenant, id: Id) -> Result<Option<Trace>, RecorderError> {
        // Calls move from this table to the log, so reading in this order cannot miss one.
        let open = query!("SELECT trace FROM open_calls WHERE id = $1", Text(id));
        if let Some((Json(trace),)) = open.fetch_optional::<(Json<Trace>,)>(&self.db).await? {
            return Ok(Some(trace).filter(|trace| trace.tenant == tenant.slug()));
        }
        // The addition keeps the planner on the index of ids.
        let logged = query!("SELECT * FROM log WHERE id = $1 AND tenant_id + 0 = $2 ORDER BY seq", Text(id), tenant);
        let mut found = None;
        for stored in logged.fetch_all::<StoredEntry>(&self.db).await? {
            match (stored.decode()?.event, &mut found) {
                (Event::Trace(trace), None) => found = Some(*trace),
                (Event::LateOutcome(outcome), Some(trace)) => trace.close(*outcome),
                _ => {}
            }
        }
        Ok(found)
    }

    /// Admin actions, newest first.
    pub async fn audit(
        &self,
        tenant: &Tenant,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<Page<AuditEntry>, RecorderError> {
        let before: i64 = cursor.map_or(Ok(i64::MAX), str::parse).map_err(|_| RecorderError::Cursor)?;
        let size = Page::<AuditEntry>::size(limit);
        let sql = "SELECT * FROM log WHERE tenant_id = $1 AND kind = 'admin' AND seq < $2 ORDER BY seq DESC LIMIT $3";
        let mut items = Vec::new();
        for stored in query!(sql, tenant, before, size + 1).fetch_all::<StoredEntry>(&self.db).await? {
            let entry = stored.decode()?;
            let Event::Admin(action) = entry.event else { return Err(RecorderError::DamagedEntry) };
            items.push(AuditEntry { id: entry.id, seq: entry.seq, time: entry.time, action });
        }
        Ok(Page::cut(items, size, |entry| entry.seq.to_string()))
    }
}
