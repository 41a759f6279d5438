//! Keeping what shadow policies look for away from enforced rules.

use cordon_redaction::{KindSet, Scanner};

use crate::compile::Policy;
use crate::rule::Subject;
use crate::{PolicyError, Source};

/// The kinds that are scanned for only because of a shadow policy. `policies` are `sources`, compiled.
pub(crate) fn passive_kinds(
    sources: &[&Source],
    policies: &[Policy],
    scanner: &Scanner,
) -> Result<KindSet, PolicyError> {
    let rules = sources.iter().zip(policies).flat_map(|(source, policy)| {
        let rules = source.document.rules.iter().zip(&policy.rules).enumerate();
        rules.filter_map(move |(index, (written, rule))| match rule.subject {
            Subject::Data(kinds) => Some((source, index, written.own_kind().is_some(), rule.is_enforced(), kinds)),
            _ => None,
        })
    });
    let on_trial = rules.clone().filter(|&(_, _, defines, is_enforced, _)| defines && !is_enforced);
    let on_trial = on_trial.fold(KindSet::EMPTY, |all, (.., kinds)| all | kinds);
    let mut active = KindSet::CREDENTIALS | KindSet::PERSONAL;
    for (source, index, .., kinds) in rules.filter(|&(_, _, _, is_enforced, _)| is_enforced) {
        let usable = kinds - on_trial;
        let mut names = (kinds & on_trial).iter().map(|kind| scanner.name(kind));
        if let Some(name) = names.find(|&name| usable.iter().all(|kind| scanner.name(kind) != name)) {
            let message = format!("only a shadow policy defines `{name}`, so an enforced rule cannot name it");
            return Err(PolicyError::at(format!("rules[{index}].data"), message).within(source));
        }
        active |= usable;
    }
    Ok(scanner.kinds() - active)
}
