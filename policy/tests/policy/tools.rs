//! Tool rules, and the spellings of a tool's name.

use cordon_policy::Action::{Allow, Approve, Deny};
use cordon_policy::Boundary::{self, Execution, Proposed};
use cordon_policy::{Facts, Rulebook, ToolVerdict};
use cordon_redaction::{Kind, KindSet};

use crate::{rulebook, rules};

fn decide<'a>(book: &'a Rulebook, tool: &'a str, boundary: Boundary) -> ToolVerdict<'a> {
    book.decide_tool(&Facts { tool, ..Facts::default() }, boundary)
}

#[test]
fn a_restricting_rule_matches_every_spelling_that_a_model_can_propose() {
    let book = rulebook(&[&rules(&["tool: billing.refund, action: approve"])]);
    for tool in ["billing.refund", "mcp__billing__refund", "billing__refund", "billing_refund", "refund"] {
        let decided = decide(&book, tool, Proposed);
        assert_eq!((decided.verdict.action(), &*decided.name), (Approve, "billing.refund"), "{tool}");
    }
    for tool in ["refunds", "shop_refund", "mcp__shop__refund", "billing", "é", ""] {
        assert_eq!(decide(&book, tool, Proposed).verdict.action(), Allow, "{tool}");
    }
}

#[test]
fn a_proposal_gets_the_name_that_its_execution_will_have() {
    let patterns = ["billing.*", "crm.v2.delete", "shop.wipe", "bank.wipe"];
    let book = rulebook(&[&rules(&[&format!("tool: {patterns:?}, action: approve")])]);
    for (tool, name) in [
        ("billing__refund", "billing.refund"),
        ("mcp__crm__v2_delete", "crm.v2.delete"),
        ("mcp__other__read", "other.read"),
        ("wipe", "bank.wipe"),
        ("read", "read"),
    ] {
        assert_eq!(decide(&book, tool, Proposed).name, name);
    }
}

#[test]
fn only_an_enforced_rule_grants_and_only_under_its_exact_name() {
    let enforced =
        rules(&["tool: 'billing.*', except: billing.wipe, action: allow", "tool: crm.edit, action: approve"]);
    let book = rulebook(&[&enforced, &format!("mode: shadow\n{}", rules(&["tool: '*', action: allow"]))]);
    let granted = |tool| decide(&book, tool, Execution).granted;
    assert_eq!(["billing.refund", "crm.edit"].map(granted), [true; 2]);
    assert_eq!(["billing.wipe", "billing_other.refund", "edit", "hosted.mcp"].map(granted), [false; 4]);
}

#[test]
fn an_exception_for_one_server_is_none_for_another() {
    let book = rulebook(&[&rules(&["tool: '*', except: 'docs.*', action: deny"])]);
    assert_eq!(decide(&book, "mcp__docs__read", Proposed).verdict.action(), Allow);
    assert_eq!(decide(&book, "docs.read", Execution).verdict.action(), Allow);
    assert_eq!(decide(&book, "docs_admin.wipe", Execution).verdict.action(), Deny);
}

#[test]
fn a_condition_sees_the_name_as_its_rule_spells_it() {
    let book = rulebook(&[&rules(&[r#"tool: 'billing.*', when: 'tool == "billing.refund"', action: deny"#])]);
    for (tool, expected) in [("mcp__billing__refund", Deny), ("billing__refund", Deny), ("billing_read", Allow)] {
        assert_eq!(decide(&book, tool, Proposed).verdict.action(), expected, "{tool}");
    }
}

#[test]
fn every_matching_rule_fires_and_the_strictest_wins() {
    let mut all = ["tool: '*', action: allow", "tool: 'db.*', action: approve", "tool: db.drop, action: deny"];
    for _ in 0..all.len() {
        all.rotate_left(1);
        let book = rulebook(&[&rules(&all)]);
        for (tool, action, fired) in [("ls", Allow, 1), ("db.read", Approve, 2), ("db.drop", Deny, 3)] {
            let verdict = decide(&book, tool, Execution).verdict;
            assert_eq!((verdict.strictest().unwrap().action, verdict.fired.len()), (action, fired), "{tool}");
        }
    }
}

#[test]
fn a_shadow_rule_fires_and_changes_nothing() {
    let book = rulebook(&[&format!("mode: shadow\n{}", rules(&["tool: x, action: approve, reveal: EMAIL"]))]);
    let ToolVerdict { verdict, reveal, .. } = decide(&book, "x", Proposed);
    assert_eq!((verdict.fired.len(), verdict.action(), reveal, book.holds_calls()), (1, Allow, None, false));
}

#[test]
fn stated_reveal_lists_intersect() {
    let book = rulebook(&[&rules(&[
        "tool: '*', action: allow",
        "tool: 'mail.*', action: allow, reveal: [EMAIL, PHONE]",
        "tool: mail.send, action: approve, reveal: [EMAIL, CARD]",
    ])]);
    let read = |tool| {
        let decided = decide(&book, tool, Execution);
        (decided.reveal, decided.reveal_anywhere)
    };
    assert_eq!(read("mail.send"), (Some(KindSet::of(Kind::EMAIL)), KindSet::of(Kind::EMAIL)));
    assert_eq!(read("crm.read"), (None, KindSet::EMPTY));
}

#[test]
fn a_refusal_names_its_rule_and_gives_its_message() {
    let book = rulebook(&[&rules(&["tool: x, action: deny, message: Ask first."])]);
    assert_eq!(
        decide(&book, "x", Proposed).verdict.strictest().unwrap().explain(),
        "rule `r0` of policy `p0`: Ask first."
    );
}
