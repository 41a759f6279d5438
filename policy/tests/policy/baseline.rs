//! The operator's baseline restricts and never grants.

use cordon_policy::{Action, BASELINE, Boundary, Document, Facts, PolicyError, PolicySet, Source};
use cordon_redaction::{Kind, KindSet};

use crate::rules;

fn under(baseline: &str, own: &str) -> Result<PolicySet, PolicyError> {
    let source = |name: &str, text| Ok(Source { name: name.into(), version: 1, document: Document::parse(text)? });
    PolicySet::compile(&[source(BASELINE, baseline)?, source("own", own)?])
}

#[test]
fn it_grants_no_tool_and_only_narrows_what_is_revealed() {
    let baseline = rules(&["tool: '*', action: allow, reveal: [EMAIL, PHONE]", "tool: 'crm.*', action: approve"]);
    let own = rules(&["tool: mail.send, action: allow, reveal: [EMAIL, CARD]", "tool: mail.read, action: allow"]);
    let book = under(&baseline, &own).unwrap().for_agent("bot");
    let decide = |tool| book.decide_tool(&Facts { tool, ..Facts::default() }, Boundary::Execution);
    assert_eq!(decide("crm.edit").verdict.action(), Action::Approve);
    assert!(!decide("crm.edit").granted && !book.could_grant("crm.edit") && !book.opens_server("crm"));
    assert!(decide("mail.send").granted && decide("mail.send").reveal_anywhere == KindSet::of(Kind::EMAIL));
    assert!(decide("mail.read").granted && decide("mail.read").reveal_anywhere.is_empty());
}

#[test]
fn its_trusted_hosts_only_narrow() {
    let trusted = |own| {
        let book = under("trusted_hosts: ['*.corp.example']", own).unwrap().for_agent("bot");
        ["a.corp.example", "other.example"].map(|host| book.trusts(host))
    };
    assert_eq!(trusted("rules: []"), [false, false]);
    assert_eq!(trusted("trusted_hosts: ['*']"), [true, false]);
}

#[test]
fn it_has_room_for_its_kinds_whatever_the_tenant_defines() {
    let kinds = |count| rules(&vec!["terms: [Bluebird], action: mask"; count]);
    assert!(under(&kinds(16), &kinds(64)).is_ok());
    assert!(under(&kinds(17), &kinds(0)).err().unwrap().message.contains("the baseline can have at most 16"));
    assert!(under(&kinds(0), &kinds(65)).err().unwrap().message.contains("a tenant can have at most 64"));
    let terms = rules(&[&format!("terms: [{}], action: mask", vec!["a"; 30_000].join(","))]);
    assert!(under(&terms, &terms).is_ok());
}

#[test]
fn a_tenants_kind_of_the_same_name_does_not_widen_it() {
    let baseline =
        rules(&["pattern: 'EMP[0-9]+', kind: BADGE, action: tokenize", "tool: '*', action: allow, reveal: [BADGE]"]);
    let book =
        under(&baseline, &rules(&["pattern: '[a-z]+', kind: BADGE, action: tokenize"])).unwrap().for_agent("bot");
    let reveal = book.decide_tool(&Facts { tool: "a.b", ..Facts::default() }, Boundary::Execution).reveal.unwrap();
    assert!(reveal.iter().count() == 1 && !reveal.contains(book.scanner().kind_named("BADGE").unwrap()));
}
