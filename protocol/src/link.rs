//! The HTTP link from a gateway to the control plane. Every call is a POST with the token's bearer.

use std::str::FromStr;
use std::time::Duration;

use crate::crypto::{Hex, Key, PublicKey};

/// [`BundleRequest`](crate::bundle::BundleRequest) → [`SignedBundle`](crate::bundle::SignedBundle), or 204 when
/// nothing changed within [`LONG_POLL`].
pub const BUNDLE: &str = "/link/v1/bundle";
/// Query [`Position`](crate::spool::Position), body whole spool frames → 204 once they are stored.
pub const EVENTS: &str = "/link/v1/events";
/// [`ApprovalRequest`](crate::approval::ApprovalRequest) → [`Ticket`](crate::approval::Ticket), or 429 when the agent
/// has too many open approvals.
pub const RAISE_APPROVAL: &str = "/link/v1/approvals/raise";
/// [`Wait`](crate::approval::Wait) → [`Decided`](crate::approval::Decided).
pub const AWAIT_APPROVAL: &str = "/link/v1/approvals/wait";
/// [`Spend`](crate::approval::Spend) → [`Spent`](crate::approval::Spent).
pub const SPEND_APPROVALS: &str = "/link/v1/approvals/spend";

/// The longest that the control plane holds a call open.
pub const LONG_POLL: Duration = Duration::from_secs(10);

const TOKEN_PREFIX: &str = "cdg_";

/// What a gateway is given. Its secret never crosses the link: only keys derived from it are used.
#[derive(Clone, Debug)]
pub struct GatewayToken {
    pub secret: Key,
    /// Verifies bundles.
    pub control_key: PublicKey,
}

impl GatewayToken {
    /// Authenticates the gateway. The control plane keeps its SHA-256.
    pub fn bearer(&self) -> String {
        hex::encode(self.secret.derive("link bearer").expose())
    }

    /// Bundles for this gateway are sealed with this.
    pub fn bundle_key(&self) -> Key {
        self.secret.derive("bundle")
    }

    pub fn expose(&self) -> String {
        format!("{TOKEN_PREFIX}{}{}", Hex(*self.secret.expose()), Hex(self.control_key.0))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("not a gateway token: make one with POST /api/v1/gateways")]
pub struct MalformedToken;

impl FromStr for GatewayToken {
    type Err = MalformedToken;
    fn from_str(text: &str) -> Result<GatewayToken, MalformedToken> {
        let halves = text.trim().strip_prefix(TOKEN_PREFIX).and_then(|rest| rest.split_at_checked(64));
        match halves.map(|(secret, public)| (secret.parse(), public.parse())) {
            Some((Ok(Hex(secret)), Ok(Hex(public)))) => {
                Ok(GatewayToken { secret: Key::from_bytes(secret), control_key: PublicKey(public) })
            }
            _ => Err(MalformedToken),
        }
    }
}
