use serde_json::json;

use crate::harness::{OPERATOR, Server, column, text, vendor_key};

#[tokio::test]
async fn changes_are_audited_without_secrets_and_refused_ones_are_not() {
    let server = Server::start().await;
    server.post(OPERATOR, "/tenants", json!({ "slug": "other" })).await.ok();
    let issued = server.post(OPERATOR, "T/keys", json!({ "name": "ada", "role": "admin" })).await.ok();
    let admin = text(&issued["key"]);
    server.put(&admin, "T/providers/main", json!({ "kind": "openai", "api_key": vendor_key() })).await.ok();
    server.put(&admin, "T/policies/bad", "rules: [{ id: a, data: [EMIAL], action: mask }]").await.refused(400, "EMIAL");
    server.gateway().await;

    let first = server.get(&admin, "T/audit?limit=3").await.ok();
    assert_eq!(column(&first, "action"), json!(["gateway.create", "provider.put", "key.create"]));
    assert_eq!(column(&first, "actor"), json!(["operator", "ada", "operator"]));
    assert_eq!(column(&first, "key_id"), json!([null, issued["id"], null]));
    assert!(!first.to_string().contains(&vendor_key()) && !first.to_string().contains(&admin));
    let last = server.get(&admin, &format!("T/audit?cursor={}", text(&first["next_cursor"]))).await.ok();
    assert_eq!((column(&last, "target"), column(&last, "seq")), (json!(["default", "acme"]), json!([1, 0])));
    assert!(last["next_cursor"].is_null());
}
