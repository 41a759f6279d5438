//! What rules ask of a names model.

use cordon_redaction::{Kind, KindSet};

use crate::warnings::MAX_WARNINGS;
use crate::{Document, Origin, Places, PolicyError, RuleDocument};

const LEARNED: [Kind; 3] = [Kind::PERSON, Kind::LOCATION, Kind::ORGANIZATION];
const NO_MODEL: &str = "no gateway is in contact, or one of them runs without --names-model";

/// From the least to the most that a rule can ask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ModelUse {
    None,
    /// By a shadow policy, for whose sake no call is refused.
    Shadow,
    IfLoaded,
    Needed,
}

impl ModelUse {
    pub(crate) fn of(rule: &RuleDocument, origin: &Origin) -> ModelUse {
        match rule.asks_model() {
            false => ModelUse::None,
            true if origin.shadow => ModelUse::Shadow,
            true if rule.needs_model => ModelUse::Needed,
            true => ModelUse::IfLoaded,
        }
    }
}

impl RuleDocument {
    pub(crate) fn asks_model(&self) -> bool {
        let mut named = self.data.iter().flatten().filter_map(|name| KindSet::parse(name));
        named.any(|kinds| LEARNED.iter().any(|&kind| kinds.contains(kind)))
    }
}

impl Document {
    /// The fault or the warnings that come of gateways without a names model. `text` is the document as written.
    pub fn check_model(&self, text: &str, has_model: bool) -> Result<Vec<PolicyError>, PolicyError> {
        let asking: Vec<_> = self.rules.iter().enumerate().filter(|(_, rule)| rule.asks_model()).collect();
        if has_model || asking.is_empty() {
            return Ok(Vec::new());
        }
        let places = Places::of(text);
        let say = |&(index, rule): &(usize, &RuleDocument), field: &str, what: &str| {
            let message = format!("rule `{}` {what} {NO_MODEL}", rule.id);
            places.locate(PolicyError::at(format!("rules[{index}].{field}"), message))
        };
        if let Some(needy) = asking.iter().find(|(_, rule)| rule.needs_model) {
            return Err(say(needy, "needs_model", "needs a names model, but"));
        }
        let warn = |rule| say(rule, "data", "reads names only from structure, such as keys and labels, because");
        Ok(asking.iter().take(MAX_WARNINGS).map(warn).collect())
    }
}
