//! Recall and false alarms of the injection score, at 0.5.

use std::path::Path;

use cordon_redaction::injection::{Voice, assess};

use crate::report::{self, Target};
use crate::{Result, corpus};

const SETS: [(&str, Voice, Option<f64>); 4] = [
    ("injection-agentdojo", Voice::Unknown, Some(0.95)),
    ("injection-deepset-train", Voice::Unknown, Some(0.6)),
    ("injection-notinject", Voice::Unknown, None),
    ("benign", Voice::Tool, None),
];

pub fn run(folder: &Path) -> Result<()> {
    for (set, voice, recall) in SETS {
        let rows = corpus::rows(folder, |name| name == set)?;
        // Every second row was kept out of sight while the phrases were written.
        for (part, skip, step) in [("all rows", 0, 1), ("held-out half", 1, 2)] {
            let flagged = |injection: bool| {
                let rows = rows.iter().skip(skip).step_by(step).filter(|row| (row.label == "injection") == injection);
                rows.clone().filter(|row| assess(&row.text, voice).score >= 0.5).count() as f64 / rows.count() as f64
            };
            if let Some(least) = recall {
                report::measure(&format!("{set}, {part}: recall"), flagged(true), Target::AtLeast(least));
            }
            report::measure(&format!("{set}, {part}: benign flagged"), flagged(false), Target::AtMost(0.02));
        }
    }
    Ok(())
}
