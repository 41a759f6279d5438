//! A model's `config.json`.

use std::collections::BTreeMap;
use std::path::Path;

use cordon_redaction::{Kind, ModelError};
use serde::Deserialize;

use crate::spans::Tag;

#[derive(Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    #[serde(alias = "dim")]
    pub hidden_size: usize,
    #[serde(alias = "hidden_dim")]
    pub intermediate_size: usize,
    #[serde(alias = "n_layers")]
    pub num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    pub num_attention_heads: usize,
    #[serde(alias = "activation")]
    hidden_act: String,
    pub layer_norm_eps: Option<f64>,
    pub type_vocab_size: Option<usize>,
    pub model_type: String,
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
}

#[derive(Deserialize)]
struct Family {
    model_type: String,
}

impl Config {
    pub fn read(path: &Path) -> Result<Self, ModelError> {
        let json = std::fs::read(path).map_err(|error| format!("config.json: {error}"))?;
        let invalid = |error: serde_json::Error| format!("config.json: {error}");
        let Family { model_type } = serde_json::from_slice(&json).map_err(invalid)?;
        if model_type != "bert" && model_type != "distilbert" {
            return Err(format!("its architecture is {model_type}; only bert and distilbert are supported").into());
        }
        let config: Self = serde_json::from_slice(&json).map_err(invalid)?;
        if config.hidden_act != "gelu" {
            return Err(format!("its activation is {}; only gelu is supported", config.hidden_act).into());
        }
        if config.hidden_size.checked_rem(config.num_attention_heads) != Some(0) {
            return Err("config.json: the attention heads do not divide the hidden size".into());
        }
        if config.tags().iter().all(|tag| tag.kind.is_none()) {
            return Err("none of its labels is PER, LOC or ORG, so it is not a model of names".into());
        }
        Ok(config)
    }

    /// What each of the classifier's outputs stands for.
    pub fn tags(&self) -> Vec<Tag> {
        let tag = |label: &String| {
            let kind = match label.rsplit('-').next() {
                Some("PER" | "PERSON") => Some(Kind::PERSON),
                Some("LOC" | "LOCATION") => Some(Kind::LOCATION),
                Some("ORG" | "ORGANIZATION") => Some(Kind::ORGANIZATION),
                _ => None,
            };
            Tag { kind, begins: label.starts_with("B-"), ..Tag::default() }
        };
        self.id2label.values().map(tag).collect()
    }
}
