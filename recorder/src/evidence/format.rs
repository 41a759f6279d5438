//! What the files of an export hold. `docs/evidence.md` specifies them.

use std::collections::BTreeMap;

use cordon_protocol::Timestamp;
use cordon_protocol::crypto::{Digest, PublicKey};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Checkpoint;
use crate::merkle::Subtree;

pub(super) const VERSION: u32 = 1;
pub(super) const EVENTS: &str = "events.jsonl";
pub(super) const PROOFS: &str = "proofs.jsonl";
pub(super) const MANIFEST: &str = "manifest.json";
pub(super) const SIGNATURE: &str = "manifest.sig";

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    pub tenant: String,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    pub requested_by: String,
    pub public_key: PublicKey,
    pub excerpts: bool,
    /// The lines of `events.jsonl`.
    pub records: u64,
    pub checkpoint: Checkpoint,
    /// The first fault that the server met in its database.
    pub damage: Option<String>,
    /// The SHA-256 of every file but the manifest and its signature.
    pub files: BTreeMap<String, Digest>,
}

pub(super) fn signed_bytes(manifest: &[u8]) -> Vec<u8> {
    [b"cordon manifest 1\n", manifest].concat()
}

/// A line of `events.jsonl`. The entry and its parts stand in it byte for byte as they were hashed.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record<'a> {
    pub seq: u64,
    pub leaf: Digest,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub entry: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub fingerprints: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub notes: Option<&'a RawValue>,
    /// The server holds the excerpt, and left it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub excerpt_withheld: bool,
}

/// A line of `proofs.jsonl`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Proof {
    /// Stands for entries that are not in `events.jsonl`.
    Subtree(Subtree),
    Checkpoint(Checkpoint),
}
