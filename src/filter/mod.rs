//! What the commands that read a file or a pipe share.

pub mod any_bytes;
pub mod redactor;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Opens a file, or standard input for none or `-`. UTF-16 with a byte-order mark is read as UTF-8.
pub fn open(path: Option<&Path>) -> anyhow::Result<impl Read + Send + use<>> {
    let (input, len): (Box<dyn Read + Send>, _) = match path.filter(|&path| path != "-") {
        None => (Box::new(io::stdin()), None),
        Some(path) => {
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            let len = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
            (Box::new(file), len)
        }
    };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(progress(len)?.wrap_read(input)))
}

/// A bar on standard error, if that is a terminal and the output goes elsewhere.
fn progress(len: Option<u64>) -> anyhow::Result<ProgressBar> {
    let (bar, template) = match len {
        _ if io::stdout().is_terminal() => return Ok(ProgressBar::hidden()),
        Some(len) => (ProgressBar::new(len), "{wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left"),
        None => (ProgressBar::no_length(), "{bytes}, {bytes_per_sec}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear))
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn quiet_on_closed_pipe(result: anyhow::Result<()>) -> anyhow::Result<()> {
    result.or_else(|error| match error.downcast_ref::<io::Error>() {
        Some(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(error),
    })
}
