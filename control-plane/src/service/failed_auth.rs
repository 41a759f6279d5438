//! Failed authentications at the API, and the operator's list of those that concern no tenant.

use std::net::IpAddr;

use cordon_migrations::Tenant;
use cordon_protocol::failed_auth::{Attempt, FailedAuth, SUMMARY_INTERVAL};
use tokio_util::sync::CancellationToken;

use crate::{ControlPlane, Operator, Page, Paging, Result, Slug};

impl ControlPlane {
    /// `slug` names the tenant whose path was called.
    pub async fn note_failed_auth(&self, source: Option<IpAddr>, key: Option<&str>, slug: Option<&str>) {
        let attempt = self.failed_auths.lock().admit(source, key);
        self.record_failed_auth(attempt, slug).await;
    }

    /// Newest first.
    pub async fn list_failed_auths(&self, _: &Operator, paging: &Paging) -> Result<Page<FailedAuth>> {
        let rows = self.recorder.failed_auths(paging.position()?, paging.rows()?).await?;
        let Page { items, next_cursor } = paging.page(rows, |(id, _)| *id)?;
        Ok(Page { items: items.into_iter().map(|(_, failure)| failure).collect(), next_cursor })
    }

    pub(crate) async fn summarise_failed_auths(&self, stop: CancellationToken) {
        while !stop.is_cancelled() {
            stop.run_until_cancelled(tokio::time::sleep(SUMMARY_INTERVAL)).await;
            let summary = self.failed_auths.lock().summary();
            self.record_failed_auth(summary, None).await;
        }
    }

    async fn record_failed_auth(&self, attempt: Option<Attempt>, slug: Option<&str>) {
        let Some(attempt) = attempt else { return };
        let recorded = async {
            let addressed = match slug.filter(|slug| Slug::new(*slug).is_ok()) {
                Some(slug) => Tenant::find(&self.db, slug).await?,
                None => None,
            };
            self.recorder.record_failed_auth(attempt, addressed).await
        };
        if let Err(error) = recorded.await {
            tracing::warn!(%error, "cannot record a failed authentication");
        }
    }
}
