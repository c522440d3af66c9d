//! Finds the values that will not read back from a text.

use memchr::{memchr, memchr2, memmem};

use crate::flat::{Part, Parts};
use crate::scalar::quote;
use crate::{FieldKind, Layout, ShapeId, Syntax};

/// Why a value will not read back from the file that it is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Loss {
    /// Plain text has no escapes.
    #[error("it has a line break or the delimiter, which plain text cannot hold; `IO=csv` or `IO=tsv` can")]
    Separator,
    /// Nor has it quotes inside a record.
    #[error("a symbol in it needs quotes, which plain text does not give it; `IO=csv` or `IO=tsv` does")]
    Nested,
    /// The other formats are in UTF-8.
    #[error("it is not UTF-8; plain text and SQLite keep such bytes")]
    NotUtf8,
}

impl Layout {
    /// The first column of a row that is lost, with the symbol to blame in quotes. `bytes` are as for [`Self::print_row`].
    #[inline]
    pub fn loss<'a>(&self, bytes: impl Iterator<Item = &'a [u8]>) -> Option<(usize, String, Loss)> {
        let columns = self.fields.iter().enumerate().filter(|(_, kind)| kind.has_bytes());
        columns.zip(bytes).find_map(|((column, &kind), bytes)| {
            let (symbol, loss) = match kind {
                FieldKind::Nested(shape) => self.nested_loss(shape, bytes)?,
                _ => self.symbol_loss(bytes, column + 1 == self.fields.len()).map(|loss| (quote(bytes), loss))?,
            };
            Some((column, symbol, loss))
        })
    }

    #[inline]
    fn symbol_loss(&self, text: &[u8], ends_line: bool) -> Option<Loss> {
        match (self.syntax, &self.delimiter[..]) {
            (Syntax::Cells | Syntax::Flat, _) if !self.habits.is_utf8 => None,
            (Syntax::Plain, delimiter) => {
                let is_cut = match *delimiter {
                    [byte] => memchr2(byte, b'\n', text).is_some(),
                    _ => memchr(b'\n', text).or_else(|| memmem::find(text, delimiter)).is_some(),
                };
                (is_cut || ends_line && text.ends_with(b"\r")).then_some(Loss::Separator)
            }
            _ => str::from_utf8(text).is_err().then_some(Loss::NotUtf8),
        }
    }

    fn nested_loss(&self, shape: ShapeId, bytes: &[u8]) -> Option<(String, Loss)> {
        let mut closers = Vec::new();
        for part in Parts::new(bytes, shape, &self.shapes) {
            match part {
                Part::Open(shape, _) => closers.push(if self.shapes[shape].is_record { b']' } else { b')' }),
                Part::Close(..) => _ = closers.pop(),
                Part::Text(text) => {
                    let is_cut = memchr2(b',', *closers.last()?, &text).is_some();
                    let is_changed = text.first().is_some_and(|&first| first == b'"' || first.is_ascii_whitespace());
                    let nested = (self.syntax == Syntax::Plain && (is_cut || is_changed)).then_some(Loss::Nested);
                    if let Some(loss) = self.symbol_loss(&text, false).or(nested) {
                        return Some((quote(&text), loss));
                    }
                }
                Part::Word(..) | Part::Nil => {}
            }
        }
        None
    }
}
