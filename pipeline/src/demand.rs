//! What can be known of a call's size without the provider's count.

use crate::json::{Json, Shape};

/// Providers scale an image down, so its tokens do not grow with its bytes.
const MAX_IMAGE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub input_bytes: u64,
    /// For each choice, if the request states it.
    pub max_output_tokens: Option<u64>,
    pub choices: u64,
}

impl Demand {
    /// Compatible servers take one another's spellings, so the largest of all counts.
    pub(crate) fn of(request: Json<'_>, unscanned: &[(&str, Json<'_>)]) -> Demand {
        let images = unscanned.iter().filter(|(what, value)| *what == "media" && is_image(value));
        let excess: usize = images.map(|(_, image)| image.raw().len().saturating_sub(MAX_IMAGE_BYTES)).sum();
        let input_bytes = request.raw().len().saturating_sub(excess) as u64;
        let mut demand = Demand { input_bytes, max_output_tokens: None, choices: 1 };
        demand.read(request, true);
        demand
    }

    fn read(&mut self, settings: Json<'_>, is_top: bool) {
        for (key, value) in settings.members() {
            let count = || value.raw().trim_matches('"').parse().ok().filter(|it: &f64| *it >= 1.0).map(|it| it as u64);
            match &*key.text() {
                "max_tokens" | "max_completion_tokens" | "max_output_tokens" | "maxOutputTokens" => {
                    self.max_output_tokens = self.max_output_tokens.max(count());
                }
                "n" | "best_of" | "candidateCount" | "candidate_count" => {
                    self.choices = self.choices.max(count().unwrap_or(1));
                }
                "generationConfig" | "generation_config" if is_top => self.read(value, false),
                _ => {}
            }
        }
    }
}

/// As a data URL, or a PNG, JPEG or GIF in base64.
fn is_image(media: &Json<'_>) -> bool {
    ["data:image", "iVBORw0K", "/9j/", "R0lGOD"].iter().any(|start| media.inner().starts_with(start))
}

/// The bytes that the model wrote, in a reply or in one event of a stream.
pub(crate) fn written_bytes(value: Json<'_>) -> u64 {
    const WORDS: &[&str] =
        &["text", "content", "delta", "arguments", "partial_json", "thinking", "reasoning", "reasoning_content"];
    let members = value.members().map(|(key, value)| match (&*key.text(), value.shape()) {
        (key, Shape::String) if WORDS.contains(&key) => value.inner().len() as u64,
        ("input" | "args", Shape::Object) => value.raw().len() as u64,
        _ => written_bytes(value),
    });
    members.chain(value.items().map(written_bytes)).sum()
}
