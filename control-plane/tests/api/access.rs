use reqwest::Method;
use serde_json::json;

use crate::harness::{OPERATOR, Reply, Server, text};

const ROLES: [&str; 6] = ["admin", "author", "reviewer", "approver", "auditor", "agent"];

/// Who may call a path. A new resource fails the test until it is listed here.
fn permitted(path: &str) -> &'static [&'static str] {
    match path.split('/').skip(3).collect::<Vec<_>>()[..] {
        ["whoami"] => &["operator", "admin", "author", "reviewer", "approver", "auditor", "agent"],
        ["tenants"] | ["gateways" | "failed-authentications", ..] => &["operator"],
        ["tenants", _]
        | ["tenants", _, "keys" | "agents" | "providers" | "tool-servers" | "webhooks" | "exemptions", ..] => {
            &["operator", "admin"]
        }
        ["tenants", _, "retention" | "erasures"] => &["operator", "admin"],
        ["tenants", _, "issuers", ..] => &["operator", "admin"],
        ["tenants", _, "policies", ..] => &["operator", "admin", "author"],
        ["tenants", _, "traces" | "usage", ..] => &["operator", "admin", "reviewer"],
        ["tenants", _, "approvals", _, "reveal" | "decision"] => &["approver"],
        ["tenants", _, "approvals", ..] => &["operator", "admin", "approver"],
        ["tenants", _, "audit" | "events" | "evidence", ..] => &["operator", "admin", "auditor"],
        _ => panic!("no roles are listed for {path}"),
    }
}

#[tokio::test]
async fn every_documented_operation_checks_role_and_tenant() {
    let server = Server::start().await;
    let mut callers = vec![("operator", OPERATOR.to_owned())];
    for role in ROLES {
        callers.push((role, server.key(role, role).await));
    }
    server.post(OPERATOR, "/tenants", json!({ "slug": "other" })).await.ok();
    let outsider = server.post(OPERATOR, "/tenants/other/keys", json!({ "name": "o", "role": "admin" })).await.ok();
    let gateway = server.gateway().await;
    let spec = Reply::to(server.at(Method::GET, "/api/v1/openapi.json")).await.ok();
    let mut operations = 0;
    for (template, methods) in spec["paths"].as_object().unwrap() {
        let id = cordon_protocol::Id::generate().to_string();
        let path = template.replace("{slug}", "acme").replace("{name}", "absent").replace("{id}", &id);
        for method in methods.as_object().unwrap().keys() {
            let request = || server.at(method.to_uppercase().parse().unwrap(), &path);
            Reply::to(request()).await.refused(401, "Bearer");
            Reply::to(request().bearer_auth(gateway.bearer())).await.refused(401, "unknown");
            if template.contains("{slug}") {
                Reply::to(request().bearer_auth(text(&outsider["key"]))).await.refused(404, "no such tenant");
            }
            for (role, key) in &callers {
                let status = Reply::to(request().bearer_auth(key)).await.status;
                let expected: &[u16] = if permitted(template).contains(role) { &[200, 400, 404] } else { &[403] };
                assert!(expected.contains(&status), "{role}: {method} {path} gave {status}");
            }
            operations += 1;
        }
    }
    assert!(operations >= 25);
}

#[tokio::test]
async fn an_id_of_another_tenant_names_nothing() {
    let server = Server::start().await;
    server.post(OPERATOR, "/tenants", json!({ "slug": "other" })).await.ok();
    let theirs = server.post(OPERATOR, "/tenants/other/keys", json!({ "name": "o", "role": "admin" })).await.ok();
    let (admin, path) = (server.key("ada", "admin").await, format!("T/keys/{}", text(&theirs["id"])));
    server.get(&admin, &path).await.refused(404, "key");
    server.delete(&admin, &path).await.refused(404, "key");
    assert_eq!(server.get(&text(&theirs["key"]), "/whoami").await.ok()["tenant"], "other");
}

#[tokio::test]
async fn a_key_is_shown_once_and_ends_when_revoked() {
    let server = Server::start().await;
    let issued = server.post(OPERATOR, "T/keys", json!({ "name": "ada@corp.example", "role": "admin" })).await.ok();
    let (key, path) = (text(&issued["key"]), format!("T/keys/{}", text(&issued["id"])));
    assert!(key.starts_with("cdn_"));
    assert!(!server.get(&key, "T/keys").await.ok().to_string().contains(&key));
    server.assert_not_on_disk(&key);
    assert_eq!(server.delete(&key, &path).await.status, 204);
    server.get(&key, "T/keys").await.refused(401, "revoked");
}
