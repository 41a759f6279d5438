//! The record of one call. All free text in it is [`Scrubbed`], and none of it is response text.

use std::net::IpAddr;

use cordon_policy::{Action, Author};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cost::BudgetLevel;
use crate::crypto::{Digest, Fingerprint};
use crate::{Id, Scrubbed, Timestamp};

pub const MAX_EXCERPT_CHARS: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Trace {
    pub id: Id,
    pub tenant: String,
    #[schema(value_type = String, format = DateTime)]
    pub time: Timestamp,
    pub agent: String,
    pub key_id: Option<Id>,
    #[schema(value_type = Option<String>)]
    pub source: Option<IpAddr>,
    /// The wire format, such as `chat` or `messages`.
    pub format: String,
    pub stream: bool,
    #[schema(value_type = Option<String>)]
    pub model: Option<Scrubbed>,
    /// The tool that the tool gateway was asked to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub tool: Option<Scrubbed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub conversation: Option<Scrubbed>,
    /// The tools that the request offered to the model.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub declared_tools: Vec<Scrubbed>,
    pub policies: Vec<PolicyVersion>,
    /// The classes and kinds that were scanned for.
    pub scanned: Vec<String>,
    /// The newest turn as it went out, at most 4,000 characters.
    #[schema(value_type = Option<String>)]
    pub excerpt: Option<Scrubbed>,
    pub decision: Decision,
    pub rules: Vec<RuleHit>,
    pub findings: Vec<FindingRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub injections: Vec<InjectionRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscanned: Vec<Unscanned>,
    /// Absent while the call is under way, and when it is incomplete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<CallResult>,
    /// The gateway stopped before the call ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

/// What the end of a call adds to its trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub id: Id,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleHit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<FindingRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub injections: Vec<InjectionRecord>,
    pub result: CallResult,
}

impl Trace {
    pub fn close(&mut self, outcome: Outcome) {
        self.decision = self.decision.max(outcome.decision);
        self.rules.extend(outcome.rules);
        self.findings.extend(outcome.findings);
        self.injections.extend(outcome.injections);
        self.result = Some(outcome.result);
    }

    pub fn mark_incomplete(&mut self) {
        self.decision = Decision::Error;
        self.incomplete = true;
    }
}

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[default]
    Allowed,
    Redacted,
    Pending,
    Denied,
    Error,
}

impl Decision {
    pub fn name(self) -> &'static str {
        match self {
            Decision::Allowed => "allowed",
            Decision::Redacted => "redacted",
            Decision::Pending => "pending",
            Decision::Denied => "denied",
            Decision::Error => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Leg {
    Request,
    Response,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PolicyVersion {
    pub name: String,
    pub version: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RuleHit {
    pub policy: String,
    pub version: u32,
    pub rule: String,
    pub action: Action,
    pub leg: Leg,
    /// Where the rule first matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub path: Option<Scrubbed>,
    /// The policy is in shadow mode: this is what would have happened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
}

/// One value, by one author, on one leg.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FindingRecord {
    pub kind: String,
    pub leg: Leg,
    pub role: Author,
    /// Where it first stood.
    #[schema(value_type = String)]
    pub path: Scrubbed,
    pub count: u32,
    /// Absent for hidden text, and for the row that sums up a kind's values beyond the limit of one trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub fingerprint: Option<Fingerprint>,
}

impl FindingRecord {
    pub fn is_credential(&self) -> bool {
        cordon_redaction::Kind::parse(&self.kind).is_some_and(|kind| kind.is_credential())
    }
}

/// The highest injection score among one author's texts, on one leg.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InjectionRecord {
    /// From 0 to 1.
    pub score: f32,
    pub signals: Vec<String>,
    pub leg: Leg,
    pub role: Author,
    #[schema(value_type = String)]
    pub path: Scrubbed,
}

/// Content that passed without being read, such as an image or signed thinking.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Unscanned {
    pub what: String,
    /// Where it first stood.
    #[schema(value_type = String)]
    pub path: Scrubbed,
    pub count: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct CallResult {
    /// The HTTP status that the agent got.
    pub status: u16,
    /// Cordon's error code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub latency_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub upstream_request_id: Option<Scrubbed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub stop_reason: Option<Scrubbed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// Absent when the model has no known price.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    /// The provider's count was missing or unfinished, so the cost and what limits were charged are estimates.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<BudgetLevel>,
    /// How many placeholders the reply used.
    pub placeholders: u32,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub block_types: Vec<Scrubbed>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<CallRecord>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<Id>,
    /// How many images and other media in a tool's answer passed without being read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unscanned_media: Option<u64>,
    /// The client left before the end.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub aborted: bool,
    /// Unusual steps that the gateway took, such as a retry.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// Token counts in buckets that do not overlap, whatever the provider's own arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Usage {
    /// Input that was neither read from nor written to a cache.
    pub input_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    /// Reasoning included.
    pub output_tokens: u64,
}

/// A tool call that a model proposed or the tool gateway was asked to run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct CallRecord {
    #[schema(value_type = String)]
    pub name: Scrubbed,
    #[schema(value_type = String)]
    pub digest: Digest,
    pub decision: Decision,
}
