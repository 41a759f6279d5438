//! Conversations with no wire format, and each format's spelling of them.
//!
//! To run every table over one more format, implement [`Format`] and add it to [`FORMATS`].

mod chat;
mod gemini;
mod messages;
mod responses;

use std::fmt;

use serde_json::{Value, json};

use super::{Answer, Received, Reply};

pub use chat::Chat;
pub use gemini::Gemini;
pub use messages::Messages;
pub use responses::Responses;

pub const FORMATS: &[&dyn Format] = &[&Chat, &Messages, &Responses, &Gemini { streamed: false }];
/// The token counts that every scripted reply reports.
pub const INPUT_TOKENS: u64 = 21;
pub const OUTPUT_TOKENS: u64 = 8;

pub trait Format: Sync {
    fn name(&self) -> &'static str;
    fn path(&self) -> &'static str;
    /// For a format whose path says whether the answer is a stream.
    fn at_path_for(&self, _streamed: bool) -> Option<&'static dyn Format> {
        None
    }
    fn provider_kind(&self) -> &'static str;
    /// The stop reason of a turn with no tool call.
    fn normal_stop(&self) -> &'static str;

    fn request(&self, prompt: &Prompt, streamed: bool) -> Value;
    fn reply(&self, turn: &Turn) -> Value;
    /// The events of a stream whose deltas have `cut` characters.
    fn events(&self, turn: &Turn, cut: usize) -> Vec<String>;

    /// These fail on an answer that is not well formed.
    fn read_reply(&self, body: &Value) -> Turn;
    fn read_stream(&self, answer: &Answer) -> Turn;
    fn read_error(&self, body: &Value) -> String;
}

/// One way to call a model.
#[derive(Clone, Copy)]
pub struct Way {
    pub format: &'static dyn Format,
    pub streamed: bool,
}

impl Way {
    pub fn new(format: &'static dyn Format, streamed: bool) -> Way {
        Way { format: format.at_path_for(streamed).unwrap_or(format), streamed }
    }

    /// Every format, buffered and streamed.
    pub fn all() -> impl Iterator<Item = Way> {
        FORMATS.iter().flat_map(|&format| [false, true].map(|streamed| Way::new(format, streamed)))
    }

    pub fn streams() -> impl Iterator<Item = Way> {
        Way::all().filter(|way| way.streamed)
    }

    pub fn request(self, prompt: &Prompt) -> Value {
        self.format.request(prompt, self.streamed)
    }

    /// A stream comes in deltas of three characters, which cuts every placeholder and credential.
    pub fn reply(self, turn: &Turn) -> Reply {
        if self.streamed {
            self.format.events(turn, 3).into_iter().fold(Reply::sse(), Reply::bytes)
        } else {
            Reply::json(self.format.reply(turn))
        }
    }

    /// What an SDK would make of a successful answer.
    #[track_caller]
    pub fn read(self, answer: &Answer) -> Turn {
        assert_eq!(answer.status, 200, "{self}: {}", answer.text);
        if self.streamed { self.format.read_stream(answer) } else { self.format.read_reply(&answer.json()) }
    }

    /// Checks a refusal's status, code and shape, and gives its message.
    #[track_caller]
    pub fn refusal(self, answer: &Answer, status: u16, code: &str) -> String {
        assert_eq!((answer.status, answer.header("x-cordon-error")), (status, code), "{self}: {}", answer.text);
        assert_ne!(answer.header("x-cordon-trace"), "", "{self}");
        self.format.read_error(&answer.json())
    }
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.format.name(), if self.streamed { "streamed" } else { "buffered" })
    }
}

impl Received {
    /// The body, less the one option that Cordon adds so that a stream reports its usage.
    pub fn request(&self) -> Value {
        let mut body = self.json();
        body.as_object_mut().unwrap().shift_remove("stream_options");
        body
    }
}

#[derive(Clone, Debug, Default)]
pub struct Prompt {
    system: Option<String>,
    tool_description: Option<String>,
    metadata: Option<String>,
    messages: Vec<Message>,
}

#[derive(Clone, Debug)]
enum Message {
    User(String),
    Assistant(String),
    Call(Value),
    Result(String),
}

/// A prompt that starts with this user message.
pub fn user(text: impl Into<String>) -> Prompt {
    Prompt::default().user(text)
}

impl Prompt {
    pub fn system(self, text: impl Into<String>) -> Prompt {
        Prompt { system: Some(text.into()), ..self }
    }

    /// Declares the tool `send`.
    pub fn tool(self, description: impl Into<String>) -> Prompt {
        Prompt { tool_description: Some(description.into()), ..self }
    }

    pub fn metadata(self, text: impl Into<String>) -> Prompt {
        Prompt { metadata: Some(text.into()), ..self }
    }

    pub fn user(self, text: impl Into<String>) -> Prompt {
        self.then(Message::User(text.into()))
    }

    pub fn assistant(self, text: impl Into<String>) -> Prompt {
        self.then(Message::Assistant(text.into()))
    }

    /// An earlier call of `send`, and what it returned.
    pub fn past_call(self, arguments: Value, result: impl Into<String>) -> Prompt {
        self.then(Message::Call(arguments)).then(Message::Result(result.into()))
    }

    fn then(mut self, message: Message) -> Prompt {
        self.messages.push(message);
        self
    }
}

/// What the model says, and the tools that it calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub text: String,
    pub calls: Vec<(String, Value)>,
}

pub fn says(text: impl Into<String>) -> Turn {
    Turn { text: text.into(), calls: Vec::new() }
}

pub fn calls(tool: &str, arguments: Value) -> Turn {
    Turn::default().and_calls(tool, arguments)
}

impl Turn {
    pub fn and_calls(mut self, tool: &str, arguments: Value) -> Turn {
        self.calls.push((tool.into(), arguments));
        self
    }
}

fn pieces(text: &str, cut: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(cut).map(String::from_iter).collect()
}

fn schema() -> Value {
    json!({ "type": "object" })
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn append(to: &mut Value, piece: &Value) {
    *to = json!([to.as_str(), piece.as_str()].into_iter().flatten().collect::<String>());
}
