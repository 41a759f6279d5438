//! Emptying the outbox, at least once per message.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cordon_egress::EgressError;
use cordon_migrations::{DbError, FromRow, Row, query};
use cordon_protocol::{Timestamp, now};
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, USER_AGENT};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::message::signature;
use super::{Stored, Target, Webhooks, select_webhooks};
use crate::{Result, note_outage};

/// Each endpoint has its own slots, so a slow one delays no other.
const SLOTS_PER_ENDPOINT: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(15);
/// After this long, a message whose sender died is sent again.
const LEASE: Duration = Duration::from_secs(20);
/// How often retries, and what other replicas left, are looked for.
const POLL: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_hours(1);
const GIVE_UP_AFTER: Duration = Duration::from_hours(24);

struct Message {
    id: String,
    created_at: Timestamp,
    attempts: u32,
    body: String,
}

impl FromRow for Message {
    fn from_row(row: &Row) -> Result<Self, DbError> {
        let (id, created_at, attempts, body) = FromRow::from_row(row)?;
        Ok(Message { id, created_at, attempts, body })
    }
}

/// The attempts that are under way, by webhook.
type Lanes = HashMap<i64, JoinSet<()>>;

/// Doubles with each attempt. The jitter keeps the messages of an outage from coming back together.
fn back_off(attempts: u32, jitter: f64) -> Duration {
    let doubled = FIRST_RETRY.saturating_mul(2u32.saturating_pow(attempts.saturating_sub(1)));
    doubled.min(LONGEST_RETRY).mul_f64(0.5 + jitter / 2.0)
}

impl Webhooks {
    pub(crate) fn wake(&self) {
        self.outbox_grew.notify_one();
    }

    pub(crate) async fn deliver(self: Arc<Self>) {
        let (mut lanes, mut failing) = (Lanes::new(), false);
        loop {
            note_outage("sending webhooks", &mut failing, self.start_due(&mut lanes).await);
            tokio::select! {
                () = self.outbox_grew.notified() => {}
                () = sleep(POLL) => {}
            }
        }
    }

    async fn start_due(self: &Arc<Self>, lanes: &mut Lanes) -> Result<()> {
        lanes.retain(|_, lane| {
            while lane.try_join_next().is_some() {}
            !lane.is_empty()
        });
        let sql =
            select_webhooks!("EXISTS (SELECT 1 FROM webhook_outbox WHERE webhook_id = webhooks.id AND due_at <= $1)");
        for webhook in query!(sql, now()).fetch_all::<Stored>(&self.db).await? {
            let (lane, webhook) = (lanes.entry(webhook.id).or_default(), Arc::new(webhook));
            for message in self.claim(&webhook, SLOTS_PER_ENDPOINT - lane.len()).await? {
                lane.spawn(self.clone().attempt(webhook.clone(), message));
            }
        }
        Ok(())
    }

    async fn claim(&self, webhook: &Stored, slots: usize) -> Result<Vec<Message>> {
        if slots == 0 {
            return Ok(Vec::new());
        }
        // PostgreSQL checks the outer condition again after it waited for a row, so one replica wins.
        let sql = "UPDATE webhook_outbox SET due_at = $3, attempts = attempts + 1 WHERE due_at <= $2 AND id IN
            (SELECT id FROM webhook_outbox WHERE webhook_id = $1 AND due_at <= $2 ORDER BY due_at LIMIT $4)
            RETURNING id, created_at, attempts, body";
        Ok(query!(sql, webhook.id, now(), now() + LEASE, slots as u64).fetch_all(&self.db).await?)
    }

    async fn attempt(self: Arc<Self>, webhook: Arc<Stored>, message: Message) {
        let failure = match self.open(&webhook) {
            Ok(target) => self.send(target, &message).await.err().map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        if let Err(error) = self.settle(&webhook, &message, failure).await {
            tracing::warn!(%error, "cannot store a webhook's outcome, so it will be sent again");
        }
        self.wake();
    }

    async fn send(&self, target: Target, message: &Message) -> Result<(), EgressError> {
        let (id, timestamp) = (format!("msg_{}", message.id), now().as_second());
        let request = self
            .egress
            .request(Method::POST, target.url)?
            .timeout(TIMEOUT)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, concat!("cordon/", env!("CARGO_PKG_VERSION")))
            .header("webhook-signature", signature(&target.secret, &id, timestamp, &message.body))
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .body(message.body.clone());
        match request.send().await?.status() {
            status if status.is_success() => Ok(()),
            status => Err(EgressError::Transfer(format!("the endpoint answered {status}"))),
        }
    }

    async fn settle(&self, webhook: &Stored, message: &Message, failure: Option<String>) -> Result<()> {
        let time = now();
        let again = failure.is_some() && time < message.created_at + GIVE_UP_AFTER;
        if let Some(cause) = failure.as_ref().filter(|_| message.attempts == 1 || !again) {
            let next = if again { "will be retried" } else { "is given up" };
            tracing::warn!(
                tenant = webhook.tenant.slug(),
                webhook = webhook.name,
                cause,
                "a webhook failed and {next}"
            );
        }
        let mut tx = self.db.begin().await?;
        let sql = "UPDATE webhooks SET last_attempt_at = $2, last_error = $3 WHERE id = $1";
        query!(sql, webhook.id, time, failure).execute(&mut tx).await?;
        let outcome = if again {
            let due_at = time + back_off(message.attempts, fastrand::f64());
            query!("UPDATE webhook_outbox SET due_at = $2 WHERE id = $1", message.id, due_at)
        } else {
            query!("DELETE FROM webhook_outbox WHERE id = $1", message.id)
        };
        outcome.execute(&mut tx).await?;
        Ok(tx.commit().await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_back_off_to_an_hour() {
        let longest = [1, 2, 3, 12, 13, u32::MAX].map(|attempts| back_off(attempts, 1.0).as_secs());
        assert_eq!(longest, [1, 2, 4, 2048, 3600, 3600]);
        assert_eq!(back_off(3, 0.0), Duration::from_secs(2));
    }
}
