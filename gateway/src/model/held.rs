//! A provider's reply, kept sealed while its tool calls wait, so that a retry needs no second call to the model.

use std::time::Duration;

use bytes::Bytes;
use cordon_pipeline::Refusal;
use cordon_redaction::Vault;
use serde::{Deserialize, Serialize};

use super::Call;
use crate::vaults::unsealable;

/// What a retry of the call gets, if the reply has to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    AsGiven,
    /// The reply at hand is only the stream's tail.
    Stream,
    AlreadyKept,
}

/// The provider's reply, unrestored, with the vault that its placeholders belong to.
#[derive(Serialize, Deserialize)]
struct HeldReply {
    reply: String,
    vault: Vault,
}

impl Call {
    fn held_key(&self) -> Option<String> {
        self.digest.map(|digest| format!("held/{}/{digest}", self.agent.tenant.slug))
    }

    pub(super) async fn held_reply(&mut self) -> Result<Option<Bytes>, Refusal> {
        let Some(key) = self.held_key() else { return Ok(None) };
        let Some(stored) = Box::pin(self.shared.store.get(&key)).await? else { return Ok(None) };
        let held: HeldReply = self.agent.tenant.sealing_key.open_json(&key, &stored.value).map_err(unsealable)?;
        *self.pass.vault() = held.vault;
        self.pass.is_replay = true;
        self.recording.outcome.result.notes.push("answered from the held reply".into());
        Ok(Some(held.reply.into()))
    }

    /// Gives the key that this reply is kept under: none if the same call, running beside this one, came first.
    pub(super) async fn keep_reply(
        &mut self,
        reply: &Bytes,
        keep: Keep,
        life: Duration,
    ) -> Result<Option<String>, Refusal> {
        let Some(key) = self.held_key() else { return Ok(None) };
        let whole = match (keep, &self.outlet) {
            (Keep::AlreadyKept, _) => return Ok(Some(key)),
            (Keep::Stream, Some(outlet)) => outlet.stream.whole(),
            _ => reply.clone(),
        };
        let held = HeldReply { reply: String::from_utf8_lossy(&whole).into_owned(), vault: self.pass.vault().clone() };
        let sealed = self.agent.tenant.sealing_key.seal_json(&key, &held).map_err(unsealable)?;
        Ok(self.shared.store.put(&key, &sealed, None, life).await?.then_some(key))
    }
}
