//! What the gateway and the control plane say to each other, and the keys that protect it.

pub mod approval;
pub mod bundle;
pub mod cost;
pub mod crypto;
pub mod failed_auth;
pub mod issuer;
pub mod link;
pub mod shape;
pub mod spool;
pub mod trace;

mod ids;
mod name;

pub use cordon_redaction::{Scrubbed, visible};
pub use ids::{Id, Timestamp, now};
pub use name::is_name;
