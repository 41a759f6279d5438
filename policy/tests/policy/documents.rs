//! Reading policies, refusing bad ones, and the settings that are not rules.

use std::time::Duration;

use cordon_policy::{Action, Document, Facts, OnTimeout, Restore};

use crate::{compile, rulebook, rules};

const FULL: &str = r#"agents: ["support-*"]
mode: enforce
restore: agent
excerpt: off
trusted_hosts: ["*.corp.example"]
ignore: ["noreply@corp.example", "192.0.2.0/24"]
rules:
  - { id: people, data: [personal, IP_ADDRESS], action: tokenize }
  - { id: models, model: "*", except: ["gpt-*", "claude-*"], action: deny }
  - { id: billing, tool: "billing.*", action: allow, reveal: [EMAIL] }
  - id: big-refunds
    tool: "billing.refund"
    when: args.amount > 100 # CEL
    action: approve
    message: Large refunds need a manager.
    approval: { hold: 4m, expires: 1h, quorum: 2, approvers: ["*"], on_timeout: reply }
"#;

fn assert_refused(text: &str, expected: &[&str]) {
    let error = Document::parse(text).map(drop).expect_err(text).to_string();
    assert!(expected.iter().all(|part| error.contains(part)) && !error.contains('\n'), "{text}: {error}");
}

#[test]
fn a_policy_reads_the_same_however_it_was_saved() {
    let document = Document::parse(FULL).unwrap();
    let terms = document.rules[3].approval.as_ref().unwrap();
    assert_eq!(
        (terms.hold.unwrap().0, terms.quorum, terms.on_timeout),
        (Duration::from_secs(240), 2, OnTimeout::Reply)
    );
    let json = serde_json::to_string_pretty(&document).unwrap();
    assert_eq!(serde_json::from_str::<Document>(&json).unwrap(), document);
    for saved in [
        format!("\u{FEFF}{FULL}"),
        format!("---\n{FULL}\n\n"),
        FULL.replace('\n', "\r\n"),
        FULL.replace("tokenize", "Tokenize"),
        format!("\u{FEFF}{json}"),
        json.replace("  ", "\t"),
        serde_json::to_string(&document).unwrap(),
    ] {
        assert_eq!(Document::parse(&saved).as_ref(), Ok(&document), "{saved}");
    }
}

