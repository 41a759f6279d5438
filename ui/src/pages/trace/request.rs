//! What the agent sent.

use cordon_protocol::trace::{Leg, MAX_EXCERPT_CHARS, Trace};
use maud::{Markup, html};

use super::{seen, step};
use crate::parts::{by_line, chips, number, table, text};
use crate::visit::Visit;

pub fn show(visit: &Visit, trace: &Trace) -> Markup {
    let content = html! {
        @match trace.excerpt.as_deref() {
            Some("") => { p.muted { "The newest turn held no text." } }
            Some(excerpt) => {
                pre.trace-excerpt { (by_line(excerpt, chips)) }
                @if excerpt.chars().count() >= MAX_EXCERPT_CHARS {
                    p.hint { "Only the first " (number(MAX_EXCERPT_CHARS as u64)) " characters are recorded." }
                }
            }
            None => { p.muted { "There is no excerpt. It was erased, has aged out, or was never recorded." } }
        }
        @if !trace.declared_tools.is_empty() {
            details {
                summary { "Tools offered (" (trace.declared_tools.len()) ")" }
                div.row { @for tool in &trace.declared_tools { code { (text(tool)) } } }
            }
        }
        (seen::findings(visit, trace, Leg::Request))
        (seen::injections(visit, trace, Leg::Request))
        @if !trace.unscanned.is_empty() {
            h3 { "Not scanned" }
            (table("Not scanned", &["Content", "First at", "Count"], html! {
                @for part in &trace.unscanned {
                    tr {
                        td { (text(&seen::words(&part.what))) }
                        td { code { (text(&part.path)) } }
                        td.number { (part.count) }
                    }
                }
            }))
        }
    };
    step("Request", "info", content)
}
