//! A stand-in control plane for unit tests.

use axum::Router;
use cordon_protocol::crypto::{Key, SigningKey};
use cordon_protocol::link::GatewayToken;
use tokio::net::TcpListener;

use crate::link::Link;

pub fn signer(seed: u8) -> SigningKey {
    SigningKey::from_seed(&Key::from_bytes([seed; 32])).unwrap()
}

/// Trusts `signer(1)`.
pub fn token() -> GatewayToken {
    GatewayToken { secret: Key::from_bytes([7; 32]), control_key: signer(1).public_key() }
}

pub async fn link_to(control_plane: Router) -> Link {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(async { axum::serve(listener, control_plane).await });
    Link::new(&url, vec![], token()).unwrap()
}
