//! A text that is being put together from pieces of others.

use draupnir_ir::{SourcePiece, Sources, Span};

use super::scanner::continues_word;
use crate::limits;
use crate::report::Fallible;

#[derive(Default)]
pub(super) struct Assembly {
    text: Vec<u8>,
    pieces: Vec<SourcePiece>,
}

impl Assembly {
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// The memory of the text and its pieces, with that of the copy that the next step makes.
    pub fn held_bytes(&self) -> usize {
        2 * self.text.len() + size_of_val(&self.pieces[..])
    }

    /// Appends some text as it is written.
    pub fn copy(&mut self, span: Span, sources: &Sources) -> Fallible<()> {
        self.push(sources.bytes(span), span, None)
    }

    /// Appends bytes that stand for `from`, which is in the body of the macro that `call` uses.
    pub fn push(&mut self, bytes: &[u8], from: Span, call: Option<Span>) -> Fallible<()> {
        if self.text.len() + bytes.len() >= limits::SOURCE_BYTES {
            return Err(from.error("with this, the program is 4 GiB or larger"));
        }
        let start = self.text.len() as u32;
        match self.pieces.last_mut() {
            _ if bytes.is_empty() => {}
            Some(last)
                if (last.from.file, last.call) == (from.file, call)
                    && from.start.checked_sub(last.from.start) == Some(start - last.start) =>
            {
                last.from.end = last.from.end.max(from.end);
            }
            _ => self.pieces.push(SourcePiece { start, from, call }),
        }
        self.text.extend_from_slice(bytes);
        Ok(())
    }

    /// Appends a blank if one is wanted, or if the text would otherwise run into a token that starts with `next`.
    pub fn separate(&mut self, wanted: bool, next: Option<&u8>) {
        let (Some(&last), Some(&next)) = (self.text.last(), next) else { return };
        let runs_on = continues_word(last) && continues_word(next) || last == b'/' && matches!(next, b'/' | b'*');
        if runs_on || wanted && !last.is_ascii_whitespace() {
            self.text.push(b' ');
        }
    }

    /// Adds the text to the sources, and gives its file. That is `original` if it has the same bytes.
    pub fn finish(self, original: u32, sources: &mut Sources) -> u32 {
        if self.text == sources.text(original) {
            return original;
        }
        sources.add_pieces(sources.name(original).to_owned(), self.text, self.pieces)
    }
}
