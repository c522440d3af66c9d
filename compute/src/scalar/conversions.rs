//! `to_string` of a number, and `to_number`, `to_unsigned`, `to_float` and `substr` of a text.

use std::io::Write;
use std::ops::Range;

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::scalar::{self, Invalid, quote};
use draupnir_ir::{Kind, WordSize};

use super::arithmetic::Arithmetic;
use super::refusal::Refusal;

/// Appends a number. A float has six decimal places, unless it is checked and those would change its value.
pub(crate) fn print(word: Word, kind: Kind, arithmetic: Arithmetic, bytes: &mut Vec<u8>) {
    match kind {
        Kind::Number => scalar::print_number(to_number(word), bytes),
        Kind::Float if to_float(word).is_nan() => bytes.extend_from_slice(b"nan"),
        Kind::Float => {
            let start = bytes.len();
            // Writing to a vector cannot fail.
            _ = write!(bytes, "{:.6}", to_float(word));
            if arithmetic == Arithmetic::Checked && parse(&bytes[start..], kind, arithmetic) != Some(word) {
                bytes.truncate(start);
                scalar::print_float(to_float(word), bytes);
            }
        }
        Kind::Unsigned | Kind::Symbol | Kind::Record => scalar::print_unsigned(word, bytes),
    }
}

/// The number that a text is, or unless that is checked the one that it starts with.
pub(crate) fn parse(text: &[u8], kind: Kind, arithmetic: Arithmetic) -> Option<Word> {
    let (word, rest) = prefix(text, kind, arithmetic.word_size()).ok()?;
    let is_exact = || is_insignificant(rest, kind) && !(kind == Kind::Float && scalar::is_rounded_integer(text, word));
    (arithmetic != Arithmetic::Checked || is_exact()).then_some(word)
}

/// The value of [`parse`], or why there is none.
pub(crate) fn convert(text: &[u8], kind: Kind, arithmetic: Arithmetic) -> Result<Word, Refusal> {
    parse(text, kind, arithmetic).ok_or_else(|| match prefix(text, kind, arithmetic.word_size()) {
        Err(cause) => Refusal::new(format!("cannot convert {}, which {}", quote(text), cause.describe(kind))),
        Ok((_, rest)) if is_insignificant(rest, kind) => Refusal::checked(
            format!("cannot convert {}, which has more digits than a `float` keeps", quote(text)),
            "`to_number` keeps them all",
        ),
        Ok((_, rest)) => Refusal::checked(
            format!("cannot convert {}, which goes on with {} after the `{kind}`", quote(text), quote(rest)),
            "all of the text must be the number; `substr` cuts a part out, `to_number(to_float(s))` drops a fraction,\n\
             and in a function `parse_date` reads a date",
        ),
    })
}

/// The part of a text that `substr` takes, unless it starts outside. A negative length takes all the rest.
#[inline]
pub(crate) fn substring(whole: Range<usize>, start: Word, length: Word) -> Option<Range<usize>> {
    let [skipped, length] = [start, length].map(|word| usize::try_from(to_number(word)).unwrap_or(usize::MAX));
    let rest = whole.len().checked_sub(skipped)?;
    Some(whole.start + skipped..whole.start + skipped + length.min(rest))
}

/// The number that a text starts with, and the rest of the text.
fn prefix(text: &[u8], kind: Kind, word_size: WordSize) -> Result<(Word, &[u8]), Invalid> {
    let read = match kind {
        Kind::Number => scalar::number_prefix(text).map(|(value, length)| (from_number(value), length)),
        Kind::Float => scalar::float_prefix(text).map(|(value, length)| (from_float(value), length)),
        Kind::Unsigned | Kind::Symbol | Kind::Record => scalar::unsigned_prefix(text),
    };
    let word = read.map(|(word, _)| word);
    let word = if word_size == WordSize::Bits32 { scalar::narrow(word, kind) } else { word };
    Ok((word?, &text[read?.1..]))
}

/// Whether what follows a number cannot change its value: white space, or after an integer a fraction of zeros. Three
/// zeros may be thousands.
fn is_insignificant(rest: &[u8], kind: Kind) -> bool {
    match rest.trim_ascii_end() {
        [] => true,
        [b'.', zeros @ ..] => kind != Kind::Float && zeros.len() != 3 && zeros.iter().all(|&digit| digit == b'0'),
        _ => false,
    }
}
