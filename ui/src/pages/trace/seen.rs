//! What the detectors saw, in the request or in the response.

use cordon_protocol::trace::{Leg, Trace};
use maud::{Markup, html};

use super::links::{alike, search};
use crate::parts::{table, text};
use crate::visit::Visit;

pub fn words(keyword: &str) -> String {
    keyword.replace('_', " ")
}

pub fn leg_name(leg: Leg) -> &'static str {
    match leg {
        Leg::Request => "request",
        Leg::Response => "response",
    }
}

pub fn findings(visit: &Visit, trace: &Trace, leg: Leg) -> Markup {
    let mut found: Vec<_> = trace.findings.iter().filter(|finding| finding.leg == leg).collect();
    found.sort_by(|one, other| (&one.kind, one.role).cmp(&(&other.kind, other.role)));
    let heads = ["Kind", "Role", "First at", "Count", "Fingerprint"];
    let rows = html! {
        @for finding in &found {
            tr {
                td { (alike(visit, "kind", &finding.kind)) }
                td.nowrap { (words(finding.role.name())) }
                td { code { (text(&finding.path)) } }
                td.number { (finding.count) }
                td.nowrap {
                    @if let Some(fingerprint) = finding.fingerprint.map(|it| it.to_string()) {
                        @let same = search(visit, "fingerprint", &fingerprint);
                        a.mono href=(same) title="Find calls with this value" { (fingerprint[..8]) }
                    } @else {
                        span.muted { "not kept" }
                    }
                }
            }
        }
    };
    html! {
        @if !found.is_empty() {
            h3 { "Findings" }
            (table(&format!("Findings in the {}", leg_name(leg)), &heads, rows))
        }
    }
}

pub fn injections(visit: &Visit, trace: &Trace, leg: Leg) -> Markup {
    let scored: Vec<_> = trace.injections.iter().filter(|injection| injection.leg == leg).collect();
    let rows = html! {
        @for injection in &scored {
            @let score = format!("{:.2}", injection.score);
            tr {
                td.number { meter.trace-score value=(score) aria-label="Score" {} " " (score) }
                td { div.row { @for signal in &injection.signals { (alike(visit, "injection", signal)) } } }
                td.nowrap { (words(injection.role.name())) }
                td { code { (text(&injection.path)) } }
            }
        }
    };
    html! {
        @if !scored.is_empty() {
            h3 { "Injection" }
            (table(&format!("Injection in the {}", leg_name(leg)), &["Score", "Signals", "Role", "At"], rows))
        }
    }
}
