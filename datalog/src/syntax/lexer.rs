//! The stream of tokens that the parser reads: comments and annotations are skipped, and directives are told from dots.

use logos::Logos;

use super::token::{DIRECTIVES, Token};
use crate::Span;

/// A position in a text. A clone looks ahead.
#[derive(Clone)]
pub(super) struct Lexer<'a> {
    tokens: logos::Lexer<'a, Token>,
    file: u32,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], file: u32) -> Self {
        Lexer { tokens: Token::lexer(text), file }
    }

    /// The next token, and [`Token::End`] for ever after the last. An annotation shows only if it is not balanced.
    pub fn next(&mut self) -> (Token, Span) {
        loop {
            let mut token = self.next_raw();
            if token == Token::Dot && self.take_directive() {
                token = Token::Directive;
            }
            let bytes = self.tokens.span();
            if token != Token::OpenAnnotation || !self.skip_annotation() {
                return (token, Span { file: self.file, start: bytes.start as u32, end: bytes.end as u32 });
            }
        }
    }

    fn next_raw(&mut self) -> Token {
        loop {
            match self.tokens.next() {
                Some(Ok(Token::Comment)) => {}
                Some(Ok(token)) => return token,
                Some(Err(())) => return Token::Invalid,
                None => return Token::End,
            }
        }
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
            Some(b' ' | b'\t' | b'\r' | b'\x0B' | b'\x0C') => true,
            Some(b'\n') | None => before.is_none_or(u8::is_ascii_whitespace),
            Some(_) => false,
        };
        let found = stands_alone && DIRECTIVES.iter().any(|name| name.as_bytes() == &rest[..length]);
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
