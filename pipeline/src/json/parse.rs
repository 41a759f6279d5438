//! One validating pass that notes where each value lies. It copies and decodes nothing.

use wide::u8x16;

use super::{Json, Shape};

const MAX_DEPTH: usize = 128;
const MAX_VALUES: usize = 4_000_000;

/// Gives a position and never quotes the input.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("is not valid UTF-8 (at byte {0})")]
    Utf8(usize),
    #[error("is not valid JSON: expected {expected} at byte {at}")]
    Syntax { expected: &'static str, at: usize },
    #[error("nests deeper than {MAX_DEPTH} levels")]
    TooDeep,
    #[error("holds more than {MAX_VALUES} JSON values")]
    TooLarge,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub start: u32,
    pub end: u32,
    /// The index of the first node that is not part of this one.
    pub next: u32,
    pub shape: Shape,
    pub escaped: bool,
}

/// A flat list of values in the order of the source. An object's members alternate key and value.
pub struct Document<'a> {
    pub(super) source: &'a str,
    /// The first stands for every value that is absent.
    pub(super) nodes: Vec<Node>,
}

impl<'a> Document<'a> {
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, JsonError> {
        Self::parse(utf8(bytes)?)
    }

    /// For vectors: the numbers in arrays are checked, and then are not among the items.
    pub(crate) fn skipping_numbers(bytes: &'a [u8]) -> Result<Self, JsonError> {
        Self::read(utf8(bytes)?, true)
    }

    pub fn parse(source: &'a str) -> Result<Self, JsonError> {
        Self::read(source, false)
    }

    fn read(source: &'a str, skips_numbers: bool) -> Result<Self, JsonError> {
        u32::try_from(source.len()).map_err(|_| JsonError::TooLarge)?;
        let mut nodes = Vec::with_capacity(48 + source.len().min(1 << 20) / 64);
        nodes.push(Node { start: 0, end: 0, next: 1, shape: Shape::Absent, escaped: false });
        let mut parser = Parser { bytes: source.as_bytes(), at: 0, nodes, skips_numbers };
        parser.value(0)?;
        match parser.peek() {
            None => Ok(Document { source, nodes: parser.nodes }),
            Some(_) => parser.expected("the end"),
        }
    }

    pub fn root(&self) -> Json<'_> {
        Json { document: self, index: 1 }
    }

    pub fn source(&self) -> &'a str {
        self.source
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, JsonError> {
    simdutf8::compat::from_utf8(bytes).map_err(|error| JsonError::Utf8(error.valid_up_to()))
}

struct Parser<'a> {
    skips_numbers: bool,
    bytes: &'a [u8],
    at: usize,
    nodes: Vec<Node>,
}

impl Parser<'_> {
    fn value(&mut self, depth: usize) -> Result<(), JsonError> {
        let first = self.peek();
        let (index, start) = (self.nodes.len(), self.at as u32);
        if index > MAX_VALUES {
            return Err(JsonError::TooLarge);
        }
        self.nodes.push(Node { start, end: 0, next: 0, shape: Shape::Absent, escaped: false });
        let (shape, escaped) = match first {
            Some(b'"') => (Shape::String, self.string()?),
            Some(b'{') => self.container(b'}', depth).map(|()| (Shape::Object, false))?,
            Some(b'[') => self.container(b']', depth).map(|()| (Shape::Array, false))?,
            Some(b'-' | b'0'..=b'9') => self.number().map(|()| (Shape::Number, false))?,
            _ if self.eat_word(b"true") || self.eat_word(b"false") => (Shape::Bool, false),
            _ if self.eat_word(b"null") => (Shape::Null, false),
            _ => return self.expected("a value"),
        };
        self.nodes[index] = Node { start, end: self.at as u32, next: self.nodes.len() as u32, shape, escaped };
        Ok(())
    }

    fn container(&mut self, close: u8, depth: usize) -> Result<(), JsonError> {
        if depth == MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        self.at += 1;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            if close == b'}' {
                if self.peek() != Some(b'"') {
                    return self.expected("a key");
                }
                self.value(depth)?;
                if !self.eat(b':') {
                    return self.expected("`:`");
                }
            }
            if self.skips_numbers && close == b']' && matches!(self.peek(), Some(b'-' | b'0'..=b'9')) {
                self.number()?;
            } else {
                self.value(depth + 1)?;
            }
            if !self.eat(b',') {
                return if self.eat(close) { Ok(()) } else { self.expected("`,` or a closing bracket") };
            }
        }
    }

    /// Says whether the string has escapes.
    fn string(&mut self) -> Result<bool, JsonError> {
        let mut escaped = false;
        self.at += 1;
        loop {
            self.at += plain_len(&self.bytes[self.at..]);
            self.at += match &self.bytes[self.at..] {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) => 6,
                [b'\\', ..] => return self.expected("an escape"),
                [] => return self.expected("a closing quote"),
                _ => return self.expected("an escape in place of the control character"),
            };
            escaped = true;
        }
        self.at += 1;
        Ok(escaped)
    }

    fn number(&mut self) -> Result<(), JsonError> {
        self.eat_word(b"-");
        if !self.eat_word(b"0") {
            self.digits()?;
        }
        if self.eat_word(b".") {
            self.digits()?;
        }
        if self.eat_word(b"e") || self.eat_word(b"E") {
            let _signed = self.eat_word(b"+") || self.eat_word(b"-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<(), JsonError> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count > 0 { Ok(()) } else { self.expected("a digit") }
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn eat_word(&mut self, word: &[u8]) -> bool {
        let found = self.bytes[self.at..].starts_with(word);
        self.at += if found { word.len() } else { 0 };
        found
    }

    #[cold]
    fn expected<T>(&self, expected: &'static str) -> Result<T, JsonError> {
        Err(JsonError::Syntax { expected, at: self.at })
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
pub(super) fn plain_len(bytes: &[u8]) -> usize {
    let (chunks, rest) = bytes.as_chunks::<16>();
    for (index, chunk) in chunks.iter().enumerate() {
        let chunk = u8x16::from_array(*chunk);
        let control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let special = (control | chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\'))).to_bitmask();
        if special != 0 {
            return index * 16 + special.trailing_zeros() as usize;
        }
    }
    chunks.len() * 16 + rest.iter().take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\').count()
}
