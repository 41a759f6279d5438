//! Where an approval stands, in words.

use cordon_approvals::{Approval, Choice};
use cordon_protocol::approval::Status;
use maud::{Markup, html};

use crate::parts::{badge, by_line, chips, relative, text};

pub fn word(status: Status) -> &'static str {
    match status {
        Status::Pending => "pending",
        Status::Approved => "approved",
        Status::Rejected => "rejected",
        Status::Expired => "expired",
        Status::Used => "used",
    }
}

pub fn meaning(approval: &Approval) -> &'static str {
    match (approval.status, approval.waiting) {
        (Status::Pending, true) => "The agent is waiting for a decision.",
        (Status::Pending, false) => "The agent has stopped waiting. It gets the decision if it tries again in time.",
        (Status::Approved, true) => "Approved. The call is being released.",
        (Status::Approved, false) => "Approved. The call is released when the agent tries again.",
        (Status::Used, _) => "Approved, and released to the agent.",
        (Status::Rejected, _) => "Rejected. The call was not released.",
        (Status::Expired, _) => "Expired. The call was not released, and a retry opens a new approval.",
    }
}

/// Each rule's progress towards its quorum, and who said what.
pub fn votes(approval: &Approval) -> Markup {
    html! {
        ul.votes {
            @for rule in &approval.requirements {
                li {
                    div.row {
                        span class={ "badge " (if approval.meets(rule) { "good" } else { "plain" }) } {
                            (approval.support(rule)) " of " (rule.quorum)
                        }
                        code { (text(&rule.rule)) }
                        span.muted {
                            @if rule.approvers == ["*"] { "from any approver" }
                            @else { "from " (text(&rule.approvers.join(", "))) }
                        }
                    }
                }
            }
            @for vote in &approval.votes {
                li {
                    div.row {
                        (badge(if vote.decision == Choice::Approve { "approved" } else { "rejected" }))
                        strong { (text(&vote.approver)) }
                        span.muted { (relative(vote.time)) }
                    }
                    @if let Some(comment) = &vote.comment {
                        blockquote { (by_line(&comment.replace("\r\n", "\n"), chips)) }
                    }
                }
            }
        }
    }
}
