//! `when` conditions.

use cordon_policy::{Action, Boundary, Facts};
use serde_json::{Value, json};

use crate::{rulebook, rules};

/// Whether a condition holds. `None` if it fails: its `deny` rule then fires, and its `allow` rule grants nothing.
fn outcome(condition: &str, args: Option<&Value>) -> Option<bool> {
    let rule = |action| format!("tool: pay, action: {action}, when: {}", json!(condition));
    let book = rulebook(&[&rules(&[&rule("deny"), &rule("allow")])]);
    let facts =
        Facts { agent: "bot", model: "gpt-5", tool: "pay", args, findings: &[("EMAIL", 2)], ..Facts::default() };
    let decided = book.decide_tool(&facts, Boundary::Execution);
    let denied = decided.verdict.action() == Action::Deny;
    assert!(denied || !decided.granted, "{condition} grants without holding");
    (denied == decided.granted).then_some(denied)
}

#[test]
fn conditions_see_the_call() {
    let args = json!({ "to": ["a@corp.example", "b@x.test"], "ip": "10.1.2.3", "nested": { "dry": false } });
    for (condition, expected) in [
        ("agent == 'bot' && model.startsWith('gpt-') && tool in ['pay']", true),
        ("'EMAIL' in findings && findings.EMAIL == 2", true),
        ("'CARD' in findings", false),
        ("has(args.amount) && args.amount > 100", false),
        ("args.to.exists(to, !to.endsWith('@corp.example'))", true),
        ("args.to.all(to, to.matches('@corp[.]example$'))", false),
        ("size(args.to.filter(to, to.contains('corp')).map(to, size(to))) == 1", true),
        ("args.nested.dry ? false : type(args.ip) == string", true),
        ("inCidr(args.ip, '10.0.0.0/8') && inCidr('::ffff:10.0.0.1', '10.0.0.0/8')", true),
        ("inCidr('0.0.0.0/0', '10.0.0.0/8')", true),
        ("inCidr(args.ip, '192.168.0.0/16') || inCidr(args.ip, 'fd00::/8')", false),
    ] {
        assert_eq!(outcome(condition, Some(&args)), Some(expected), "{condition}");
    }
}

#[test]
fn whole_and_decimal_numbers_compare_alike() {
    for (amount, condition, expected) in [
        ("100", "args.amount == 100.0 && args.amount >= 100.0", true),
        ("100.0", "args.amount == 100 && args.amount + 1 == 101 && args.amount in [100]", true),
        ("1e2", "args.amount > 100", false),
        ("100.01", "args.amount > 100", true),
        ("100", "args.amount > 99.5", true),
        ("18446744073709551615", "args.amount > 100", true),
    ] {
        let args = json!({ "amount": amount.parse::<Value>().unwrap() });
        assert_eq!(outcome(condition, Some(&args)), Some(expected), "{condition} for {amount}");
    }
}

#[test]
fn a_condition_that_fails_restricts_and_never_grants() {
    for args in [json!({}), json!({ "amount": "500" }), json!({ "amount": null }), json!({ "amount": [1] }), json!(7)] {
        assert_eq!(outcome("args.amount > 100", Some(&args)), None, "{args}");
    }
    let args = json!({ "host": "localhost", "items": vec![1; 400] });
    for condition in ["args.host", "inCidr(args.host, '10.0.0.0/8')", "args.items.all(a, args.items.all(b, a == b))"] {
        assert_eq!(outcome(condition, Some(&args)), None, "{condition}");
    }
    assert_eq!(outcome("args.amount > 100", None), None);
}

#[test]
fn the_deepest_conditions_run_on_an_ordinary_stack() {
    let nested = |open: &str, close: &str| open.repeat(30) + "true" + &close.repeat(30);
    for condition in [nested("(", ")"), nested("bool(", ")"), "1 + ".repeat(30) + "1 > 0", nested("true && (", ")")] {
        assert_eq!(outcome(&condition, None), Some(true), "{condition}");
    }
}
