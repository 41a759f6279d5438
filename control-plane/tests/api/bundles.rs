use cordon_protocol::bundle::{Bundle, BundleRequest};
use cordon_protocol::crypto::sha256;
use cordon_protocol::link;
use serde_json::json;

use crate::harness::{OPERATOR, Server, text};

fn after(bundle: &Bundle) -> BundleRequest {
    let tenants = bundle.changed.iter().map(|tenant| (tenant.slug.clone(), tenant.revision)).collect();
    BundleRequest { revision: bundle.revision, tenants, spool_backlog: 42, ..Default::default() }
}

/// Returns once the only gateway's poll is being held, with that gateway's path.
async fn polling(server: &Server) -> String {
    loop {
        let gateway = server.get(OPERATOR, "/gateways").await.ok()["items"][0].take();
        if gateway["spool_backlog"] == 42 {
            return format!("/gateways/{}", text(&gateway["id"]));
        }
    }
}

#[tokio::test]
async fn a_held_poll_gets_only_the_tenant_that_changed() {
    let server = Server::start().await;
    server.post(OPERATOR, "/tenants", json!({ "slug": "other" })).await.ok();
    server.key("ada", "admin").await;
    let token = server.gateway().await;
    let first = server.bundle(&token, &BundleRequest::default()).await;
    assert_ne!(first.changed[0].sealing_key, first.changed[1].sealing_key);
    assert!(
        first
            .changed
            .iter()
            .all(|tenant| tenant.keys.is_empty() && tenant.policies.unpack().unwrap()[0].name == "default")
    );

    let has = after(&first);
    let (next, key) = tokio::join!(server.bundle(&token, &has), async {
        polling(&server).await;
        server.key("bot", "agent").await
    });
    assert!(next.base == first.revision && next.revision > next.base);
    let [acme] = &next.changed[..] else { panic!("expected one tenant") };
    assert_eq!((&*acme.slug, &*acme.keys[0].agent, acme.keys[0].hash), ("acme", "bot", sha256(&[key.as_bytes()])));
}

#[tokio::test]
async fn a_gateway_that_is_ahead_is_brought_back_with_a_higher_revision() {
    let server = Server::start().await;
    let ahead = 1 << 60;
    let tenants = [("acme".into(), ahead), ("gone".into(), 1)].into();
    let has = BundleRequest { revision: ahead, tenants, ..Default::default() };
    let bundle = server.bundle(&server.gateway().await, &has).await;
    assert_eq!((bundle.revision, bundle.changed.len(), bundle.removed), (ahead + 1, 1, vec!["gone".to_owned()]));
}

#[tokio::test]
async fn a_gateway_revoked_in_mid_poll_gets_nothing_more() {
    let server = Server::start().await;
    let token = server.gateway().await;
    let has = after(&server.bundle(&token, &BundleRequest::default()).await);
    let (held, _) = tokio::join!(server.link(&token, link::BUNDLE, &has), async {
        server.delete(OPERATOR, &polling(&server).await).await.ok();
        server.key("bot", "agent").await
    });
    held.refused(401, "revoked");
    server.link(&token, link::BUNDLE, &BundleRequest::default()).await.refused(401, "revoked");
}

#[tokio::test]
async fn stopping_ends_a_held_poll_and_readiness() {
    let server = Server::start().await;
    let ready = async || server.at(reqwest::Method::GET, "/readyz").send().await.unwrap().status().as_u16();
    let token = server.gateway().await;
    let has = after(&server.bundle(&token, &BundleRequest::default()).await);
    assert_eq!(ready().await, 200);
    let (held, ()) = tokio::join!(server.link(&token, link::BUNDLE, &has), async {
        polling(&server).await;
        server.stop.cancel();
    });
    assert_eq!((held.status, ready().await), (204, 503));
}
