//! Why a call does not go ahead. Each format puts this into its own error shape.

use std::fmt::Display;
use std::time::Duration;

use cordon_protocol::Id;
use cordon_protocol::trace::Decision;

/// The message names rules and places, and never a value.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub code: Code,
    pub message: String,
    pub approval: Option<Id>,
    pub retry_after: Option<Duration>,
}

macro_rules! codes {
    ($($code:ident = $name:literal, $status:literal, $decision:ident;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Code { $($code,)+ }

        impl Code {
            /// In the order of the enum.
            pub const ALL: &[Code] = &[$(Code::$code,)+];

            pub fn name(self) -> &'static str {
                match self { $(Code::$code => $name,)+ }
            }

            pub fn status(self) -> u16 {
                match self { $(Code::$code => $status,)+ }
            }

            pub fn decision(self) -> Decision {
                match self { $(Code::$code => Decision::$decision,)+ }
            }
        }
    };
}

// Policy refusals are 400 because that is the one status that no SDK or coding agent retries.
codes! {
    InvalidRequest = "invalid_request", 400, Error;
    Unauthorized = "unauthorized", 401, Denied;
    UnknownRoute = "unknown_route", 404, Error;
    UnknownModel = "unknown_model", 404, Error;
    RequestTimeout = "request_timeout", 408, Error;
    RequestTooLarge = "request_too_large", 413, Error;
    PolicyDenied = "policy_denied", 400, Denied;
    ConversationExpired = "conversation_expired", 400, Error;
    // Anthropic's own code, on which its SDKs go on without a thread.
    ThreadUnsupported = "thread_unsupported_request", 400, Error;
    ApprovalPending = "approval_pending", 400, Pending;
    ApprovalRejected = "approval_rejected", 400, Denied;
    ApprovalUsed = "approval_used", 400, Denied;
    AgentSuspended = "agent_suspended", 403, Denied;
    RateLimited = "rate_limited", 429, Denied;
    BudgetExceeded = "budget_exceeded", 429, Denied;
    UpstreamError = "upstream_error", 502, Error;
    UpstreamTimeout = "upstream_timeout", 504, Error;
    Unavailable = "unavailable", 503, Error;
}

impl Code {
    /// Whether the same call could succeed if a client sent it again by itself.
    pub fn is_retryable(self) -> bool {
        matches!(self, Code::RateLimited | Code::RequestTimeout) || self.status() >= 500
    }

    pub fn because(self, message: impl Display) -> Refusal {
        Refusal { code: self, message: message.to_string(), approval: None, retry_after: None }
    }
}

impl Refusal {
    /// The same refusal, for a tool's answer.
    pub fn after_the_call(self) -> Refusal {
        Refusal { message: format!("The call ran, but its answer is withheld: {}", self.message), ..self }
    }

    /// `fault` continues the sentence.
    pub(crate) fn bad_request(fault: impl Display) -> Refusal {
        Code::InvalidRequest.because(format_args!("The request {fault}."))
    }

    /// `fault` continues the sentence.
    pub fn bad_answer(fault: impl Display) -> Refusal {
        Code::UpstreamError.because(format_args!("The tool server's answer {fault}."))
    }

    /// `fault` continues the sentence.
    pub fn bad_reply(fault: impl Display) -> Refusal {
        Code::UpstreamError.because(format_args!("The provider's reply {fault}."))
    }
}
