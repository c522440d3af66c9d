//! The values of literal tokens.

use draupnir_ir::{Diagnostic, ESCAPES, Span};

use super::parser::{Abandoned, Parsed, Parser};
use super::token::Token;
use crate::ast::TermKind;

impl Parser<'_> {
    /// The value of the current token, which is a numeric literal.
    pub fn number(&mut self) -> Parsed<TermKind> {
        let span = self.span;
        match self.token {
            Token::Unsigned => {
                let value = self.integer(Span { end: span.end - 1, ..span })?;
                u64::try_from(value).map(TermKind::Unsigned).map_err(|_| self.too_large())
            }
            Token::Float => match self.word(span).parse::<f64>() {
                Ok(value) if value.is_finite() => Ok(TermKind::Float(value)),
                _ => Err(self.too_large()),
            },
            Token::Address => {
                match self.word(span).split('.').map(str::parse).collect::<Result<Vec<u8>, _>>().as_deref() {
                    Ok(&[a, b, c, d]) => Ok(TermKind::Integer(i32::from_be_bytes([a, b, c, d]).into())),
                    _ => Err(self.fail(Diagnostic::error(span, "each part of an IPv4 address must be at most 255"))),
                }
            }
            _ => self.integer(span).map(TermKind::Integer),
        }
    }

    pub fn integer(&mut self, span: Span) -> Parsed<i128> {
        let (digits, radix) = match self.bytes(span) {
            [b'0', b'x', digits @ ..] => (digits, 16),
            [b'0', b'b', digits @ ..] => (digits, 2),
            digits => (digits, 10),
        };
        let value = str::from_utf8(digits).ok().and_then(|digits| i128::from_str_radix(digits, radix).ok());
        value.ok_or_else(|| self.fail(Diagnostic::error(span, "this literal does not fit in 64 bits")))
    }

    fn too_large(&mut self) -> Abandoned {
        self.fail(Diagnostic::error(self.span, "this literal does not fit in 64 bits"))
    }

    /// The bytes of the current token, which is a string.
    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        let text = self.bytes(self.span);
        let mut value = Vec::with_capacity(text.len().saturating_sub(2));
        let mut offset = 1;
        loop {
            let (byte, length) = match text[offset..] {
                [b'"', ..] => return Ok(value),
                [] | [b'\\'] => {
                    let error = Diagnostic::error(self.span, "this string does not end on its line");
                    return Err(self.fail(error.with_hint("close it with `\"`, and write a line break as `\\n`")));
                }
                [b'\\', letter, ..] => (unescape(letter).ok_or_else(|| self.unknown_escape(offset, letter))?, 2),
                [byte, ..] => (byte, 1),
            };
            value.push(byte);
            offset += length;
        }
    }

    fn unknown_escape(&mut self, offset: usize, letter: u8) -> Abandoned {
        let start = self.span.start + offset as u32;
        let message = format!("unknown escape `\\{}`", letter.escape_ascii());
        let error = Diagnostic::error(Span { start, end: start + 2, ..self.span }, message);
        self.fail(error.with_hint(r#"a backslash is written `\\`; the other escapes are \" \' \a \b \f \n \r \t \v"#))
    }
}

fn unescape(letter: u8) -> Option<u8> {
    ESCAPES.iter().find(|&&(known, _)| known == letter).map(|&(_, byte)| byte)
}
