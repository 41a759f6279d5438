//! What changed between two texts of a policy.

use std::time::Duration;

use similar::TextDiff;

/// After this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// A unified diff of two labelled texts. It is empty if they differ in line ends alone.
pub fn diff((old_label, old): (&str, &str), (new_label, new): (&str, &str)) -> String {
    let [old, new] = [old, new].map(|text| text.lines().flat_map(|line| [line, "\n"]).collect::<String>());
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(old.as_str(), new.as_str());
    lines.unified_diff().header(old_label, new_label).to_string()
}
