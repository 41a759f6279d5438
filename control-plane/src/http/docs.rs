//! The OpenAPI document as one page, which loads nothing and runs no script.

use axum::body::Bytes;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::IntoResponse;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";

pub fn page(spec: &Value) -> impl IntoResponse + Clone + Send + Sync + use<> {
    let headers = [(CONTENT_TYPE, "text/html; charset=utf-8"), (CONTENT_SECURITY_POLICY, POLICY)];
    (headers, Bytes::from(render(spec).into_string()))
}

fn render(spec: &Value) -> Markup {
    let operations: Vec<_> = entries(&spec["paths"])
        .flat_map(|(path, item)| entries(item).map(move |(method, operation)| (method, path, operation)))
        .collect();
    let groups: Vec<_> = items(&spec["tags"]).map(|tag| text(&tag["name"])).collect();
    let title = text(&spec["info"]["title"]);
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("docs.css"))) }
            }
            body {
                nav aria-label="Resources" {
                    @for group in &groups { a href={ "#" (group) } { (group) } }
                    a href="#schemas" { "schemas" }
                }
                main {
                    h1 { (title) }
                    p { (prose(&spec["info"]["description"])) " " a href="openapi.json" { "OpenAPI document" } }
                    @for group in &groups {
                        h2 id=(group) { (group) }
                        @for (method, path, it) in operations.iter().filter(|(.., it)| it["tags"][0] == *group) {
                            (operation(method, path, it))
                        }
                    }
                    h2 id="schemas" { "schemas" }
                    @for (name, schema) in entries(&spec["components"]["schemas"]) {
                        section id={ "schema-" (name) } {
                            h3 { (name) }
                            p { (prose(&schema["description"])) }
                            (shape(schema))
                        }
                    }
                }
            }
        }
    }
}

fn operation(method: &str, path: &str, operation: &Value) -> Markup {
    html! {
        details {
            summary {
                b class=(method) { (method.to_uppercase()) } " " code { (path) } " "
                span { (prose(&operation["summary"])) }
            }
            p { (prose(&operation["description"])) }
            p { "Role: " (items(&operation["x-roles"]).map(text).collect::<Vec<_>>().join(", ")) }
            @if operation["parameters"].is_array() {
                h3 { "Parameters" }
                table { @for it in items(&operation["parameters"]) {
                    (row(text(&it["name"]), it["required"] == true, html! {
                        (shape(&it["schema"])) small { " in " (text(&it["in"])) }
                    }, &it["description"]))
                } }
            }
            @if operation["requestBody"].is_object() { h3 { "Body" } (content(&operation["requestBody"])) }
            h3 { "Answers" }
            table { @for (status, answer) in entries(&operation["responses"]) {
                (row(status, false, content(answer), &answer["description"]))
            } }
        }
    }
}

fn content(message: &Value) -> Markup {
    html! { @for (media, body) in entries(&message["content"]) { div { (shape(&body["schema"])) small { " " (media) } } } }
}

fn row(name: &str, required: bool, shape: Markup, description: &Value) -> Markup {
    html! {
        tr {
            th scope="row" { code { (name) } @if required { small { " required" } } }
            td { (shape) div { (prose(description)) } }
        }
    }
}

/// A named schema is a link, so one that contains itself ends.
fn shape(schema: &Value) -> Markup {
    let joined = |parts: &Value, word: &str, show: fn(&Value) -> Markup| {
        html! { @for (n, part) in items(parts).enumerate() { @if n > 0 { (word) } (show(part)) } }
    };
    let choices = schema.get("oneOf").or(schema.get("anyOf"));
    html! {
        @if let Some((_, name)) = text(&schema["$ref"]).rsplit_once('/') {
            a href={ "#schema-" (name) } { (name) }
        } @else if let Some(choices) = choices {
            (joined(choices, " or ", shape))
        } @else if let Some(parts) = schema.get("allOf") {
            (joined(parts, " and ", shape))
        } @else if let Some(values) = schema.get("enum") {
            (joined(values, " or ", |value| html! { code { (value.to_string()) } }))
        } @else if let Some(properties) = schema.get("properties") {
            table { @for (name, field) in entries(properties) {
                (row(name, items(&schema["required"]).any(|it| it == name), shape(field), &field["description"]))
            } }
        } @else if let Some(item) = schema.get("items") {
            "list of " (shape(item))
        } @else if schema["additionalProperties"].is_object() {
            "map of " (shape(&schema["additionalProperties"]))
        } @else {
            (joined(&schema["type"], " or ", |name| html! { (text(name)) })) (text(&schema["type"]))
            @for limit in ["format", "minimum", "maximum", "pattern"] {
                @if let Some(value) = schema.get(limit) { small { ", " (limit) " " (value.to_string()) } }
            }
        }
    }
}

/// Text between backticks is code.
fn prose(value: &Value) -> Markup {
    html! { @for (n, part) in text(value).split('`').enumerate() { @if n % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
