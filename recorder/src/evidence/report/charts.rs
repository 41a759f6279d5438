//! Inline SVG charts. Colours come from the style sheet.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::format::grouped;
use super::table::readable;
use super::traffic::{DECISIONS, Decisions, HOURS_PER_DAY, class_of, start_of};

const WIDTH: f64 = 700.0;
const AXIS: f64 = 58.0;
const TOP: f64 = 10.0;
const HEIGHT: f64 = 140.0;
const MAX_COLUMNS: i64 = 72;
const MIN_COLUMNS: i64 = 12;
const TIME_LABELS: i64 = 6;
const MAX_BARS: usize = 8;

/// A round number that is no less than `value`, and whose half is whole.
fn round_up(value: u64) -> u64 {
    let step = 2 * 10u64.pow(value.max(10).ilog10() - 1);
    value.max(1).div_ceil(step) * step
}

pub fn calls_over_time(hours: &BTreeMap<i64, Decisions>, all: &Decisions) -> Markup {
    let Some((&first, &last)) = hours.keys().next().zip(hours.keys().next_back()) else { return html! {} };
    let days = (last - first) / (HOURS_PER_DAY * MAX_COLUMNS) + 1;
    let (step, start, unit, label) = match (last - first < MAX_COLUMNS, days) {
        (true, _) => (1, first, "hour".to_owned(), "%-d %b %H:00"),
        (false, days) => {
            let unit = if days == 1 { "day".to_owned() } else { format!("{days} days") };
            (days * HOURS_PER_DAY, first - first.rem_euclid(HOURS_PER_DAY), unit, "%-d %b %Y")
        }
    };
    let count = (last - start) / step + 1;
    let mut columns = vec![Decisions::default(); count as usize];
    hours.iter().for_each(|(hour, calls)| columns[((hour - start) / step) as usize].absorb(calls));
    let peak = round_up(columns.iter().map(Decisions::total).max().unwrap_or(0));
    let slots = count.max(MIN_COLUMNS);
    let slot = (WIDTH - AXIS) / slots as f64;
    let x = |column: i64| AXIS + slot * column as f64;
    let y = |calls: u64| TOP + HEIGHT - HEIGHT * calls as f64 / peak as f64;
    let labelled = (0..count).step_by((slots as usize).div_ceil(TIME_LABELS as usize));
    html! {
        figure {
            figcaption { "Calls per " (unit) ", by decision" }
            svg viewBox={ "0 0 " (WIDTH) " " (TOP + HEIGHT + 22.0) } role="img" aria-label="Calls over time" {
                @for calls in [0, peak / 2, peak] {
                    line x1=(AXIS) x2=(WIDTH) y1=(y(calls)) y2=(y(calls)) {}
                    text x=(AXIS - 8.0) y=(y(calls) + 3.5) text-anchor="end" { (grouped(calls)) }
                }
                @for (column, calls) in (0..).zip(&columns) {
                    @for (level, decision) in DECISIONS.iter().enumerate().filter(|(level, _)| calls.0[*level] > 0) {
                        @let top = y(calls.0[..=level].iter().sum());
                        rect class=(decision.name()) x=(x(column) + slot * 0.1) width=(slot * 0.8) y=(top)
                            height=(y(0) - y(calls.0[level])) {}
                    }
                }
                @for column in labelled.filter(|column| x(*column) < WIDTH - 70.0) {
                    text x=(x(column) + slot * 0.1) y=(y(0) + 16.0) {
                        (start_of(start + column * step).strftime(label))
                    }
                }
            }
            ul.legend {
                @for (decision, calls) in DECISIONS.iter().zip(all.0) {
                    li { i class=(decision.name()) {} (decision.name()) " " b { (grouped(calls)) } }
                }
            }
        }
    }
}

/// `kinds` is ranked, with occurrences in requests and in replies.
pub fn kinds_caught(kinds: &[(&str, [u64; 2])]) -> Markup {
    const LABEL: f64 = 150.0;
    const ROW: f64 = 20.0;
    let bars: Vec<(&str, u64)> = kinds.iter().take(MAX_BARS).map(|(kind, legs)| (*kind, legs.iter().sum())).collect();
    let Some(&(_, most)) = bars.first() else { return html! {} };
    html! {
        figure {
            figcaption { "The kinds found most often" }
            svg viewBox={ "0 0 " (WIDTH) " " (ROW * bars.len() as f64) } role="img" aria-label="Kinds found" {
                @for (row, (kind, count)) in bars.iter().enumerate() {
                    @let top = ROW * row as f64;
                    @let length = ((WIDTH - LABEL - 150.0) * *count as f64 / most.max(1) as f64).max(1.0);
                    text x=(LABEL - 8.0) y=(top + 13.0) text-anchor="end" { (readable(kind, 14)) }
                    rect class=(class_of(kind)) x=(LABEL) y=(top + 3.0) width=(length) height="13" {}
                    text x=(LABEL + length + 6.0) y=(top + 13.0) { (grouped(*count)) " · " (class_of(kind)) }
                }
            }
        }
    }
}
