//! The one pass over every byte. SIMD masks of byte classes, 64 bytes at a time, point at the few places where a value
//! could be; only there does a detector run.

use wide::i8x16;

use super::Text;
use crate::ascii::{ByteSet, DIGIT};

const BLOCK: usize = 64;
const BATCH: usize = 16;
const LANES: usize = 16;
const MIN_TOKEN_LEN: usize = 16;
const MIN_HEX_GROUPS_LEN: usize = 12;

/// Every trigger but a long run needs a byte beyond these, and so does all that the view changes.
static PLAIN: ByteSet = ByteSet::of("abcdefghijklmnopqrstuvxyzACDEFGHIJKLMNOPQRSTUVXYZ _/,!?'\n");

/// Where to look in one batch of blocks.
#[derive(Default)]
pub(super) struct Triggers {
    /// One of `@ : = ~`, or the `B` that may start `Bearer`, `Basic` or `BEGIN`.
    pub marks: Positions,
    /// Words that start 16 or more bytes of base64, dots, hyphens and underscores.
    pub tokens: Positions,
    /// Words that start with a digit and have more digits soon after.
    pub numbers: Positions,
    /// What follows the one or two letters that start a word, if digits do.
    pub lettered: Positions,
    /// Words that start 12 or more bytes of hexadecimal digits and their separators.
    pub hex_groups: Positions,
    /// The punctuation that starts a word, as in `-p`.
    pub options: Positions,
    /// The last of three letters that are each `s` or `w`, as in `password`.
    pub passwords: Positions,
}

#[derive(Clone, Copy)]
pub(super) struct Wants {
    /// More text can follow, so what is missing could be digits.
    pub may_go_on: bool,
    pub hex_groups: bool,
}

/// Offsets into the text, in order. They are gathered and read without a branch for each block, which the processor
/// could not predict.
#[derive(Default)]
pub(super) struct Positions {
    base: usize,
    /// One bit for each of `blocks` that has any left.
    occupied: u32,
    blocks: [u64; BATCH],
}

impl Positions {
    #[inline(always)]
    fn set(&mut self, base: usize, block: usize, bits: u64) {
        (self.base, self.blocks[block]) = (base, bits);
        self.occupied |= u32::from(bits != 0) << block;
    }
}

impl Iterator for Positions {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let block = (self.occupied != 0).then(|| self.occupied.trailing_zeros() as usize % BATCH)?;
        let bits = self.blocks[block];
        self.blocks[block] = bits & (bits - 1);
        self.occupied &= self.occupied - u32::from(self.blocks[block] == 0);
        Some(self.base + block * BLOCK + bits.trailing_zeros() as usize)
    }
}

/// One bit for each byte of a block.
#[derive(Clone, Copy, Default)]
struct Classes {
    digit: u64,
    letter: u64,
    token: u64,
    mark: u64,
    backslash: u64,
    s_or_w: u64,
    hex_or_separator: u64,
}

impl Classes {
    /// Classifies `lanes` from `skipped` on, as the bytes at `offset`.
    #[inline(always)]
    fn add(&mut self, lanes: &[u8; LANES], skipped: usize, offset: usize, wants: Wants) {
        let bytes = i8x16::from_array(lanes.map(u8::cast_signed));
        let splat = |byte: u8| i8x16::splat(byte.cast_signed());
        let is = |byte: u8| bytes.simd_eq(splat(byte));
        // Moves the range to the top of the signed bytes, where one comparison finds it.
        let within = |bytes: i8x16, low: u8, high: u8| (bytes + splat(127 - high)).simd_gt(splat(126 - (high - low)));
        let bits = |mask: i8x16| u64::from(mask.to_bitmask()) >> skipped << offset;
        let letter = within(bytes | splat(0x20), b'a', b'z');
        self.digit |= bits(within(bytes, b'0', b'9'));
        self.letter |= bits(letter);
        self.token |= bits(letter | within(bytes, b'-', b'9') | is(b'_') | is(b'+'));
        self.mark |= bits(is(b'@') | is(b':') | is(b'=') | is(b'~') | is(b'B'));
        self.backslash |= bits(is(b'\\'));
        self.s_or_w |= bits((bytes | splat(0x24)).simd_eq(splat(b'w')));
        if wants.hex_groups {
            self.hex_or_separator |= bits(within(bytes | splat(0x20), b'a', b'f') | within(bytes, b'-', b':'));
        }
    }

