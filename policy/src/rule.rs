//! A compiled rule.

use std::sync::Arc;

use cordon_redaction::KindSet;

use crate::condition::Condition;
use crate::ignore::Ignore;
use crate::limit::Limit;
use crate::names::{Globs, Spelling};
use crate::{Action, ApprovalTerms, BASELINE, Boundary, Facts, InjectionTerms, ModelUse};

/// The policy that a rule comes from.
pub struct Origin {
    pub name: String,
    pub version: u32,
    /// Its rules are recorded and change nothing.
    pub shadow: bool,
    pub(crate) ignore: Ignore,
}

impl Origin {
    pub fn is_baseline(&self) -> bool {
        self.name == BASELINE
    }
}

pub struct Rule {
    pub id: String,
    pub origin: Arc<Origin>,
    pub action: Action,
    pub message: Option<String>,
    /// Counts only where the action is `approve`.
    pub approval: ApprovalTerms,
    pub(crate) subject: Subject,
    pub(crate) when: Option<Condition>,
    pub(crate) model_use: ModelUse,
}

pub(crate) enum Subject {
    Data(KindSet),
    Injection(InjectionTerms),
    Media(MediaSubject),
    Model { names: Globs, except: Globs },
    Tool(ToolSubject),
    Limit(Limit),
}

pub(crate) struct MediaSubject {
    patterns: Vec<String>,
    types: Globs,
    except: Globs,
}

impl MediaSubject {
    pub fn new(patterns: &[String], except: &[String]) -> MediaSubject {
        let lower = |list: &[String]| list.iter().map(|it| it.to_ascii_lowercase()).collect::<Vec<_>>();
        MediaSubject {
            patterns: lower(patterns),
            types: Globs::new(lower(patterns)),
            except: Globs::new(lower(except)),
        }
    }

    /// A type that is known only in part, as `image/` or not at all, is covered if it could be one that is named.
    pub fn covers(&self, media_type: &str) -> bool {
        let is_partial = media_type.is_empty() || media_type.ends_with('/');
        let could_be = |pattern: &String| pattern.starts_with(media_type) || pattern.starts_with('*');
        let is_named = self.types.matches(media_type) || (is_partial && self.patterns.iter().any(could_be));
        is_named && !self.except.matches(media_type)
    }
}

pub(crate) struct ToolSubject {
    pub patterns: Vec<String>,
    pub except: Vec<Spelling>,
    pub reveal: Option<KindSet>,
}

/// How a rule's condition came out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holds {
    Yes,
    No,
    /// It failed to evaluate: the rule restricts, and never grants.
    Unknown,
}

impl Rule {
    pub fn is_enforced(&self) -> bool {
        !self.origin.shadow
    }

    /// Whether the rule lets the tool gateway run a call that it matches.
    pub(crate) fn can_grant(&self) -> bool {
        self.is_enforced() && self.action != Action::Deny && !self.origin.is_baseline()
    }

    /// The rule's name and its author's message, for the agent.
    pub fn explain(&self) -> String {
        let name = format!("rule `{}` of policy `{}`", self.id, self.origin.name);
        match &self.message {
            Some(message) => format!("{name}: {message}"),
            None => name,
        }
    }

    pub(crate) fn excepts(&self, name: &str, boundary: Boundary) -> bool {
        matches!(&self.subject, Subject::Tool(tool) if tool.except.iter().any(|it| it.matches(name, boundary)))
    }

    pub(crate) fn holds(&self, facts: &Facts<'_>) -> Holds {
        let unseen = if self.is_enforced() { facts.shadow_findings } else { 0 };
        let facts = &Facts { findings: &facts.findings[..facts.findings.len().saturating_sub(unseen)], ..*facts };
        match self.when.as_ref().map_or(Some(true), |condition| condition.evaluate(facts)) {
            Some(true) => Holds::Yes,
            Some(false) => Holds::No,
            None => Holds::Unknown,
        }
    }
}
