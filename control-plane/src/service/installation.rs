//! What belongs to the whole installation: its signing key and its operator.

use cordon_migrations::{Tx, query};
use cordon_protocol::crypto::{CryptoError, Digest, Hex, Key, Sealed, SigningKey, random_token};
use cordon_protocol::link::GatewayToken;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::keys::hash;
use crate::{Config, OpenError};

const CONTEXT: &str = "installation keys";
const OPERATOR_PREFIX: &str = "cdo_";

/// Random, and only wrapped by the master key, so that a new master key leaves gateway tokens valid.
#[derive(Serialize, Deserialize)]
struct InstallationKeys {
    signing_seed: Key,
    embedded_gateway: Key,
}

pub(crate) struct Installation {
    pub signing_key: SigningKey,
    pub embedded_gateway: GatewayToken,
    pub operator_hash: Digest,
    pub new_operator_token: Mutex<Option<SecretString>>,
}

impl Installation {
    /// Writes nothing unless the master key is the right one.
    pub async fn open(tx: &mut Tx, config: &Config) -> Result<Installation, OpenError> {
        let fresh = InstallationKeys { signing_seed: Key::generate()?, embedded_gateway: Key::generate()? };
        let fresh = config.master_key.seal_json(CONTEXT, &fresh)?;
        let sql = "INSERT INTO installation (id, keys) VALUES (1, $1) ON CONFLICT (id) DO NOTHING";
        query!(sql, fresh.0).execute(&mut *tx).await?;
        let (sealed, stored_hash): (_, Option<[u8; 32]>) =
            query!("SELECT keys, operator_hash FROM installation FOR UPDATE").fetch_one(&mut *tx).await?;
        let keys: InstallationKeys = match config.master_key.open_json(CONTEXT, &Sealed(sealed)) {
            Err(CryptoError::Unseal) => return Err(OpenError::WrongMasterKey),
            opened => opened?,
        };
        let configured = config.operator_token.as_ref().map(|token| token.expose_secret().trim());
        let (operator_hash, new_token) = match (configured, stored_hash) {
            (Some(token), _) if token.is_empty() || !token.is_ascii() => return Err(OpenError::OperatorToken),
            (Some(token), _) => (hash(token), None),
            (None, Some(stored)) => (Hex(stored), None),
            (None, None) => {
                let token = random_token(OPERATOR_PREFIX)?;
                query!("UPDATE installation SET operator_hash = $1", hash(&token).0).execute(&mut *tx).await?;
                (hash(&token), Some(token.into()))
            }
        };
        let signing_key = SigningKey::from_seed(&keys.signing_seed)?;
        let embedded_gateway = GatewayToken { secret: keys.embedded_gateway, control_key: signing_key.public_key() };
        Ok(Installation { signing_key, embedded_gateway, operator_hash, new_operator_token: Mutex::new(new_token) })
    }
}
