use std::net::SocketAddr;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cordon_egress::{Egress, Guard};
use cordon_migrations::query;
use cordon_protocol::crypto::MacKey;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::{Desk, digest, eventually};
use crate::harness::{OPERATOR, column, text};

/// An endpoint that answers each delivery when, and as, the test says.
struct Receiver {
    address: SocketAddr,
    deliveries: mpsc::UnboundedReceiver<Delivery>,
}

struct Delivery {
    headers: HeaderMap,
    body: String,
    answer: oneshot::Sender<StatusCode>,
}

impl Receiver {
    async fn start() -> Receiver {
        let (listener, (sender, deliveries)) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), mpsc::unbounded_channel());
        let address = listener.local_addr().unwrap();
        let receive = move |headers: HeaderMap, body: String| async move {
            let (answer, status) = oneshot::channel();
            sender.send(Delivery { headers, body, answer }).ok();
            status.await.unwrap_or(StatusCode::NO_CONTENT)
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(receive)).into_future());
        Receiver { address, deliveries }
    }

    async fn next(&mut self) -> Delivery {
        tokio::time::timeout(Duration::from_secs(10), self.deliveries.recv()).await.unwrap().unwrap()
    }

    /// Gives the secret.
    async fn register(&self, desk: &Desk, name: &str) -> String {
        let settings = json!({ "url": format!("http://{}/private-path", self.address), "format": "standard" });
        text(&desk.put(OPERATOR, &format!("T/webhooks/{name}"), settings).await.ok()["secret"])
    }
}

async fn desk_for(receivers: &[&Receiver]) -> Desk {
    let allowed = receivers.iter().map(|receiver| receiver.address.to_string().parse().unwrap()).collect();
    Desk::open_with(|config| config.egress = Egress::new(Guard { allowed, own: vec![] })).await
}

async fn outbox_empties(desk: &Desk) {
    eventually(async || desk.count(query!("SELECT COUNT(*) FROM webhook_outbox")).await == 0).await;
}

#[tokio::test]
async fn one_signed_message_carries_the_summary_and_no_more() {
    let mut receiver = Receiver::start().await;
    let desk = desk_for(&[&receiver]).await;
    let secret = receiver.register(&desk, "ops").await;
    desk.post(OPERATOR, "/tenants", json!({ "slug": "other" })).await.ok();
    desk.raise("theirs", json!({ "tenant": "other" })).await;
    let (id, _) = tokio::join!(desk.pending("refund"), desk.pending("refund"));
    let Delivery { headers, body, answer } = receiver.next().await;
    answer.send(StatusCode::OK).unwrap();

    let header = |name: &str| headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    let key = secret.strip_prefix("whsec_").unwrap();
    let mac = MacKey::new(&key.parse().unwrap()).sign(signed.as_bytes());
    assert_eq!(header("webhook-signature"), format!("v1,{}", STANDARD.encode(mac.0)));
    let data = &serde_json::from_str::<Value>(&body).unwrap()["data"];
    assert_eq!(
        [&data["id"], &data["digest"], &data["agent"], &data["rule"]],
        [&id, &digest("refund"), "bot", "refunds"]
    );
    assert_eq!(data["url"], format!("https://cordon.example/api/v1/tenants/acme/approvals/{id}"));
    assert_eq!(data["summary"], desk.show(&id).await["summary"]);
    assert!(!body.contains("beyond the summary") && !body.contains("maria"));
    desk.assert_not_on_disk(key);
    desk.assert_not_on_disk("private-path");
    outbox_empties(&desk).await;
    assert!(receiver.deliveries.is_empty());
}

#[tokio::test]
async fn a_failed_message_comes_again_under_its_id_until_a_day_has_passed() {
    let mut receiver = Receiver::start().await;
    let desk = desk_for(&[&receiver]).await;
    receiver.register(&desk, "ops").await;
    desk.pending("refund").await;
    let first = receiver.next().await;
    first.answer.send(StatusCode::BAD_GATEWAY).unwrap();
    let second = receiver.next().await;
    assert_eq!((&first.headers["webhook-id"], &first.body), (&second.headers["webhook-id"], &second.body));
    assert_eq!(desk.get(OPERATOR, "T/webhooks/ops").await.ok()["last_error"], "the endpoint answered 502 Bad Gateway");
    query!("UPDATE webhook_outbox SET created_at = created_at - 86400000").execute(&desk.db).await.unwrap();
    second.answer.send(StatusCode::FOUND).unwrap();
    receiver.next().await.answer.send(StatusCode::BAD_GATEWAY).unwrap();
    outbox_empties(&desk).await;
}

#[tokio::test]
async fn a_stalled_endpoint_delays_no_other() {
    let (mut stalled, mut quick) = (Receiver::start().await, Receiver::start().await);
    let desk = desk_for(&[&stalled, &quick]).await;
    stalled.register(&desk, "a").await;
    quick.register(&desk, "b").await;
    for call in 0..20 {
        desk.pending(&call.to_string()).await;
        quick.next().await;
    }
    eventually(async || stalled.deliveries.len() == 8).await;
    for _ in 0..20 {
        stalled.next().await;
    }
    outbox_empties(&desk).await;
    assert!(stalled.deliveries.is_empty() && quick.deliveries.is_empty());
}

#[tokio::test]
async fn webhooks_are_checked_kept_and_removed() {
    let (receiver, unlisted) = (Receiver::start().await, Receiver::start().await);
    let desk = desk_for(&[&receiver]).await;
    let url = format!("http://{}/", unlisted.address);
    desk.put(OPERATOR, "T/webhooks/x", json!({ "url": url })).await.refused(400, "--allow-egress");
    desk.put(OPERATOR, "T/webhooks/x", json!({ "url": url, "format": "slack" })).await.refused(400, "slack");
    let secret = receiver.register(&desk, "ops").await;
    assert_eq!(receiver.register(&desk, "ops").await, secret);
    let listed = desk.get(OPERATOR, "T/webhooks").await.ok();
    assert!(column(&listed, "name") == json!(["ops"]) && !listed.to_string().contains("whsec_"));
    desk.pending("refund").await;
    assert_eq!(desk.delete(OPERATOR, "T/webhooks/ops").await.status, 204);
    desk.get(OPERATOR, "T/webhooks/ops").await.refused(404, "webhook");
    outbox_empties(&desk).await;
    assert_ne!(receiver.register(&desk, "ops").await, secret);
}