    /// The classes of the block at `at`.
    #[inline(always)]
    fn of(bytes: &[u8], at: usize, wants: Wants) -> Classes {
        let rest = bytes.get(at..).unwrap_or_default();
        let mut classes = Classes::default();
        if let Some(block) = rest.first_chunk::<BLOCK>() {
            for (index, lanes) in block.as_chunks().0.iter().enumerate() {
                classes.add(lanes, 0, index * LANES, wants);
            }
            return classes;
        }
        let (whole, tail) = rest.as_chunks();
        for (index, lanes) in whole.iter().enumerate() {
            classes.add(lanes, 0, index * LANES, wants);
        }
        if !tail.is_empty() {
            let padded =
                || std::array::from_fn(|lane| *bytes.get((lane + bytes.len()).wrapping_sub(LANES)).unwrap_or(&0));
            classes.add(
                &bytes.last_chunk().copied().unwrap_or_else(padded),
                LANES - tail.len(),
                whole.len() * LANES,
                wants,
            );
        }
        if wants.may_go_on {
            classes.hex_or_separator |= if wants.hex_groups { u64::MAX << rest.len() } else { 0 };
            classes.digit |= u64::MAX << rest.len();
            classes.token |= u64::MAX << rest.len();
        }
        classes
    }
}

/// Most strings of a request are a short word, such as a role or a type.
#[inline(always)]
pub(super) fn has_none(whole_text: &str) -> bool {
    whole_text.len() < MIN_HEX_GROUPS_LEN && PLAIN.has_all(whole_text)
}

/// Calls `visit` for each batch of `bytes[from..]`. It has to take every position.
#[inline(always)]
pub(super) fn for_each(bytes: &[u8], from: usize, wants: Wants, mut visit: impl FnMut(&mut Triggers)) {
    // The masks look four bytes back.
    let first = from.saturating_sub(4);
    let (mut base, mut triggers) = (first, Triggers::default());
    let mut wanted = u64::MAX << (from - base);
    let mut block = Classes::of(bytes, base, wants);
    let (mut carried_alnum, mut carried_escape, mut carried_first, mut carried_second) = (0, 0, 0, 0);
    let (mut carried_s, mut carried_token) = (0, 0);
    while base < bytes.len() {
        let next = Classes::of(bytes, base + BLOCK, wants);
        let alnum = block.letter | block.digit;
        let word_start = alnum & (!(alnum << 1 | carried_alnum) | block.backslash << 2 | carried_escape);
        let first_letter = word_start & block.letter;
        let after_one_letter = first_letter << 1 | carried_first;
        let second_letter = after_one_letter & block.letter;
        let after_two_letters = second_letter << 1 | carried_second;
        (carried_alnum, carried_escape) = (alnum >> 63, block.backslash >> 62);
        (carried_first, carried_second) = (first_letter >> 63, second_letter >> 63);

        let marks = block.mark & (!block.letter | word_start);
        let tokens = word_start & starts_of_runs(block.token, next.token, MIN_TOKEN_LEN);
        let hex_groups = word_start & starts_of_runs(block.hex_or_separator, next.hex_or_separator, MIN_HEX_GROUPS_LEN);
        let options =
            block.token & !alnum & !(block.token << 1 | carried_token) & (block.letter >> 1 | next.letter << 63);
        carried_token = block.token >> 63;
        let passwords = block.s_or_w & (block.s_or_w << 1 | carried_s >> 1) & (block.s_or_w << 2 | carried_s);
        carried_s = block.s_or_w >> 62;
        let digits = u128::from(next.digit) << BLOCK | u128::from(block.digit);
        let digit_in_four = [1, 2].iter().fold(digits, |any, by| any | any >> by);
        let numbers = word_start & block.digit & (digit_in_four >> 1 & digit_in_four >> 6) as u64;
        let lettered = after_two_letters & (digits >> 1 & (digits | digits >> 2)) as u64
            | after_one_letter & (digits & digits >> 1 & digits >> 5 & digits >> 6) as u64;

        wanted &= u64::MAX >> BLOCK.saturating_sub(bytes.len() - base);
        let index = (base - first) / BLOCK % BATCH;
        let set = |positions: &mut Positions, bits: u64| positions.set(base - index * BLOCK, index, bits & wanted);
        set(&mut triggers.marks, marks);
        set(&mut triggers.tokens, tokens);
        set(&mut triggers.numbers, numbers);
        set(&mut triggers.lettered, lettered);
        set(&mut triggers.hex_groups, hex_groups);
        set(&mut triggers.options, options);
        set(&mut triggers.passwords, passwords);
        if index == BATCH - 1 || base + BLOCK >= bytes.len() {
            visit(&mut triggers);
        }
        (block, wanted) = (next, u64::MAX);
        base += BLOCK;
    }
}

/// Dots and short numbers are everywhere, so only the kinds that need them pay for a pass.
pub(super) fn dots(bytes: &[u8], from: usize) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(b'.', &bytes[from..]).map(move |at| from + at)
}

pub(super) fn first_digits(text: &Text<'_>, from: usize) -> impl Iterator<Item = usize> {
    (from..text.bytes().len()).filter(|&at| DIGIT.has(text.at(at)) && text.starts_word(at))
}

/// The bits of `block` that start `len` set bits, from 8 to 16, which may reach into `next`.
#[inline(always)]
fn starts_of_runs(block: u64, next: u64, len: usize) -> u64 {
    let starts = |bits: u64| [1, 2, 4, len - 8].iter().fold(bits, |run, by| run & run >> by);
    starts(block) | starts(block >> 32 | next << 32) << 32
}
