//! The SHA-256 of what passes through a reader or a writer.

use std::io::{self, Read, Write};

use aws_lc_rs::digest::{Context, SHA256};
use cordon_protocol::crypto::{Digest, Hex};

pub(super) struct Hashed<T> {
    inner: T,
    context: Context,
}

impl<T> Hashed<T> {
    pub fn new(inner: T) -> Hashed<T> {
        Hashed { inner, context: Context::new(&SHA256) }
    }

    pub fn finish(self) -> Digest {
        let digest = self.context.finish();
        Hex(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}

impl<R: Read> Read for Hashed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.context.update(&buffer[..count]))
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes).inspect(|&count| self.context.update(&bytes[..count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
