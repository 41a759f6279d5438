//! A test's own database: SQLite, or one on the server that `CORDON_TEST_POSTGRES` names. Shared by other crates' suites.

use std::fs;
use std::path::Path;

use cordon_migrations::{Db, query};
use cordon_protocol::Id;

/// The first call for a folder makes an empty database, and later calls give the same one.
pub async fn url(folder: &Path) -> Option<String> {
    let server = std::env::var("CORDON_TEST_POSTGRES").ok()?;
    let note = folder.join("database-url");
    if !note.exists() {
        let name = Id::generate();
        let postgres = Db::open(folder, Some(&format!("{server}/postgres").into())).await.unwrap();
        query!(format!("CREATE DATABASE \"{name}\"").leak()).execute(&postgres).await.unwrap();
        postgres.close().await;
        fs::write(&note, format!("{server}/{name}")).unwrap();
    }
    Some(fs::read_to_string(note).unwrap())
}

pub async fn open(folder: &Path) -> Db {
    Db::open(folder, url(folder).await.map(Into::into).as_ref()).await.unwrap()
}
