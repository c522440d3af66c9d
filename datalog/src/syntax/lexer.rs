//! The stream of tokens that the parser reads: comments and annotations are skipped, and directives are told from dots.

use draupnir_ir::Span;
use logos::Logos;

use super::token::{DIRECTIVES, Token};

/// A position in a text. A clone looks ahead.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    tokens: logos::Lexer<'a, Token>,
    file: u32,
    /// The first annotation of each kind that was skipped on the way to the last token: `@[` or `///`, and `@![` or `//!`.
    pub outer: Option<Span>,
    pub inner: Option<Span>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], file: u32, is_raw: bool) -> Self {
        Lexer { tokens: Token::lexer_with_extras(text, is_raw), file, outer: None, inner: None }
    }

    /// The next token, and [`Token::End`] for ever after the last. An annotation shows only if it is not balanced.
    pub fn next(&mut self) -> (Token, Span) {
        self.outer = None;
        self.inner = None;
        loop {
            let mut token = self.next_raw();
            if token == Token::Dot && self.take_directive() {
                token = Token::Directive;
            }
            let bytes = self.tokens.span();
            let span = Span { file: self.file, start: bytes.start as u32, end: bytes.end as u32 };
            let kind = match (token, self.tokens.slice()) {
                (Token::Comment, [b'/', b'/', b'!', ..]) if self.tokens.extras => &mut self.inner,
                (Token::Comment, [b'/', b'/', b'/', b'/', ..]) => continue,
                (Token::Comment, [b'/', b'/', b'/', ..]) if self.tokens.extras => &mut self.outer,
                (Token::Comment, _) => continue,
                (Token::OpenAnnotation, b"@[") if self.skip_annotation() => &mut self.outer,
                (Token::OpenAnnotation, b"@![") if self.skip_annotation() => &mut self.inner,
                _ => return (token, span),
            };
            kind.get_or_insert(span);
        }
    }

    fn next_raw(&mut self) -> Token {
        self.tokens.next().map_or(Token::End, |token| token.unwrap_or(Token::Invalid))
    }

    /// Extends a dot over the name of a directive. In `c.type(1)` the dot is part of a name, so a blank must follow.
    fn take_directive(&mut self) -> bool {
        let rest = self.tokens.remainder();
        if !rest.first().is_some_and(u8::is_ascii_lowercase) {
            return false;
        }
        let length = rest.iter().take_while(|&&byte| is_word_byte(byte)).count();
        let before = self.tokens.source()[..self.tokens.span().start].last();
        let stands_alone = match rest.get(length) {
            Some(b' ' | b'\t' | b'\r' | b'\x0B' | b'\x0C' | b'/') => true,
            Some(b'\n') | None => before.is_none_or(u8::is_ascii_whitespace),
            Some(_) => false,
        };
        // Soufflé has no such directives, so in its programs the word may be part of a name, or start a clause.
        let is_name = matches!(&rest[..length], b"partial" | b"fun")
            && (before.is_some_and(|&byte| is_word_byte(byte)) || rest[length..].trim_ascii_start().starts_with(b"("));
        let found = stands_alone && !is_name && DIRECTIVES.iter().any(|name| name.as_bytes() == &rest[..length]);
        if found {
            self.tokens.bump(length);
        }
        found
    }

    /// Skips to the bracket that closes an annotation, and says whether the brackets on the way were balanced.
    fn skip_annotation(&mut self) -> bool {
        let mut closers = vec![Token::CloseBracket];
        while let Some(&expected) = closers.last() {
            match self.next_raw() {
                Token::OpenParenthesis => closers.push(Token::CloseParenthesis),
                Token::OpenBrace => closers.push(Token::CloseBrace),
                Token::OpenBracket | Token::OpenAnnotation => closers.push(Token::CloseBracket),
                token if token == expected => closers.truncate(closers.len() - 1),
                Token::CloseParenthesis | Token::CloseBrace | Token::CloseBracket | Token::End => return false,
                _ => {}
            }
        }
        true
    }
}

/// Whether an identifier may hold this byte.
pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'?'
}
