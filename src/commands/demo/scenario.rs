//! What the demo's agents and its model say.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use cordon_control_plane::service::prices::PriceList;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub agents: BTreeMap<String, Agent>,
    pub policies: BTreeMap<String, String>,
    pub prices: Value,
    pub scenes: Vec<Scene>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub model: String,
    pub system: String,
    pub preset: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    pub agent: String,
    /// It waits for an approver, and starts again once decided.
    #[serde(default)]
    pub held: bool,
    pub turns: Vec<Turn>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Turn {
    /// The result of the last turn's call, or else the user's words.
    pub send: String,
    pub say: Option<String>,
    pub call: Option<String>,
    #[serde(default)]
    pub args: Value,
}

impl Scenario {
    pub fn read() -> Result<Scenario> {
        cordon_policy::read_yaml(include_str!("scenario.yaml"))?.context("the scenario is empty")
    }

    pub fn price_list(&self) -> Result<PriceList> {
        Ok(PriceList { prices: serde_json::from_value(self.prices.clone())? })
    }

    /// Conversations are numbered so that the number names the scene.
    pub fn scene(&self, conversation: usize) -> &Scene {
        &self.scenes[conversation % self.scenes.len()]
    }
}

/// Fills in the made-up values that differ between conversations.
pub fn fill(text: &str, conversation: usize) -> String {
    let text = text.replace("$number", &(4000 + conversation).to_string());
    let text = text.replace("$email", &format!("customer{}@example.com", conversation % 17));
    let text = text.replace("$address", &format!("10.20.{}.{}", conversation % 7, 10 + conversation % 199));
    text.replace("$key", &format!("{}{}", "AKIA", "DEMO7Q2W".repeat(2)))
}
