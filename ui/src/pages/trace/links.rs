//! Where a trace's facts lead.

use cordon_control_plane::to;
use cordon_policy::BASELINE;
use cordon_protocol::Id;
use maud::{Markup, html};

use crate::parts::{text, with_query};
use crate::query::term;
use crate::visit::Visit;

pub fn trace(visit: &Visit, id: Id) -> String {
    visit.href(&format!("/traces/{id}"))
}

pub fn search(visit: &Visit, field: &str, value: &str) -> String {
    with_query(&visit.href("/traces"), [("q", term(field, value))])
}

/// The value, as a link to the calls that share it.
pub fn alike(visit: &Visit, field: &str, value: &str) -> Markup {
    html! { a href=(search(visit, field, value)) title={ "Find calls with this " (field) } { (text(value)) } }
}

/// The name, as a link for those who can open it.
pub fn policy(visit: &Visit, name: &str) -> Markup {
    html! {
        @if visit.caller.may::<to::WritePolicies>() && name != BASELINE {
            a href=(visit.href(&format!("/policies/{name}"))) { (text(name)) }
        } @else {
            (text(name))
        }
    }
}
