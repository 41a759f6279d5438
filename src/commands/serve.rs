//! `cordon serve`

use anyhow::Result;
use cordon_control_plane::Seed;
use secrecy::ExposeSecret;
use tokio_util::sync::CancellationToken;

use crate::listener::Listener;
use crate::planes::{ControlOptions, GatewayOptions, run_control, run_gateway};
use crate::process::{ProcessOptions, announce};
use crate::secrets;

#[derive(clap::Args)]
#[command(after_help = "Secrets, each from the variable or from the file that NAME_FILE names:
  CORDON_OPERATOR_TOKEN     Made and shown at the first start, if unset
  CORDON_MASTER_KEY         32 bytes in base64. Made and kept in the data folder, if unset
  CORDON_OPENAI_API_KEY     Adds OpenAI as a provider of the tenant `default`
  CORDON_ANTHROPIC_API_KEY  Adds Anthropic likewise")]
pub struct Serve {
    #[command(flatten)]
    gateway: GatewayOptions,
    #[command(flatten)]
    control: ControlOptions,
    #[command(flatten)]
    process: ProcessOptions,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let seed = Seed {
            openai_key: secrets::read("CORDON_OPENAI_API_KEY")?,
            anthropic_key: secrets::read("CORDON_ANTHROPIC_API_KEY")?,
        };
        self.process.run(async |stop| {
            // Ports first: a start that fails on them must not use up what is shown only once.
            let front = Listener::bind(self.gateway.listen, "--listen")?;
            let admin = Listener::bind(self.control.admin_listen, "--admin-listen")?;
            let egress = self.process.egress(&[&front, &admin], self.control.database());
            let control = self.control.open(&self.process.data_dir, &admin, egress.clone()).await?;
            let token = control.embedded_gateway_token().await?;
            let gateway = self.gateway.open(&self.process.data_dir, admin.url().parse()?, token, egress).await?;

            let mut greeting = format!("Control plane: {}\nGateway:       {}", admin.url(), front.url());
            if let Some(agent_key) = control.seed(seed).await? {
                greeting += &first_call(&front.url(), agent_key.expose_secret());
            }
            let greet = stop.run_until_cancelled(async {
                gateway.ready().await;
                announce(&greeting);
            });
            // The control plane outlives the gateway, to take its last records.
            let drained = CancellationToken::new();
            let data_plane = async {
                run_gateway(&gateway, front, stop.clone()).await;
                drained.cancel();
            };
            tokio::join!(run_control(&control, admin, drained.clone()), data_plane, greet);
            Ok(())
        })
    }
}

fn first_call(gateway: &str, agent_key: &str) -> String {
    let body = r#"{"model":"echo","messages":[{"role":"user","content":"Send the invoice to ada@example.com"}]}"#;
    format!(
        "\n\nTry it. The model `echo` shows what a provider would receive, and this agent key is shown only once:\n\n\
         curl {gateway}/v1/chat/completions -H 'Authorization: Bearer {agent_key}' \
         -H 'Content-Type: application/json' -d '{body}'\n"
    )
}
