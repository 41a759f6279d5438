//! Finds where a phrase could start, by its first six bytes.
//!
//! Five bytes are hashed at every second position: any six-byte anchor holds one such sample. That takes hundreds of
//! anchors at a cost per byte that does not depend on their number, which the SIMD searchers do not.

use foldhash::HashSet;

pub(super) const ANCHOR_LEN: usize = 6;

/// These keep the first five or six bytes and clear their case bit.
const SAMPLE: u64 = 0xDF_DFDF_DFDF;
const ANCHOR: u64 = 0xDFDF_DFDF_DFDF;

const BLOCK: usize = 16;
const TABLE_WORDS: usize = 1 << 13;

pub(super) struct Prefilter {
    /// A bit for the hash of each anchor's first and last five bytes.
    samples: Box<[u64; TABLE_WORDS]>,
    anchors: HashSet<u64>,
}

impl Prefilter {
    pub fn new() -> Prefilter {
        Prefilter { samples: Box::new([0; TABLE_WORDS]), anchors: HashSet::default() }
    }

    pub fn add(&mut self, anchor: &[u8]) {
        let anchor = load(anchor, 0) & ANCHOR;
        for (word, bit) in [slot(anchor), slot(anchor >> 8)] {
            self.samples[word] |= 1 << bit;
        }
        self.anchors.insert(anchor);
    }

    /// Calls `found` with the start of each anchor, in order.
    #[inline]
    pub fn scan(&self, bytes: &[u8], mut found: impl FnMut(usize)) {
        let mut at = 0;
        while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 8 }>() {
            for offset in (0..BLOCK).step_by(2) {
                if self.is_sampled(load(block, offset)) {
                    self.confirm(bytes, at + offset, &mut found);
                }
            }
            at += BLOCK;
        }
        for at in (at..bytes.len().saturating_sub(4)).step_by(2) {
            if self.is_sampled(load(bytes, at)) {
                self.confirm(bytes, at, &mut found);
            }
        }
    }

    #[inline]
    fn is_sampled(&self, bytes: u64) -> bool {
        let (word, bit) = slot(bytes);
        self.samples[word] & 1 << bit != 0
    }

    /// The sample at `at` is an anchor's tail or its head.
    #[cold]
    #[inline(never)]
    fn confirm(&self, bytes: &[u8], at: usize, found: &mut impl FnMut(usize)) {
        for start in at.saturating_sub(1)..at + 1 {
            if self.anchors.contains(&(load(bytes, start) & ANCHOR)) {
                found(start);
            }
        }
    }
}

#[inline]
fn slot(bytes: u64) -> (usize, u64) {
    let hash = (bytes & SAMPLE).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 45;
    ((hash >> 6) as usize, hash & 63)
}

/// Eight bytes from `at`, padded with zeros.
#[inline]
fn load(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => match bytes.last_chunk() {
            Some(last) => u64::from_le_bytes(*last) >> (8 * (at + 8 - bytes.len())),
            None => bytes[at..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        },
    }
}
