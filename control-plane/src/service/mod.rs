//! What the API and the console can do, as methods of [`ControlPlane`](crate::ControlPlane), and the types they take.

pub mod agents;
pub mod approvals;
mod baseline;
pub mod budgets;
pub mod erasures;
pub mod evidence;
pub mod exemptions;
pub mod gateways;
mod ingest;
pub mod issuers;
pub mod keys;
pub mod lookup;
pub mod policies;
pub mod policy_review;
pub mod prices;
pub mod providers;
pub mod retention;
pub mod sessions;
pub mod siem;
pub mod tenants;
pub mod tool_servers;
pub mod traces;
pub mod trials;
pub mod usage;
pub mod webhooks;

mod audit;
mod bundles;
mod change;
mod checkpoints;
mod failed_auth;
mod feed;
pub(crate) mod followers;
pub(crate) mod host;
pub(crate) mod installation;
pub(crate) mod seed;
mod tokens;
