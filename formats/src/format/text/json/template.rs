//! The fast parser of JSON: reads the rows that differ from an earlier one only in their numbers and strings.
//!
//! A tool writes all its rows alike, so what lies between the values, the keys included, needs only to be compared. It
//! declines any other row, and any that has an escape or a bad value in a column, and leaves those to the general parser.

use std::ops::Range;

use draupnir_cursors::Word;
use memchr::{memchr, memchr3};

use super::tokens::{JsonTokens, string_end, word_end};
use crate::batch::{BatchBuilder, place};
use crate::scalar::{plain_decimal, plain_number};
use crate::value::parse_number;
use crate::{FieldKind, Layout};

/// A row of more tokens gets no template, which bounds the memory of one. An object of 500 keys has fewer.
const MOST_TOKENS: usize = 1024;

/// The text of a row, with holes for its values.
pub(super) struct RowTemplate<'a> {
    layout: &'a Layout,
    /// Each hole, with the text before it.
    holes: Vec<(Literal<'a>, Hole)>,
    ending: Literal<'a>,
}

/// What may stand in the place of a value. Most have the column that it is read into.
#[derive(Clone, Copy)]
enum Hole {
    /// A `number` in plain digits.
    Number(usize),
    /// An `unsigned` in plain digits.
    Unsigned(usize),
    /// A float, or an integer of 32 bits.
    OtherNumber(usize, FieldKind),
    Symbol(usize),
    /// Any value but an array or an object.
    Ignored,
}

/// Some text whose first 16 bytes are compared as one integer.
struct Literal<'a> {
    text: &'a [u8],
    head: u128,
    mask: u128,
}

impl<'a> RowTemplate<'a> {
    /// The most memory that it holds.
    pub const BYTES: usize = MOST_TOKENS * size_of::<(Literal, Hole)>();

    /// The template of the row that was last cut, with the blanks and the comma around it in `range`. `fields` has the token of
    /// each column. There is none for a bare value, or unless each column is a number or a symbol with a value of its own.
    pub fn of(
        layout: &'a Layout,
        chunk: &'a [u8],
        range: Range<usize>,
        tokens: &JsonTokens,
        fields: &[usize],
    ) -> Option<Self> {
        if tokens.list.len() > MOST_TOKENS {
            return None;
        }
        let is_bracket = |token: usize| matches!(tokens.bytes(token), b"[" | b"{");
        let is_key = |token: usize| chunk[tokens.list[token].end as usize..].trim_ascii_start().starts_with(b":");
        let mut holes = Vec::with_capacity(tokens.list.len());
        let mut at = range.start;
        for token in (1..tokens.list.len()).filter(|&token| !is_bracket(token) && !is_key(token)) {
            let hole = match fields.iter().position(|&field| field == token).map(|it| (it, layout.fields[it])) {
                None => Hole::Ignored,
                Some((_, FieldKind::Enum(_) | FieldKind::Nested(_))) => return None,
                Some((column, FieldKind::Symbol)) => Hole::Symbol(column),
                Some((column, FieldKind::Number)) if !layout.is_narrow => Hole::Number(column),
                Some((column, FieldKind::Unsigned)) if !layout.is_narrow => Hole::Unsigned(column),
                Some((column, kind)) => Hole::OtherNumber(column, kind),
            };
            holes.push((Literal::new(&chunk[at..tokens.list[token].start as usize]), hole));
            at = tokens.list[token].end as usize;
        }
        let columns = holes.iter().filter(|(_, hole)| !matches!(hole, Hole::Ignored)).count();
        let ending = Literal::new(&chunk[at..range.end]);
        (is_bracket(0) && columns == layout.fields.len()).then_some(Self { layout, holes, ending })
    }

    /// Adds the rows from an offset on while they match and there is room, and returns where it stopped.
    pub fn parse(&self, text: &[u8], mut at: usize, columns: &mut BatchBuilder) -> usize {
        while columns.room() > 0
            && let Some(end) = self.parse_row(text, at, columns)
        {
            columns.advance(1);
            at = end;
        }
        at
    }

    /// No literal after a hole starts with a byte of a word, so a value that goes on beyond its digits does not match.
    #[inline]
    fn parse_row(&self, text: &[u8], mut at: usize, columns: &mut BatchBuilder) -> Option<usize> {
        for (literal, hole) in &self.holes {
            let start = literal.skip(text, at)?;
            let (column, word): (usize, Word) = match *hole {
                Hole::Number(column) => {
                    at = digits_end(text, start).filter(|&end| end > start).or_else(|| digits_end(text, start + 1))?;
                    (column, plain_number(text, start, at)?)
                }
                Hole::Unsigned(column) => {
                    at = digits_end(text, start)?;
                    (column, plain_decimal(text, start, at)?)
                }
                Hole::OtherNumber(column, kind) => {
                    at = Some(word_end(text, start)).filter(|&end| end > start)?;
                    (column, parse_number(self.layout, kind, &text[start..at]).ok()?)
                }
                Hole::Symbol(column) => {
                    at = plain_string_end(text, start)?;
                    (column, place(start + 1, at - 1))
                }
                Hole::Ignored => {
                    at = scalar_end(text, start)?;
                    continue;
                }
            };
            columns.spare(column)[0] = word;
        }
        self.ending.skip(text, at)
    }
}

impl<'a> Literal<'a> {
    const HEAD: usize = size_of::<u128>();

    fn new(text: &'a [u8]) -> Self {
        let length = text.len().min(Self::HEAD);
        let mut head = [0; Self::HEAD];
        let mut mask = [0; Self::HEAD];
        head[..length].copy_from_slice(&text[..length]);
        mask[..length].fill(u8::MAX);
        Self { text, head: u128::from_le_bytes(head), mask: u128::from_le_bytes(mask) }
    }

    /// Where it ends, if it is at an offset. It is never found in the last bytes of a text.
    #[inline(always)]
    fn skip(&self, text: &[u8], at: usize) -> Option<usize> {
        let rest = text.get(at..)?;
        let has_head = u128::from_le_bytes(*rest.first_chunk()?) & self.mask == self.head;
        (has_head && (self.text.len() <= Self::HEAD || rest.starts_with(self.text))).then_some(at + self.text.len())
    }
}

/// Where the digits from an offset on end, unless that is in the last bytes of the text.
#[inline(always)]
fn digits_end(text: &[u8], mut at: usize) -> Option<usize> {
    const EACH_BYTE: u64 = u64::MAX / 255;
    loop {
        let digits = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ (EACH_BYTE * u64::from(b'0'));
        // Adding 118 sets the top bit of a byte that is above 9. A carry only spoils the bytes after such a one.
        let others = (digits | digits.wrapping_add(EACH_BYTE * 118)) & (EACH_BYTE * 128);
        if others != 0 {
            return Some(at + others.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
}

/// Where the string at an offset ends, if it has no escapes and keeps to its line.
#[inline]
fn plain_string_end(text: &[u8], start: usize) -> Option<usize> {
    let rest = text[start..].strip_prefix(b"\"")?;
    memchr3(b'"', b'\\', b'\n', rest).filter(|&length| rest[length] == b'"').map(|length| start + length + 2)
}

/// Where the word at an offset ends, or the string if it keeps to its line.
#[inline]
fn scalar_end(text: &[u8], start: usize) -> Option<usize> {
    let escaped_end = || string_end(text, start).filter(|&end| memchr(b'\n', &text[start..end]).is_none());
    match text.get(start)? {
        b'"' => plain_string_end(text, start).or_else(escaped_end),
        _ => Some(word_end(text, start)).filter(|&end| end > start),
    }
}
