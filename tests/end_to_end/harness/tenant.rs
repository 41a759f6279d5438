//! A tenant's people and agent.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Answer, Client, Cordon, StandIn, eventually};

/// People's paths start after `/api/v1/tenants/{slug}`, and each is named after their role. The agent, `bot`, calls
/// the gateway. Every method that changes something returns once the gateway has the change.
pub struct Tenant {
    pub admin: Client,
    pub author: Client,
    pub reviewer: Client,
    pub approver: Client,
    pub auditor: Client,
    pub agent: Client,
}

impl Tenant {
    /// What `provider` gives Cordon as the provider's key.
    pub const PROVIDER_KEY: &str = "the-key-of-the-stand-in-provider";

    pub(super) async fn create(cordon: &Cordon, slug: &str) -> Tenant {
        let operator = cordon.operator();
        operator.post("/tenants", json!({ "slug": slug })).await.ok();
        let operator = Client::new(&format!("{}/tenants/{slug}", operator.base), &operator.key);
        let person = async |role| operator.with_key(&new_key(&operator, role, role).await);
        let tenant = Tenant {
            admin: person("admin").await,
            author: person("author").await,
            reviewer: person("reviewer").await,
            approver: person("approver").await,
            auditor: person("auditor").await,
            agent: Client::new(&cordon.gateway_url, &new_key(&operator, "bot", "agent").await),
        };
        tenant.settle().await;
        tenant
    }

    pub async fn new_person(&self, name: &str, role: &str) -> Client {
        self.admin.with_key(&new_key(&self.admin, name, role).await)
    }

    pub async fn new_agent(&self, name: &str) -> Client {
        let agent = self.agent.with_key(&new_key(&self.admin, name, "agent").await);
        self.settle().await;
        agent
    }

    /// Waits until the gateway has every change so far: a bundle that holds a new key holds all that came before it.
    pub async fn settle(&self) {
        let probe = self.agent.with_key(&new_key(&self.admin, "probe", "agent").await);
        // The key is checked before the body, and this body reaches no provider.
        let is_known = async || probe.post_raw("/v1/chat/completions", "").await.status == 400;
        eventually("the gateway to know a key", async || is_known().await.then_some(())).await;
    }

    /// Sends every model of `kind` (`openai` or `anthropic`) to the stand-in.
    pub async fn provider(&self, kind: &str, stand_in: &StandIn) {
        let base_url = format!("{}{}", stand_in.url, if kind == "openai" { "/v1" } else { "" });
        let provider = json!({ "kind": kind, "base_url": base_url, "api_key": Self::PROVIDER_KEY, "models": ["*"] });
        self.admin.put(&format!("/providers/{kind}"), provider).await.ok();
        self.settle().await;
    }

    pub async fn policy(&self, name: &str, yaml: &str) {
        let request = self.author.request(Method::PUT, &format!("/policies/{name}"));
        Answer::to(request.header("content-type", "application/yaml").body(yaml.to_owned())).await.ok();
        self.settle().await;
    }

    /// Gives the signing secret.
    pub async fn webhook(&self, receiver: &StandIn) -> String {
        let webhook = json!({ "url": format!("{}/hook", receiver.url), "format": "standard" });
        self.admin.put("/webhooks/receiver", webhook).await.ok().string("secret")
    }

    pub async fn trace_of(&self, answer: &Answer) -> Value {
        self.trace(answer.header("x-cordon-trace")).await
    }

    /// Waits until the trace has its result, or is marked incomplete.
    pub async fn trace(&self, id: &str) -> Value {
        eventually("the trace", async || {
            let trace = self.reviewer.get(&format!("/traces/{id}")).await.json();
            (trace["result"].is_object() || trace["incomplete"] == true).then_some(trace)
        })
        .await
    }

    /// Waits until a search finds at least `count` traces.
    pub async fn traces(&self, query: &str, count: usize) -> Vec<Value> {
        listed(&self.reviewer, "/traces", ("q", query), count).await
    }

    /// Waits until at least `count` approvals are pending.
    pub async fn pending_approvals(&self, count: usize) -> Vec<Value> {
        listed(&self.approver, "/approvals", ("status", "pending"), count).await
    }

    /// `decision` is `approve` or `reject`.
    pub async fn decide(&self, approval: &Value, decision: &str) -> Answer {
        let path = format!("/approvals/{}/decision", approval["id"].as_str().unwrap());
        self.approver.post(&path, json!({ "decision": decision, "digest": approval["digest"] })).await
    }

    /// Waits for a pending approval, decides it, and gives it as it was.
    pub async fn decide_next(&self, decision: &str) -> Value {
        let approval = self.pending_approvals(1).await.remove(0);
        self.decide(&approval, decision).await.ok();
        approval
    }
}

async fn new_key(admin: &Client, name: &str, role: &str) -> String {
    admin.post("/keys", json!({ "name": name, "role": role })).await.ok().string("key")
}

async fn listed(client: &Client, path: &str, filter: (&str, &str), count: usize) -> Vec<Value> {
    eventually(&format!("{count} of {path} with {filter:?}"), async || {
        let page = Answer::to(client.request(Method::GET, path).query(&[filter])).await.ok().json();
        page["items"].as_array().filter(|items| items.len() >= count).cloned()
    })
    .await
}
