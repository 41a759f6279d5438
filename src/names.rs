//! The flag that loads a model of names, for every command that scans.

use std::sync::Arc;

use anyhow::Context as _;
use cordon_redaction::NameModel;

#[derive(clap::Args)]
pub struct NamesOptions {
    /// Find people, places and organisations with this model: a folder, or a name on huggingface.co such as
    /// dslim/distilbert-NER
    #[arg(long, env = "CORDON_NAMES_MODEL", value_name = "MODEL")]
    names_model: Option<String>,
}

impl NamesOptions {
    /// Blocks, and downloads a model that is named for the first time.
    pub fn load(&self) -> anyhow::Result<Option<Arc<dyn NameModel>>> {
        let Some(source) = self.names_model.as_deref() else { return Ok(None) };
        load(source).map(Some).with_context(|| format!("cannot load the names model {source}"))
    }
}

fn load(_source: &str) -> anyhow::Result<Arc<dyn NameModel>> {
    anyhow::bail!("this binary was built without the feature `names`; build it with `--features names`")
}
