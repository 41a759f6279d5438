//! Reads the JSON Lines files of a corpus.

use std::path::Path;

use serde::Deserialize;

use crate::Result;

#[derive(Deserialize)]
pub struct Row {
    pub text: String,
    #[serde(default)]
    pub label: String,
    #[serde(default)]
    pub spans: Vec<Span>,
}

/// A labelled value. Files count code points; `rows` turns them into bytes.
#[derive(Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    pub kind: String,
    pub valid: Option<bool>,
}

/// The rows of every file whose name, less its extension, is `wanted`.
pub fn rows(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for entry in folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))? {
        let path = entry?.path();
        if !path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")).is_some_and(&wanted) {
            continue;
        }
        for line in std::fs::read_to_string(&path)?.lines() {
            let mut row: Row = serde_json::from_str(line)?;
            let offsets: Vec<_> = row.text.char_indices().map(|(at, _)| at).chain([row.text.len()]).collect();
            for offset in row.spans.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]) {
                *offset = *offsets.get(*offset).ok_or("a span reaches past its text")?;
            }
            rows.push(row);
        }
    }
    if rows.is_empty() {
        return Err(format!("{} lacks a file of the corpus", folder.display()).into());
    }
    Ok(rows)
}
