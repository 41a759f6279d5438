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
/// A sample is its anchor's head or, one byte on, its tail.
const HEAD: u8 = 2;
const TAIL: u8 = 1;

pub(super) struct Prefilter {
    samples: Box<[u8; 1 << 16]>,
    anchors: HashSet<u64>,
}

impl Prefilter {
    pub fn new() -> Prefilter {
        Prefilter { samples: Box::new([0; 1 << 16]), anchors: HashSet::default() }
    }

    pub fn add(&mut self, anchor: &[u8]) {
        let anchor = load(anchor, 0) & ANCHOR;
        self.samples[slot(anchor)] |= HEAD;
        self.samples[slot(anchor >> 8)] |= TAIL;
        self.anchors.insert(anchor);
    }

    /// Calls `found` with the start of each anchor, in order.
    #[inline]
    pub fn scan(&self, bytes: &[u8], mut found: impl FnMut(usize)) {
        let mut at = 0;
        while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 8 }>() {
            let mut marks = 0;
            for offset in (0..BLOCK).step_by(2) {
                marks |= u32::from(self.samples[slot(load(block, offset))]) << offset;
            }
            if marks != 0 {
                self.confirm(bytes, at, marks, &mut found);
            }
            at += BLOCK;
        }
        let rest = (0..(bytes.len() - at).saturating_sub(4)).step_by(2);
        let marks = rest.map(|offset| u32::from(self.samples[slot(load(bytes, at + offset))]) << offset).sum();
        self.confirm(bytes, at, marks, &mut found);
    }

    /// Bit `n` of `marks` stands for an anchor that starts at `at + n - 1`.
    #[inline]
    fn confirm(&self, bytes: &[u8], at: usize, mut marks: u32, found: &mut impl FnMut(usize)) {
        while marks != 0 {
            let start = (at + marks.trailing_zeros() as usize).saturating_sub(1);
            marks &= marks - 1;
            if self.anchors.contains(&(load(bytes, start) & ANCHOR)) {
                found(start);
            }
        }
    }
}

#[inline]
fn slot(bytes: u64) -> usize {
    ((bytes & SAMPLE).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
}

/// Eight bytes from `at`, padded with zeros.
#[inline]
fn load(bytes: &[u8], at: usize) -> u64 {
    match bytes[at..].first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes[at..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
