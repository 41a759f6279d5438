//! Charts as inline SVG. Their labels are HTML, so the drawing can stretch to any width.

use cordon_recorder::{Bucket, Histogram};
use jiff::SignedDuration;
use maud::{Markup, html};

use crate::parts::{number, time, tone};
use crate::period::Period;

/// From the bottom of a bar to its top.
pub const DECISIONS: [&str; 5] = ["allowed", "redacted", "pending", "denied", "error"];

/// One colour in a bar.
pub struct Layer {
    pub name: &'static str,
    pub tone: &'static str,
    pub value: u64,
}

pub struct Chart<'a> {
    pub label: &'a str,
    pub histogram: &'a Histogram,
    pub period: &'a Period,
    /// Where a bar leads, given the period that it covers.
    pub link: &'a dyn Fn(&Period) -> String,
}

pub fn by_decision(bucket: &Bucket) -> Vec<Layer> {
    DECISIONS.into_iter().map(|name| decided(bucket, name)).collect()
}

pub fn decided(bucket: &Bucket, name: &'static str) -> Layer {
    Layer { name, tone: tone(name), value: bucket.decisions.get(name).copied().unwrap_or(0) }
}

pub fn total(histogram: &Histogram, decision: &'static str) -> u64 {
    histogram.buckets.iter().map(|bucket| decided(bucket, decision).value).sum()
}

impl Chart<'_> {
    pub fn bars(&self, layers: impl Fn(&Bucket) -> Vec<Layer>) -> Markup {
        let buckets = &self.histogram.buckets;
        let bars: Vec<_> = buckets.iter().map(layers).collect();
        let top = round_up(bars.iter().map(|layers| height(layers)).max().unwrap_or(0));
        html! {
            figure.chart {
                div.chart-scale aria-hidden="true" { @for value in [top, top / 2, 0] { span { (number(value)) } } }
                svg viewBox={ "0 0 " (bars.len().max(1) * 10) " 100" } preserveAspectRatio="none" role="group" aria-label=(self.label) {
                    path.chart-grid d={ "M0 0h" (bars.len() * 10) "M0 50h" (bars.len() * 10) } {}
                    @for (index, (bucket, layers)) in buckets.iter().zip(&bars).enumerate() {
                        @if height(layers) > 0 { (self.bar(index, bucket, layers, top)) }
                    }
                }
                figcaption.chart-times {
                    @if let Some(first) = buckets.first() { (time(first.start)) }
                    span { (format!("{:#}", self.interval())) " per bar" }
                    @if let Some(last) = buckets.last() { (time(last.start)) }
                }
            }
        }
    }

    fn bar(&self, index: usize, bucket: &Bucket, layers: &[Layer], top: u64) -> Markup {
        let shown = || layers.iter().filter(|layer| layer.value > 0);
        let counts: Vec<_> = shown().map(|layer| format!("{} {}", number(layer.value), layer.name)).collect();
        let title = format!("{}: {}", bucket.start.strftime("%Y-%m-%d %H:%M:%S UTC"), counts.join(", "));
        // A few bars do not grow to fill the chart.
        let width = (self.histogram.buckets.len() as f64 / 2.0).min(8.0);
        let left = (index * 10 + 5) as f64 - width / 2.0;
        // One denial among thousands of calls still has to show.
        let stacked = shown().scan(100.0, |y, layer| {
            let height = (100.0 * layer.value as f64 / top as f64).max(1.5);
            *y -= height;
            Some((layer.tone, format!("{y:.2}"), format!("{height:.2}")))
        });
        html! {
            a href=((self.link)(&self.covered(index, bucket))) aria-label=(title) {
                title { (title) }
                rect.chart-column x=(index * 10) width="10" height="100" {}
                @for (tone, y, height) in stacked { rect class=(tone) x=(left) y=(y) width=(width) height=(height) {} }
            }
        }
    }

    fn interval(&self) -> SignedDuration {
        SignedDuration::from_secs(self.histogram.interval_seconds)
    }

    /// The outer buckets reach past the period, and their counts do not.
    fn covered(&self, index: usize, bucket: &Bucket) -> Period {
        let own = |is_outer: bool, end: &String| (is_outer && !end.is_empty()).then(|| end.clone());
        let end = bucket.start.checked_add(self.interval()).map(|end| end.to_string()).unwrap_or_default();
        Period {
            from: own(index == 0, &self.period.from).unwrap_or_else(|| bucket.start.to_string()),
            to: own(index + 1 == self.histogram.buckets.len(), &self.period.to).unwrap_or(end),
        }
    }
}

/// A level bar, filled to `part` of `whole`.
pub fn meter(tone: &str, part: f64, whole: f64) -> Markup {
    let percent = if part > 0.0 { (100.0 * part / whole).clamp(1.0, 100.0) } else { 0.0 };
    html! { svg class={ "meter " (tone) } aria-hidden="true" { rect width=(format!("{percent:.1}%")) height="100%" {} } }
}

fn height(layers: &[Layer]) -> u64 {
    layers.iter().map(|layer| layer.value).sum()
}

/// A round number with a whole half.
fn round_up(value: u64) -> u64 {
    let step = 10_u64.pow(value.max(1).ilog10()).max(2);
    value.max(1).next_multiple_of(step)
}
