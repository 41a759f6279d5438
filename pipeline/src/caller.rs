//! Who a call is governed for.

use std::sync::Arc;

use cordon_policy::Rulebook;
use cordon_protocol::crypto::MacKey;
use cordon_protocol::trace::{Decision, PolicyVersion, Trace};
use cordon_protocol::{Id, Scrubbed, now};
use cordon_redaction::{Class, Scanner};

const MAX_LABEL_CHARS: usize = 200;

pub struct Caller {
    pub tenant: String,
    pub agent: String,
    pub rulebook: Arc<Rulebook>,
    /// Makes the tenant's fingerprints and digests.
    pub mac: Arc<MacKey>,
    scanned: Vec<String>,
}

impl Caller {
    pub fn new(tenant: String, agent: String, rulebook: Arc<Rulebook>, mac: Arc<MacKey>) -> Caller {
        let (mut rest, mut scanned) = (rulebook.scanner().kinds(), Vec::new());
        for class in Class::ALL {
            if (class.kinds() - rest).is_empty() {
                scanned.push(class.name().to_owned());
                rest = rest - class.kinds();
            }
        }
        scanned.extend(rest.iter().map(|kind| rulebook.scanner().name(kind).to_owned()));
        Caller { tenant, agent, rulebook, mac, scanned }
    }

    pub fn scanner(&self) -> &Scanner {
        self.rulebook.scanner()
    }

    /// A name that came from outside, made fit for a record or an error.
    pub fn label(&self, text: impl Into<String>) -> Scrubbed {
        self.scanner().scrub(text).cut(MAX_LABEL_CHARS)
    }

    /// The trace of a call about which nothing is known yet.
    pub fn begin_trace(&self, format: &str) -> Trace {
        let policies = self.rulebook.policies().iter();
        Trace {
            id: Id::generate(),
            tenant: self.tenant.clone(),
            time: now(),
            agent: self.agent.clone(),
            key_id: None,
            source: None,
            format: format.into(),
            stream: false,
            model: None,
            tool: None,
            conversation: None,
            declared_tools: Vec::new(),
            policies: policies.map(|it| PolicyVersion { name: it.name.clone(), version: it.version }).collect(),
            scanned: self.scanned.clone(),
            excerpt: None,
            decision: Decision::Allowed,
            rules: Vec::new(),
            findings: Vec::new(),
            unscanned: Vec::new(),
            result: None,
            incomplete: false,
        }
    }
}
