//! The kinds of tools and items, and who runs them.

use std::borrow::Cow;

use cordon_protocol::Id;
use serde_json::{Value, json};

use crate::format::{Outline, Proposal};
use crate::json::Json;

/// Any type that is not known to run at the agent is taken to be hosted.
pub(super) fn declare<'a>(tool: Json<'a>, namespace: &str, outline: &mut Outline<'a>) {
    match &*tool.get("type").text() {
        "function" | "custom" => outline.tools.push(qualified(namespace, tool.get("name"))),
        "namespace" => tool.get("tools").items().for_each(|inner| declare(inner, &tool.get("name").text(), outline)),
        "computer" | "computer_use_preview" => outline.tools.push("computer".into()),
        "local_shell" | "apply_patch" => outline.tools.push(tool.get("type").text()),
        "shell" if is_local(tool) => outline.tools.push("shell".into()),
        "tool_search" if tool.get("execution").is("client") => outline.tools.push("tool_search".into()),
        // `web_search_preview_2025_03_11` and the like.
        kind if kind.starts_with("web_search") => outline.hosted.push("hosted.web_search".into()),
        kind => outline.hosted.push(format!("hosted.{kind}")),
    }
}

pub(super) fn proposal(item: Json<'_>) -> Option<Proposal<'_>> {
    let named = || qualified(&item.get("namespace").text(), item.get("name"));
    let (name, arguments) = match &*item.get("type").text() {
        "function_call" => (named(), "arguments"),
        "custom_tool_call" => (named(), "input"),
        "shell_call" if is_local(item) => ("shell".into(), "action"),
        "local_shell_call" => ("local_shell".into(), "action"),
        "apply_patch_call" => ("apply_patch".into(), "operation"),
        "computer_call" => ("computer".into(), if item.get("action").is_set() { "action" } else { "actions" }),
        "tool_search_call" if item.get("execution").is("client") => ("tool_search".into(), "arguments"),
        _ => return None,
    };
    Some(Proposal { name, arguments: item.get(arguments) })
}

pub(super) fn is_call(item: Json<'_>) -> bool {
    proposal(item).is_some()
}

/// A reference's `type` is optional.
pub(super) fn is_reference(item: Json<'_>) -> bool {
    let kind = item.get("type");
    kind.is("item_reference") || (!kind.is_set() && item.get("id").is_set() && !item.get("content").is_set())
}

pub(super) fn offsets(annotation: Json<'_>) -> [Json<'_>; 3] {
    ["start_index", "end_index", "index"].map(|key| annotation.get(key))
}

pub(super) fn message(text: &str) -> Value {
    json!({
        "id": format!("msg_{}", Id::generate()), "type": "message", "role": "assistant", "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}],
    })
}

fn is_local(shell: Json<'_>) -> bool {
    !shell.get("environment").get("type").text().starts_with("container")
}

/// Spelt as tools of a server are in other formats, so that a rule for `S.T` matches.
fn qualified<'a>(namespace: &str, name: Json<'a>) -> Cow<'a, str> {
    match namespace.trim_end_matches(['_', '.']) {
        "" | "functions" => name.text(),
        namespace => format!("{namespace}__{}", name.text()).into(),
    }
}
