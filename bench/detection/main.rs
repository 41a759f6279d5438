//! Measures detection against its targets: `detection CORPUS_FOLDER [SOURCE_FOLDER…]`.
//!
//! Source folders hold benign code. With `SHOW_ERRORS` set, each wrong finding and each miss is printed too.

mod accuracy;
mod benign;
mod corpus;
mod injection;
mod report;
mod speed;

use std::error::Error;
use std::path::PathBuf;

use cordon_redaction::{Kind, KindSet, Scanner};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let mut folders = std::env::args_os().skip(1).map(PathBuf::from);
    let corpus = folders.next().ok_or("usage: detection CORPUS_FOLDER [SOURCE_FOLDER…]")?;
    accuracy::run(&corpus)?;
    benign::run(&corpus, folders.collect())?;
    injection::run(&corpus)?;
    speed::run(&corpus)
}

/// The kinds of the policy that a new tenant has.
fn default_scanner() -> Scanner {
    Scanner::new(KindSet::PERSONAL | KindSet::from_iter([Kind::IP_ADDRESS, Kind::IP_SUBNET, Kind::MAC_ADDRESS]))
}
