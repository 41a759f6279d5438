//! The tool gateway's two passes: deciding what an agent asks of an MCP server, and screening what the server answers.

mod answer;
mod call;

use std::sync::Arc;

use bytes::Bytes;
use cordon_policy::{Author, Restore};

pub use self::answer::{Definition, Screened, ServerAnswer, screen};
pub use self::call::{Decided, HeldCall, ToolClearance, decide};
use crate::Caller;

/// The requests that are governed. Any other is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Initialize,
    Discover,
    ListTools,
    CallTool,
    ListResources,
    ListTemplates,
    ReadResource,
    ListPrompts,
    GetPrompt,
}

impl Method {
    pub fn named(name: &str) -> Option<Method> {
        use Method::*;
        [Initialize, Discover, ListTools, CallTool, ListResources, ListTemplates, ReadResource, ListPrompts, GetPrompt]
            .into_iter()
            .find(|method| method.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Method::Initialize => "initialize",
            Method::Discover => "server/discover",
            Method::ListTools => "tools/list",
            Method::CallTool => "tools/call",
            Method::ListResources => "resources/list",
            Method::ListTemplates => "resources/templates/list",
            Method::ReadResource => "resources/read",
            Method::ListPrompts => "prompts/list",
            Method::GetPrompt => "prompts/get",
        }
    }

    /// The parameter that names what is called, read or fetched. Greetings and lists have none.
    pub fn target(self) -> Option<&'static str> {
        match self {
            Method::CallTool | Method::GetPrompt => Some("name"),
            Method::ReadResource => Some("uri"),
            _ => None,
        }
    }

    pub fn is_greeting(self) -> bool {
        matches!(self, Method::Initialize | Method::Discover)
    }

    /// Whose text the answer is.
    fn author(self) -> Author {
        if self.target().is_some() { Author::ToolResult } else { Author::ToolDefinition }
    }
}

#[derive(Clone)]
pub struct ToolRequest {
    pub caller: Arc<Caller>,
    pub server: String,
    pub conversation: Option<String>,
    pub method: Method,
    /// A JSON object.
    pub params: Bytes,
}

impl ToolRequest {
    /// The name that policy knows one of this server's tools by.
    fn qualified(&self, tool: &str) -> String {
        format!("{}.{tool}", self.server)
    }

    fn keeps_placeholders(&self) -> bool {
        self.caller.rulebook.restore() == Restore::Execution
    }
}
