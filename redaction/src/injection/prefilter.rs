//! Finds where a phrase could start, by its first six bytes.
//!
//! Five bytes are hashed at every second position: any six-byte anchor holds one such sample. That takes hundreds of
//! anchors at a cost per byte that does not depend on their number, which the SIMD searchers do not.

pub(super) const ANCHOR_LEN: usize = 6;

/// These keep the first five or six bytes and clear their case bit.
const SAMPLE: u64 = 0xDF_DFDF_DFDF;
const ANCHOR: u64 = 0xDFDF_DFDF_DFDF;

/// Positions are gathered for this many bytes with no branch on what they hold, which the processor could not predict.
const BLOCK: usize = 128;
const TABLE_WORDS: usize = 1 << 12;

/// A set of hashes, which may claim to hold what it does not.
struct Bits(Box<[u64; TABLE_WORDS]>);

impl Bits {
    fn insert(&mut self, key: u64) {
        let (word, bit) = Self::slot(key);
        self.0[word] |= 1 << bit;
    }

    #[inline(always)]
    fn has(&self, key: u64) -> bool {
        let (word, bit) = Self::slot(key);
        self.0[word] >> bit & 1 != 0
    }

    #[inline(always)]
    fn slot(key: u64) -> (usize, u64) {
        let hash = key.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((hash >> 52) as usize, hash >> 46 & 63)
    }
}

pub(super) struct Prefilter {
    /// Each anchor's first and last five bytes.
    samples: Bits,
    anchors: Bits,
}

impl Prefilter {
    pub fn new() -> Prefilter {
        Prefilter { samples: Bits(Box::new([0; TABLE_WORDS])), anchors: Bits(Box::new([0; TABLE_WORDS])) }
    }

    pub fn add(&mut self, anchor: &[u8]) {
        let anchor = load(anchor, 0) & ANCHOR;
        self.samples.insert(anchor & SAMPLE);
        self.samples.insert(anchor >> 8);
        self.anchors.insert(anchor);
    }

    /// Calls `found` with the start of each anchor, and of a few other places, in order.
    #[inline]
    pub fn scan(&self, bytes: &[u8], mut found: impl FnMut(usize)) {
        for base in (0..bytes.len().saturating_sub(4)).step_by(BLOCK) {
            let mut sampled = match bytes[base..].first_chunk::<{ BLOCK + 8 }>() {
                Some(block) => self.sample(BLOCK, |offset| load(block, offset)),
                None => self.sample(BLOCK.min(bytes.len() - 4 - base), |offset| load(bytes, base + offset)),
            };
            while sampled != 0 {
                // A sample is an anchor's tail or its head.
                let at = base + 2 * sampled.trailing_zeros() as usize;
                sampled &= sampled - 1;
                let before = at.saturating_sub(1);
                let [is_tail, is_head] = [before, at].map(|start| self.anchors.has(load(bytes, start) & ANCHOR));
                if is_tail && before < at {
                    found(before);
                }
                if is_head {
                    found(at);
                }
            }
        }
    }

    /// One bit for every second offset.
    #[inline(always)]
    fn sample(&self, len: usize, load: impl Fn(usize) -> u64) -> u64 {
        (0..len.div_ceil(2))
            .rev()
            .fold(0, |bits, pair| bits << 1 | u64::from(self.samples.has(load(2 * pair) & SAMPLE)))
    }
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
