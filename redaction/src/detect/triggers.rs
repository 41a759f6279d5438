//! The one pass over every byte. SIMD masks of byte classes, 64 bytes at a time, point at the few places where a value
//! could be; only there does a detector run.

use wide::u8x16;

const BLOCK: usize = 64;
const LANES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trigger {
    /// One of `@ : = ~`, or the `B` of `Bearer`, `Basic` and `BEGIN`.
    Mark,
    /// A word that starts 16 or more bytes of base64, dots, hyphens and underscores.
    Token,
    /// A word that starts with a digit and has more digits soon after.
    Number,
    /// The digits of a word that starts with two letters and two digits.
    CheckDigits,
}

/// One bit for each byte of a block.
#[derive(Clone, Copy, Default)]
struct Classes {
    digit: u64,
    alnum: u64,
    token: u64,
    mark: u64,
    backslash: u64,
}

impl Classes {
    #[inline(always)]
    fn add(&mut self, lanes: [u8; LANES], offset: usize) {
        let bytes = u8x16::from_array(lanes);
        let is = |byte: u8| bytes.simd_eq(u8x16::splat(byte));
        let within = |bytes: u8x16, low: u8, high: u8| {
            let shifted = bytes - u8x16::splat(low);
            shifted.min(u8x16::splat(high - low)).simd_eq(shifted)
        };
        let bits = |mask: u8x16| u64::from(mask.to_bitmask()) << offset;
        let digit = within(bytes, b'0', b'9');
        let alnum = digit | within(bytes | u8x16::splat(0x20), b'a', b'z');
        self.digit |= bits(digit);
        self.alnum |= bits(alnum);
        self.token |= bits(alnum | within(bytes, b'-', b'/') | is(b'_') | is(b'+'));
        self.mark |= bits(is(b'@') | is(b':') | is(b'=') | is(b'~') | is(b'B'));
        self.backslash |= bits(is(b'\\'));
    }

    /// The classes of the block at `at`. If the text may go on, what is missing could be digits.
    #[inline(always)]
    fn of(bytes: &[u8], at: usize, may_go_on: bool) -> Classes {
        let rest = bytes.get(at..).unwrap_or_default();
        let mut classes = Classes::default();
        if let Some(block) = rest.first_chunk::<BLOCK>() {
            for (index, lanes) in block.as_chunks().0.iter().enumerate() {
                classes.add(*lanes, index * LANES);
            }
            return classes;
        }
        for (index, chunk) in rest.chunks(LANES).enumerate() {
            let mut lanes = [0; LANES];
            lanes[..chunk.len()].copy_from_slice(chunk);
            classes.add(lanes, index * LANES);
        }
        if may_go_on {
            classes.digit |= u64::MAX << rest.len();
            classes.token |= u64::MAX << rest.len();
        }
        classes
    }
}

/// Calls `visit` for each trigger in `bytes[from..]`, in order. A trigger only says where to look.
#[inline]
pub(super) fn for_each(bytes: &[u8], from: usize, may_go_on: bool, mut visit: impl FnMut(Trigger, usize)) {
    // The masks look four bytes back.
    let mut base = from.saturating_sub(4);
    let mut wanted = u64::MAX << (from - base);
    let (mut previous, mut block) = (Classes::default(), Classes::of(bytes, base, may_go_on));
    while base < bytes.len() {
        let next = Classes::of(bytes, base + BLOCK, may_go_on);
        let behind = |block: u64, previous: u64, by: usize| block << by | previous >> (BLOCK - by);
        let with_next = |block: u64, next: u64| u128::from(next) << BLOCK | u128::from(block);
        let alnum_behind = |by| behind(block.alnum, previous.alnum, by);
        let letter_behind = |by| alnum_behind(by) & !behind(block.digit, previous.digit, by);
        let word_start_behind = |by: usize| !alnum_behind(by + 1) | behind(block.backslash, previous.backslash, by + 2);

        let word_start = block.alnum & word_start_behind(0);
        let long_run = [1, 2, 4, 8].iter().fold(with_next(block.token, next.token), |run, by| run & run >> by);
        let digits = with_next(block.digit, next.digit);
        let digit_in_four = [1, 2].iter().fold(digits, |any, by| any | any >> by);

        let tokens = word_start & long_run as u64;
        let numbers = word_start & block.digit & (digit_in_four >> 1 & digit_in_four >> 6) as u64;
        let check_digits = (digits & digits >> 1) as u64 & letter_behind(1) & letter_behind(2) & word_start_behind(2);
        let mut any = (block.mark | tokens | numbers | check_digits) & wanted;
        while any != 0 {
            let offset = any.trailing_zeros();
            any &= any - 1;
            let at = base + offset as usize;
            let mut visit_if = |mask: u64, trigger| {
                if mask >> offset & 1 != 0 && at < bytes.len() {
                    visit(trigger, at);
                }
            };
            visit_if(block.mark, Trigger::Mark);
            visit_if(tokens, Trigger::Token);
            visit_if(numbers, Trigger::Number);
            visit_if(check_digits, Trigger::CheckDigits);
        }
        (previous, block, wanted) = (block, next, u64::MAX);
        base += BLOCK;
    }
}
