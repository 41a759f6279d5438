use std::io;
use std::path::PathBuf;

use crate::SCHEMA_VERSION;

/// Never holds an argument or the database's URL.
#[derive(Debug, thiserror::Error)]
pub enum DbError {
    #[error("cannot open {}: {cause}", path.display())]
    File { path: PathBuf, cause: io::Error },
    #[error("--database-url must be a URL such as postgres://user:password@host/database")]
    Url,
    #[error("the database has schema version {0}, and this Cordon knows up to {SCHEMA_VERSION}: run a newer Cordon")]
    NewerSchema(i64),
    #[error("the statement takes {expected} arguments and was given {given}")]
    Arguments { expected: usize, given: usize },
    #[error("a value does not fit its column as {0}")]
    Conversion(&'static str),
    #[error("{0}")]
    Engine(sqlx::Error),
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        DbError::Engine(error)
    }
}

impl DbError {
    pub fn is_unique_violation(&self) -> bool {
        matches!(self, DbError::Engine(sqlx::Error::Database(error)) if error.is_unique_violation())
    }

    pub(crate) fn conversion<T>() -> DbError {
        DbError::Conversion(std::any::type_name::<T>())
    }
}
