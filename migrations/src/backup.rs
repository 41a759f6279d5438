//! A consistent copy of the SQLite database, made while Cordon runs.

use std::io;
use std::path::{self, Path};

use tempfile::NamedTempFile;

use crate::{Db, DbError};

/// The copy has mode 0600, appears whole or not at all, and replaces no file. Its schema is not brought up to date.
pub async fn back_up_sqlite(data_dir: &Path, to: &Path) -> Result<(), DbError> {
    let failed = |cause| DbError::Backup { path: to.to_owned(), cause };
    if to.exists() {
        return Err(failed(io::Error::other("it exists already")));
    }
    let to = path::absolute(to).map_err(failed)?;
    let folder = to.parent().unwrap_or(&to);
    let draft = NamedTempFile::new_in(folder).map_err(failed)?;
    let name = draft.path().to_str().ok_or_else(|| failed(io::Error::other("its path is not UTF-8")))?;
    let db = Db::open_sqlite(data_dir).await?;
    if let Db::Sqlite { writer, .. } = &db {
        sqlx::query("VACUUM INTO $1").bind(name).execute(writer).await?;
    }
    db.close().await;
    draft.as_file().sync_all().map_err(failed)?;
    draft.persist_noclobber(&to).map_err(|refused| failed(refused.error))?;
    std::fs::File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)
}
