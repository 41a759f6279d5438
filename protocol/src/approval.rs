//! How a gateway asks for, waits for and spends an approval.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::crypto::{Digest, Sealed};
use crate::{Id, Scrubbed};

/// How much of the arguments a summary shows.
pub const SUMMARY_CHARS: usize = 160;
/// For this long after a call was used or rejected, its retries get that answer and ask nobody again.
pub const QUIET_PERIOD: Duration = Duration::from_secs(60);
/// The context under which real arguments are sealed, as UTF-8 text, with the tenant's sealing key.
pub const ARGUMENTS_CONTEXT: &str = "approval arguments";

/// Opens an approval, or joins the one that this agent already has for the digest.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalRequest {
    pub tenant: String,
    pub agent: String,
    pub trace: Id,
    pub place: Place,
    pub digest: Digest,
    /// The tool, or for `Place::Request` the model.
    pub subject: Scrubbed,
    /// The tool's name and the start of its unrestored arguments. Webhooks carry this and no more.
    pub summary: Scrubbed,
    /// The whole unrestored arguments. A request approval has none.
    pub arguments: Option<Scrubbed>,
    pub real_arguments: Option<Sealed>,
    /// One per matching rule. Each must be met.
    pub requirements: Vec<Requirement>,
    pub expires_in_ms: u64,
    /// The conversation held text that was flagged as injection.
    pub injected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// A model rule holds the request.
    Request,
    /// A reply proposes a tool call.
    Reply,
    /// The tool gateway is about to run a call.
    Execution,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Requirement {
    pub policy: String,
    pub rule: String,
    pub message: Option<String>,
    /// How many distinct people must approve.
    pub quorum: u32,
    /// Globs over approvers' names.
    pub approvers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pending,
    Approved,
    Rejected,
    Expired,
    Used,
}

/// An approval as the asking place sees it: one that was released is still `Approved` for `Place::Execution`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub id: Id,
    pub status: Status,
}

/// Answered as soon as any of the approvals is no longer pending, or after `timeout_ms`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wait {
    pub calls: Vec<HeldCall>,
    pub timeout_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HeldCall {
    pub tenant: String,
    pub id: Id,
    pub place: Place,
}

/// The calls of a [`Wait`] that wait no longer.
pub type Decided = Vec<(HeldCall, Ticket)>;

/// Uses up the release (`Request`, `Reply`) or the execution of all these approvals, or of none.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spend {
    pub tenant: String,
    pub ids: Vec<Id>,
    pub place: Place,
    pub trace: Id,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spent {
    All,
    /// Nothing was spent, because of this one.
    Refused(Ticket),
}
