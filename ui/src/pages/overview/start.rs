//! What a tenant without calls sees.

use cordon_control_plane::to;
use maud::{Markup, html};

use crate::parts::copyable;
use crate::visit::Visit;

pub fn steps(visit: &Visit) -> Markup {
    let gateway = visit.config.gateway_url.as_deref().unwrap_or("https://YOUR-GATEWAY").trim_end_matches('/');
    let exports = format!("export OPENAI_BASE_URL={gateway}/v1\nexport OPENAI_API_KEY=YOUR-AGENT-KEY");
    html! {
        section.card.stack {
            h2 { "Send your first call through Cordon" }
            ol.first-steps {
                li {
                    h3 { "Add a provider and an agent key" }
                    @if visit.caller.may::<to::Administer>() {
                        p { "Both are in the " a href=(visit.href("/settings")) { "settings" } ". The provider's own key stays in Cordon." }
                    } @else { p { "Ask an admin of this tenant for both." } }
                }
                li { h3 { "Point the agent at the gateway" } (copyable(&exports)) }
                li { h3 { "Make a call" } p { "This page then shows traffic, decisions, the data that was caught, and spend." } }
            }
        }
    }
}
