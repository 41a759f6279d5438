//! The schema for SQLite and PostgreSQL, and the database handle.
//!
//! Each query is written once, with `$1` parameters, and runs on a [`Db`] or inside a [`Tx`]:
//!
//! ```ignore
//! let names: Vec<(String,)> = query!("SELECT name FROM webhooks WHERE tenant_id = $1", tenant).fetch_all(&db).await?;
//! let mut tx = db.begin().await?;
//! query!("DELETE FROM webhooks WHERE tenant_id = $1 AND name = $2", tenant, name).execute(&mut tx).await?;
//! tx.commit().await?;
//! ```
//!
//! SQL is spelled as PostgreSQL takes it, with the types `BIGINT`, `BOOLEAN`, `TEXT` and `BYTEA`. Times are integer
//! milliseconds. Two spellings are adapted for SQLite: `BIGSERIAL PRIMARY KEY`, and a closing `FOR UPDATE`.

mod backup;
mod db;
mod error;
mod moving;
mod postgres;
mod query;
mod row;
mod schema;
mod tenant;
mod value;

pub use backup::back_up_sqlite;
pub use db::{Db, Executor, Tx};
pub use error::DbError;
pub use moving::move_to_postgres;
pub use query::Query;
pub use row::{FromColumn, FromRow, Row};
pub use schema::SCHEMA_VERSION;
pub use tenant::Tenant;
pub use value::{Json, Text, ToValue, Value};