#[test]
fn json_escapes_are_read() {
    let document = Document::parse(r#"{"description":"\ud83d\ude00 a\/b \u00e9","rules":[]}"#).unwrap();
    assert_eq!(document.description.unwrap(), "😀 a/b é");
}

#[test]
fn a_bad_document_is_refused_with_its_cause() {
    for (text, expected) in [
        ("", &["empty"][..]),
        ("# nothing\n", &["empty"]),
        ("rules: []\nagnets: [a]", &["line 2", "agnets"]),
        ("rules: []\nmode: shadwo", &["did you mean `shadow`"]),
        ("rules: []\nrules: []", &["line 2", "rules"]),
        ("rules: []\n---\nmode: shadow", &["document"]),
        ("rules: [", &["line"]),
        ("agents: []", &["agents", "empty"]),
        ("ignore: [a@b.example, 192.0.2.0/33]", &["ignore[1]", "/32"]),
        ("rules: [{ id: a b, tool: x, action: deny }]", &["rules[0].id"]),
        ("rules: [{ id: a, tool: x, action: deny }, { id: a, tool: y, action: deny }]", &["rules[1].id", "`a`"]),
    ] {
        assert_refused(text, expected);
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_cause() {
    for (rule, expected) in [
        ("data: EMIAL, action: mask", &["rules[0].data", "did you mean `EMAIL`"][..]),
        ("data: [], action: mask", &["rules[0].data", "empty"]),
        ("data: EMAIL", &["rules[0].action", "block, mask, tokenize, flag"]),
        ("data: EMAIL, action: approve", &["rules[0].action"]),
        ("data: credentials, action: tokenize", &["always masked"]),
        ("data: EMAIL, action: mask, except: x", &["rules[0].except"]),
        ("model: x, action: allow", &["deny, approve"]),
        ("action: deny", &["exactly one"]),
        ("model: x, tool: y, action: deny", &["exactly one"]),
        ("tool: x, action: deny, reveal: EMAIL", &["rules[0].reveal"]),
        ("tool: x, action: allow, approval: {}", &["rules[0].approval"]),
        ("tool: x, action: approve, approval: { hold: soon }", &["`soon`", "30s"]),
        ("tool: x, action: approve, approval: { hold: 2h }", &["approval.hold"]),
        ("tool: x, action: approve, approval: { expires: 0s }", &["approval.expires"]),
        ("tool: x, action: approve, approval: { quorum: 0 }", &["approval.quorum"]),
        ("tool: x, action: approve, approval: { quorum: 2, approvers: ana }", &["approval.approvers"]),
        ("tool: x, action: approve, approval: { quorum: 2, approvers: [ana, ana] }", &["approval.approvers"]),
        ("tool: x, action: deny, when: 'arg.amount > 1'", &["rules[0].when", "did you mean `args`"]),
        ("tool: x, action: deny, when: 'tool.startswith(\"a\")'", &["did you mean `startsWith`"]),
        ("tool: x, action: deny, when: 'args.amount >'", &["invalid condition"]),
        ("model: x, action: deny, when: 'args.amount > 1'", &["only in tool rules"]),
    ] {
        assert_refused(&rules(&[rule]), expected);
    }
}

#[test]
fn a_rule_with_unusable_terms_is_refused() {
    for (rule, name) in [
        ("pattern: 'EMP\\d+', action: tokenize", "pattern"),
        ("rate: { requests: 600, tokens: 9, per: 1m }", "exactly one"),
        ("rate: { requests: 600, per: 10ms }", "1s to 24h"),
        ("rate: { requests: 600, per: 1m }, action: flag", "deny"),
        ("budget: { usd: -5, per: day }", "above 0"),
        ("budget: { usd: 50, per: year }", "period"),
    ] {
        assert_refused(&rules(&[rule]), &[name]);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let when = |condition: String| rules(&[&format!("tool: x, action: deny, when: '{condition}'")]);
    assert_refused(&" ".repeat(Document::MAX_BYTES + 1), &["1 MiB"]);
    assert_refused(&rules(&["tool: x, action: deny"; 1001]), &["1000 rules"]);
    assert_refused(&format!("rules: {}", "[".repeat(100_000)), &["line 1"]);
    assert_refused(&when("true && ".repeat(300) + "true"), &["2000 characters"]);
    assert_refused(&when("(".repeat(900) + "true" + &")".repeat(900)), &["invalid condition"]);
}

#[test]
fn a_policy_covers_the_agents_that_it_names() {
    let set = compile(&["agents: 'support-*'\nexcept_agents: support-lead", "rules: []"]);
    for (agent, expected) in [("support-1", 2), ("support-lead", 1), ("sales", 1)] {
        assert_eq!(set.for_agent(agent).policies().len(), expected, "{agent}");
    }
}

#[test]
fn the_strictest_setting_wins_unless_it_is_in_shadow() {
    let lax = "restore: agent\ntrusted_hosts: ['*.Corp.example']";
    let strict = "restore: execution\nexcerpt: off\ntrusted_hosts: [a.corp.example, other.example]";
    let read = |policies: &[&str]| {
        let book = rulebook(policies);
        let hosts = ["a.corp.example", "b.corp.example", "other.example"];
        (book.restore(), book.records_excerpts(), hosts.map(|host| book.trusts(host)))
    };
    assert_eq!(read(&["rules: []"]), (Restore::Agent, true, [false; 3]));
    assert_eq!(read(&[lax, strict, "rules: []"]), (Restore::Execution, false, [true, false, false]));
    assert_eq!(read(&[strict, lax]), read(&[lax, strict]));
    assert_eq!(read(&[lax, &format!("mode: shadow\n{strict}")]), (Restore::Agent, true, [true, true, false]));
}

#[test]
fn model_rules_pass_over_their_exceptions() {
    let book = rulebook(&[&rules(&["model: '*', except: 'gpt-*', action: deny", "model: '*-pro', action: approve"])]);
    for (model, expected) in [("gpt-5", Action::Allow), ("gpt-5-pro", Action::Approve), ("other-pro", Action::Deny)] {
        assert_eq!(book.decide_model(&Facts { model, ..Facts::default() }).action(), expected, "{model}");
    }
}
