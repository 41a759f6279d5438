//! The span of time that a page shows, and the control that changes it.

use cordon_protocol::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;

use crate::parts::{text, time, with_query};

const PRESETS: [&str; 5] = ["15m", "1h", "24h", "7d", "30d"];

/// The ends as they were typed. An empty one is open.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Period {
    pub from: String,
    pub to: String,
}

impl Period {
    pub fn since(from: impl Into<String>) -> Period {
        Period { from: from.into(), to: String::new() }
    }

    pub fn is_all_time(&self) -> bool {
        self.from.is_empty() && self.to.is_empty()
    }

    /// `path` with this period and the other parameters.
    pub fn link(&self, path: &str, others: &[(&str, &str)]) -> String {
        with_query(path, others.iter().copied().chain([("from", self.from.as_str()), ("to", self.to.as_str())]))
    }

    /// `kept` are the page's other parameters.
    pub fn picker(&self, path: &str, kept: &[(&str, &str)], offers_all_time: bool) -> Markup {
        let presets = PRESETS.into_iter().chain(offers_all_time.then_some(""));
        let is_chosen = |preset: &str| self.from == preset && self.to.is_empty();
        let is_custom = !presets.clone().any(is_chosen);
        html! {
            div.period {
                nav.segments aria-label="Period" {
                    @for preset in presets {
                        a href=(Period::since(preset).link(path, kept)) aria-current=[is_chosen(preset).then_some("true")] {
                            @if preset.is_empty() { "All" } @else { (preset) }
                        }
                    }
                }
                details {
                    summary.button.chosen[is_custom] {
                        @if is_custom {
                            span { (end(&self.from, "The start")) " – " (end(&self.to, "now")) }
                        } @else { "Custom" }
                    }
                    form.card.stack action=(path) {
                        (hidden_fields(kept))
                        label { "From" input name="from" value=(self.from); }
                        label { "To" input name="to" value=(self.to) placeholder="now"; }
                        p.hint { "An age such as 90m, a date in UTC such as 2027-01-31, or a time such as 2027-01-31T09:00+01:00." }
                        button.primary { "Apply" }
                    }
                }
            }
        }
    }
}

/// Carries parameters through a form. Empty ones are left out.
pub fn hidden_fields(pairs: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in pairs { @if !value.is_empty() { input type="hidden" name=(name) value=(value); } } }
}

fn end(typed: &str, open: &str) -> Markup {
    typed.parse::<Timestamp>().map_or_else(|_| text(if typed.is_empty() { open } else { typed }), time)
}
