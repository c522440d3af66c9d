//! Finds the values that would not read back from a text, so that they can be refused.

use draupnir_cursors::Word;
use memchr::{memchr2, memchr3, memmem};

use super::BYTE_ORDER_MARK;
use crate::flat::{FlatToken, FlatTokens};
use crate::scalar::quote;
use crate::{FieldKind, Layout, ShapeId, Syntax, value};

/// Why a value would not read back from the file that it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// DecodedText with no quotes has no escapes either.
    #[error("its line break or delimiter would split the row")]
    Separator,
    /// A reader does not split at a comma inside square brackets.
    #[error("its square brackets do not pair up, so the commas of the row would be misread")]
    Brackets,
    /// A reader skips the mark at the start of a file.
    #[error("it starts with a byte order mark, which a reader would skip")]
    Mark,
    /// A symbol inside a record or a branch runs to the next comma or closing bracket.
    #[error("inside a record or a branch it needs quotes, which this text does not have")]
    Nested,
    /// The delimiter is part of how numbers, records or branches are written.
    #[error("the delimiter is part of its text")]
    Delimiter,
    /// The format holds only Unicode.
    #[error("it is not UTF-8")]
    NotUtf8,
}

/// A column, the value to blame in quotes, and the cause.
type Lost = Option<(usize, String, Loss)>;

impl Layout {
    /// The first symbol of a row that would be lost. `bytes` are as for [`Self::print_row`].
    #[inline]
    pub fn loss<'a>(&self, bytes: impl Iterator<Item = &'a [u8]>) -> Lost {
        let columns = self.fields.iter().enumerate().filter(|(_, kind)| kind.has_bytes());
        columns.zip(bytes).find_map(|((column, &kind), bytes)| {
            let (symbol, loss) = match kind {
                FieldKind::Nested(shape) => self.nested_loss(shape, bytes)?,
                _ => self.symbol_loss(column, bytes).map(|loss| (quote(bytes), loss))?,
            };
            Some((column, symbol, loss))
        })
    }

    /// Whether the delimiter is so unusual that it may occur in a value that is no symbol. A reader knows which commas
    /// belong to a record.
    pub fn has_risky_delimiter(&self) -> bool {
        let is_in_values = |byte: &u8| byte.is_ascii_alphanumeric() || b".+-_?$()[] ".contains(byte);
        matches!(self.syntax, Syntax::Plain | Syntax::Quoted) && self.delimiter.iter().all(is_in_values)
    }

    /// The first value of a row that is no symbol, and that [such a delimiter](Self::has_risky_delimiter) would cut.
    pub fn delimiter_loss<'a>(
        &self,
        columns: &[&[Word]],
        row: usize,
        mut bytes: impl Iterator<Item = &'a [u8]>,
    ) -> Lost {
        let mut text = Vec::new();
        self.fields.iter().enumerate().find_map(|(column, &kind)| {
            let bytes = kind.has_bytes().then(|| bytes.next()).flatten().unwrap_or_default();
            let is_bare = kind != FieldKind::Symbol && (self.syntax == Syntax::Plain || kind.is_number());
            text.clear();
            is_bare.then(|| value::print(self, kind, columns[column][row], bytes, &mut text))?;
            self.is_cut(&text).then(|| (column, quote(&text), Loss::Delimiter))
        })
    }

    #[inline]
    fn symbol_loss(&self, column: usize, text: &[u8]) -> Option<Loss> {
        match self.syntax {
            Syntax::Plain if self.is_cut(text) => Some(Loss::Separator),
            Syntax::Plain if column == 0 && text.starts_with(BYTE_ORDER_MARK) => Some(Loss::Mark),
            Syntax::Plain => (self.delimiter.contains(&b',') && !brackets_pair_up(text)).then_some(Loss::Brackets),
            _ => self.encoding_loss(text),
        }
    }

    /// Whether a text has a line break or the delimiter, or ends so that the next delimiter would be found too early.
    #[inline]
    fn is_cut(&self, text: &[u8]) -> bool {
        match &self.delimiter[..] {
            &[byte] => memchr3(byte, b'\n', b'\r', text).is_some(),
            delimiter => {
                let overlaps = |at: usize| text.ends_with(&delimiter[..at]) && delimiter.starts_with(&delimiter[at..]);
                memchr2(b'\n', b'\r', text).or_else(|| memmem::find(text, delimiter)).is_some()
                    || (1..delimiter.len()).any(overlaps)
            }
        }
    }

    #[inline]
    fn encoding_loss(&self, text: &[u8]) -> Option<Loss> {
        let is_unicode = self.text_options.is_utf8 || self.text_options.quotes_sparingly || self.syntax.is_json();
        (is_unicode && str::from_utf8(text).is_err()).then_some(Loss::NotUtf8)
    }

    pub(super) fn nested_loss(&self, shape: ShapeId, bytes: &[u8]) -> Option<(String, Loss)> {
        let mut closers = Vec::new();
        for part in FlatTokens::new(bytes, shape, &self.shapes) {
            match part {
                FlatToken::Open(shape, _) => closers.push(if self.shapes[shape].is_record { b']' } else { b')' }),
                FlatToken::Close(..) => _ = closers.pop(),
                FlatToken::Text(text) => {
                    let ends_early = memchr2(b',', *closers.last()?, &text).is_some();
                    let is_changed = text.first().is_some_and(|&first| first == b'"' || first.is_ascii_whitespace());
                    let loss = match self.syntax {
                        Syntax::Plain if self.is_cut(&text) => Some(Loss::Separator),
                        Syntax::Plain => (ends_early || is_changed).then_some(Loss::Nested),
                        _ => self.encoding_loss(&text),
                    };
                    if let Some(loss) = loss {
                        return Some((quote(&text), loss));
                    }
                }
                FlatToken::Word(..) | FlatToken::Nil => {}
            }
        }
        None
    }
}

fn brackets_pair_up(text: &[u8]) -> bool {
    let step = |depth: usize, at: usize| if text[at] == b'[' { Some(depth + 1) } else { depth.checked_sub(1) };
    memchr::memchr2_iter(b'[', b']', text).try_fold(0, step) == Some(0)
}
