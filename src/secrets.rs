//! Secrets come from variables or files, never from flags, which other users of the machine can read.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail};
use cordon_protocol::crypto::Key;
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;

/// The variable `name`, or the file that `name_FILE` names. An empty variable counts as unset.
pub fn read(name: &str) -> Result<Option<SecretString>> {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    match (variable(name), variable(&format!("{name}_FILE"))) {
        (Some(_), Some(_)) => bail!("set {name} or {name}_FILE, not both"),
        (Some(value), None) => Ok(Some(value.to_str().with_context(|| format!("{name} is not UTF-8"))?.trim().into())),
        (None, Some(path)) => read_file(path.as_ref()).map(Some).with_context(|| format!("{name}_FILE")),
        (None, None) => Ok(None),
    }
}

pub fn parsed<T: FromStr<Err: std::fmt::Display>>(name: &str) -> Result<Option<T>> {
    read(name)?.map(|secret| secret.expose_secret().parse().map_err(|error| anyhow!("{name}: {error}"))).transpose()
}

/// `CORDON_MASTER_KEY`, or else the key in the data folder, which the first start makes.
pub fn master_key(data_dir: &Path) -> Result<Key> {
    if let Some(key) = parsed("CORDON_MASTER_KEY")? {
        return Ok(key);
    }
    let path = data_dir.join("master.key");
    if !path.exists() {
        create_key(data_dir, &path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    read_file(&path)?.expose_secret().parse().with_context(|| format!("{} is not a master key", path.display()))
}

/// The file has mode 0600, and is whole and on the disk before anything is sealed with it.
fn create_key(data_dir: &Path, path: &Path) -> Result<()> {
    let mut draft = NamedTempFile::new_in(data_dir)?;
    writeln!(draft, "{}", Key::generate()?.expose_base64())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(path)?;
    Ok(fs::File::open(data_dir)?.sync_all()?)
}

fn read_file(path: &Path) -> Result<SecretString> {
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    match text.trim_start_matches('\u{feff}').trim() {
        "" => bail!("{} is empty", path.display()),
        secret => Ok(secret.into()),
    }
}
