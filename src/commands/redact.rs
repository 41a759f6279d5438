//! `cordon redact`

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use cordon_redaction::{Class, Kind, KindSet};

use crate::filter::{self, redactor::Redactor};

const PIECE: usize = 256 << 10;
/// A line is scanned whole up to this length, and as a stream beyond it.
const LONG_LINE: usize = 4 << 20;
/// After so long without input, a finished line no longer waits for what the next one could add.
const IDLE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Redact {
    /// The file to read [default: standard input]
    file: Option<PathBuf>,
    /// Classes and kinds to replace. Credentials are always masked
    #[arg(long, value_delimiter = ',', value_parser = kinds, default_value = "personal,IP_ADDRESS,IP_SUBNET,MAC_ADDRESS")]
    kinds: Vec<KindSet>,
}

fn kinds(name: &str) -> Result<KindSet, String> {
    KindSet::parse(name.trim()).ok_or_else(|| {
        let classes = Class::ALL.into_iter().map(Class::name);
        let known: Vec<_> = classes.chain(Kind::built_in().filter_map(Kind::built_in_name)).collect();
        format!("expected one of {}", known.join(", "))
    })
}

impl Redact {
    pub fn run(self) -> anyhow::Result<()> {
        let redactor = Redactor::new(self.kinds.into_iter().fold(KindSet::EMPTY, |all, kinds| all | kinds));
        let pieces = read_ahead(filter::open(self.file.as_deref())?);
        filter::quiet_on_closed_pipe(copy(&pieces, redactor, &mut io::stdout().lock()))
    }
}

fn read_ahead(mut input: impl Read + Send + 'static) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, pieces) = mpsc::sync_channel(4);
    thread::spawn(move || {
        let mut buffer = vec![0; PIECE];
        while let Some(piece) = input.read(&mut buffer).map(|len| (len > 0).then(|| buffer[..len].to_vec())).transpose()
        {
            if sender.send(piece).is_err() {
                break;
            }
        }
    });
    pieces
}

fn copy(pieces: &Receiver<io::Result<Vec<u8>>>, mut redactor: Redactor, output: &mut impl Write) -> anyhow::Result<()> {
    let (mut unread, mut out, mut at_line_end, mut total) = (Vec::new(), Vec::new(), false, 0);
    loop {
        match pieces.recv_timeout(IDLE) {
            Ok(piece) => {
                let piece = piece.context("cannot read the input")?;
                let old = unread.len();
                unread.extend_from_slice(&piece);
                ensure!(
                    total > 4 || !is_wide(&unread),
                    "the input is UTF-32, or UTF-16 with no byte-order mark; save it as UTF-8"
                );
                total += piece.len() as u64;
                let lines_end = memchr::memrchr2(b'\n', b'\r', &piece).map(|at| old + at + 1);
                at_line_end = lines_end.is_some();
                if let Some(end) = lines_end.or_else(|| (unread.len() > LONG_LINE).then(|| last_char_start(&unread))) {
                    redactor.push(unread.drain(..end).as_slice(), &mut out)?;
                }
            }
            Err(RecvTimeoutError::Timeout) if at_line_end && unread.is_empty() && !redactor.is_inside_key() => {
                at_line_end = false;
                redactor.finish(&mut out)?;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                redactor.push(&unread, &mut out)?;
                redactor.finish(&mut out)?;
                return write(&mut out, output);
            }
        }
        write(&mut out, output)?;
    }
}

fn write(out: &mut Vec<u8>, output: &mut impl Write) -> anyhow::Result<()> {
    output.write_all(out.drain(..).as_slice()).and_then(|()| output.flush()).context("cannot write the output")
}

/// Text with a NUL in every other byte would pass through with all its values.
fn is_wide(start: &[u8]) -> bool {
    let start = &start[..start.len().min(64)];
    let nuls = start.iter().filter(|&&byte| byte == 0).count();
    start.len() >= 8 && nuls < start.len() && nuls * 3 > start.len()
}

fn last_char_start(bytes: &[u8]) -> usize {
    (bytes.len().saturating_sub(4)..bytes.len()).rfind(|&at| bytes[at] & 0xC0 != 0x80).unwrap_or(bytes.len())
}
