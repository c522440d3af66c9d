//! The values of literal tokens.

use draupnir_ir::{ESCAPES, Span};

use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::TermKind;
use crate::report::Fallible;

const TOO_LARGE: &str = "this literal does not fit in 64 bits";

impl Parser<'_> {
    /// Takes the current token, which is a [constant](Token::is_constant).
    pub fn constant(&mut self) -> Parsed<TermKind> {
        let value = match self.token {
            Token::String => Ok(TermKind::Symbol(self.string()?.into())),
            Token::Integer => integer(self.current()).map(TermKind::Integer).ok_or(TOO_LARGE),
            Token::Unsigned => {
                let value = self.integer(Span { end: self.span.end - 1, ..self.span })?;
                u64::try_from(value).map(TermKind::Unsigned).or(Err(TOO_LARGE))
            }
            Token::Float => match self.word(self.span).parse::<f64>() {
                Ok(value) if value.is_finite() => Ok(TermKind::Float(value)),
                _ => Err(TOO_LARGE),
            },
            Token::Address => match self.word(self.span).split('.').map(str::parse).collect::<Result<Vec<u8>, _>>() {
                Ok(parts) if let &[a, b, c, d] = &parts[..] => {
                    Ok(TermKind::Integer(i32::from_be_bytes([a, b, c, d]).into()))
                }
                _ => Err("each part of an IPv4 address must be at most 255"),
            },
            _ => Ok(TermKind::Nil),
        };
        value.map(|value| self.take(value)).or_else(|message| self.fail(self.span.error(message)))
    }

    pub fn integer(&mut self, span: Span) -> Parsed<i128> {
        integer(self.bytes(span)).map_or_else(|| self.fail(span.error(TOO_LARGE)), Ok)
    }

    /// The bytes of the current token, which is a string.
    pub fn string(&mut self) -> Parsed<Vec<u8>> {
        unescape(self.current(), self.span).or_else(|error| self.fail(error))
    }
}

/// The value of decimal digits, or of others after `0x` or `0b`.
pub(crate) fn integer(text: &[u8]) -> Option<i128> {
    let (digits, radix) = match text {
        [b'0', b'x', digits @ ..] => (digits, 16),
        [b'0', b'b', digits @ ..] => (digits, 2),
        digits => (digits, 10),
    };
    i128::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

/// The bytes of the string that is written at `span`.
fn unescape(text: &[u8], span: Span) -> Fallible<Vec<u8>> {
    let mut value = Vec::with_capacity(text.len().saturating_sub(2));
    let mut offset = 1;
    loop {
        let (byte, length) = match text[offset..] {
            [b'"', ..] => return Ok(value),
            [] | [b'\\'] => {
                let error = span.error("this string does not end on its line");
                return Err(error.with_hint("close it with `\"`, and write a line break as `\\n`"));
            }
            [b'\\', letter, ..] if let Some(&(_, byte)) = ESCAPES.iter().find(|it| it.0 == letter) => (byte, 2),
            [b'\\', letter, ..] => {
                let start = span.start + offset as u32;
                let message = format!("unknown escape `\\{}`", letter.escape_ascii());
                let hint = r#"a backslash is written `\\`; the other escapes are \" \' \a \b \f \n \r \t \v"#;
                return Err(Span { start, end: start + 2, ..span }.error(message).with_hint(hint));
            }
            [byte, ..] => (byte, 1),
        };
        value.push(byte);
        offset += length;
    }
}
