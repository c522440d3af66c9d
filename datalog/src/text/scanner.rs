//! Cuts a text into the coarse tokens of C's preprocessor. It never fails: the parser reports what is no token of its own.

use draupnir_ir::Span;
use memchr::{memchr, memmem};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Word,
    /// A digit, and the letters, digits and dots after it.
    Number,
    /// Up to its closing quote, or else as far as a string may go.
    String,
    /// `##`.
    Paste,
    /// Any other byte.
    Mark(u8),
}

#[derive(Clone, Copy)]
pub(super) struct Lexeme {
    pub class: Class,
    pub span: Span,
    /// Whether a blank or a comment comes before it.
    pub is_spaced: bool,
    pub starts_line: bool,
    /// Whether the token was written in the body of a macro.
    pub is_from_body: bool,
    /// Whether the token names a macro that it must never expand, having been met inside that macro.
    pub is_spent: bool,
}

/// A position in a text. A copy looks ahead.
#[derive(Clone, Copy, Default)]
pub(super) struct Scanner {
    pub file: u32,
    pub offset: u32,
    /// Whether a string may hold a line break.
    has_long_strings: bool,
}

impl Scanner {
    pub fn new(file: u32, has_long_strings: bool) -> Self {
        Scanner { file, offset: 0, has_long_strings }
    }

    pub fn next(&mut self, text: &[u8]) -> Option<Lexeme> {
        let before = self.offset as usize;
        let (start, passed_line) = skip_blanks(text, before);
        let run = |is_part: fn(&u8) -> bool| text[start..].iter().take_while(|byte| is_part(byte)).count();
        let (class, length) = match text[start..] {
            [] => return None,
            [b'0'..=b'9', ..] => (Class::Number, run(|&byte| continues_word(byte) || byte == b'.')),
            [b'A'..=b'Z' | b'a'..=b'z' | b'_', ..] => (Class::Word, run(|&byte| continues_word(byte))),
            [b'"', ..] => (Class::String, 1 + rest_of_string(&text[start + 1..], self.has_long_strings)),
            [b'#', b'#', ..] => (Class::Paste, 2),
            // A comment that never ends.
            [b'/', b'*', ..] => (Class::Mark(b'/'), text.len() - start),
            [byte, ..] => (Class::Mark(byte), 1),
        };
        self.offset = (start + length) as u32;
        let span = Span { file: self.file, start: start as u32, end: self.offset };
        let starts_line = passed_line || before == 0;
        Some(Lexeme { class, span, is_spaced: start > before, starts_line, is_from_body: false, is_spent: false })
    }

    /// The next lexeme, if it passes a test.
    pub fn next_if(&mut self, text: &[u8], test: impl FnOnce(&Lexeme) -> bool) -> Option<Lexeme> {
        let mut ahead = *self;
        ahead.next(text).filter(test).inspect(|_| *self = ahead)
    }

    pub fn rest_of_line(&mut self, text: &[u8]) -> Vec<Lexeme> {
        std::iter::from_fn(|| self.next_if(text, |lexeme| !lexeme.starts_line)).collect()
    }
}

/// Whether a byte can be part of a name in C, where a `?` cannot.
pub(super) fn continues_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Where the next token starts, and whether a line ends on the way outside a comment.
fn skip_blanks(text: &[u8], mut offset: usize) -> (usize, bool) {
    let mut passed_line = false;
    loop {
        let rest = &text[offset..];
        offset += match rest {
            [byte @ (b' ' | b'\t'..=b'\r'), ..] => {
                passed_line |= *byte == b'\n';
                1
            }
            [b'/', b'/', ..] => memchr(b'\n', rest).unwrap_or(rest.len()),
            [b'/', b'*', comment @ ..] if let Some(end) = memmem::find(comment, b"*/") => end + 4,
            _ => return (offset, passed_line),
        };
    }
}

/// The length of a string after its opening quote: up to the closing one, or else to the end of the line or the text.
pub(crate) fn rest_of_string(rest: &[u8], may_hold_lines: bool) -> usize {
    let mut escaped = false;
    let stop = rest.iter().position(|&byte| {
        let stops = byte == b'\n' && !may_hold_lines || byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        stops
    });
    stop.map_or(rest.len(), |stop| stop + usize::from(rest[stop] == b'"'))
}
