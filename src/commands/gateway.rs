//! `cordon gateway`

use anyhow::{Context, Result};
use url::Url;

use crate::listener::Listener;
use crate::planes::{GatewayOptions, http_url, run_gateway};
use crate::process::{ProcessOptions, announce};
use crate::secrets;

#[derive(clap::Args)]
#[command(after_help = "Secrets, each from the variable or from the file that NAME_FILE names:
  CORDON_GATEWAY_TOKEN  The token from POST /api/v1/gateways")]
pub struct Gateway {
    /// Where the control plane answers
    #[arg(long, env = "CORDON_CONTROL_URL", value_name = "URL", value_parser = http_url)]
    control_url: Url,
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    process: ProcessOptions,
}

impl Gateway {
    pub fn run(self) -> Result<()> {
        let token = secrets::parsed("CORDON_GATEWAY_TOKEN")?
            .context("CORDON_GATEWAY_TOKEN is not set: make a token with POST /api/v1/gateways")?;
        self.process.run(async |stop| {
            let front = Listener::bind(self.gateway.listen, "--listen")?;
            let egress = self.process.egress(&[&front], Some(self.control_url.clone()));
            let gateway = self.gateway.open(&self.process.data_dir, self.control_url, token, egress).await?;
            announce(&format!("Gateway:       {}", front.url()));
            run_gateway(&gateway, front, stop).await;
            Ok(())
        })
    }
}
