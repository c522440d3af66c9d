//! Cuts one JSON value into a flat list of tokens.
//!
//! `serde_json` only undoes escapes here. It cannot do the cutting, because a visitor recurses where a list of records may be
//! millions deep, and because it refuses the `NaN` that Python writes and a raw value that is not UTF-8.

use std::borrow::Cow;

use memchr::memchr2;
use serde::de::{Deserializer, Visitor};

/// The error is an offset, and what was expected there.
pub type Parsed<T> = Result<T, (usize, String)>;

/// A value or a key. The parts of an array or an object follow it.
#[derive(Clone, Copy)]
pub struct JsonToken {
    pub start: u32,
    pub end: u32,
    /// The token after this one and its parts. While a bracket is open, this is the bracket around it.
    next: u32,
}

/// The tokens of the latest value, by their numbers. The whole value has the number 0.
#[derive(Default)]
pub struct JsonTokens<'a> {
    /// The text that a value must end in.
    pub text: &'a [u8],
    pub list: Vec<JsonToken>,
}

impl<'a> JsonTokens<'a> {
    /// Where the first byte from an offset on is that is no blank.
    #[inline]
    pub fn skip_blanks(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_ascii_start().len()
    }

    /// Takes some blanks, and then a byte if that is next.
    #[inline]
    pub fn eat(&self, at: &mut usize, byte: u8) -> bool {
        *at = self.skip_blanks(*at);
        let found = self.text.get(*at) == Some(&byte);
        *at += usize::from(found);
        found
    }

    /// Lists the tokens of the value at an offset, and returns where it ends.
    pub fn cut(&mut self, mut at: usize) -> Parsed<usize> {
        // The array or object around the next token. At first there is none.
        let mut outer = u32::MAX;
        loop {
            let mut start = self.skip_blanks(at);
            at = match self.text.get(start) {
                Some(b'[' | b'{') => start + 1,
                Some(b'"') => string_end(self.text, start).ok_or_else(|| (start, "a string that ends".into()))?,
                _ => word_end(self.text, start),
            };
            if at == start {
                return Err((at, "a value".into()));
            }
            let index = self.list.len() as u32;
            let mut has_opened = matches!(self.text[start], b'[' | b'{');
            let next = if has_opened { std::mem::replace(&mut outer, index) } else { index + 1 };
            self.list.push(JsonToken { start: start as u32, end: at as u32, next });
            loop {
                let Some(&bracket) = self.list.get(outer as usize) else { return Ok(at) };
                let close = if self.text[bracket.start as usize] == b'{' { b'}' } else { b']' };
                // What has ended in an object is a key, unless a colon is before it.
                if close == b'}' && !has_opened && !self.text[..start].trim_ascii_end().ends_with(b":") {
                    break self.eat(&mut at, b':').then_some(()).ok_or_else(|| (at, "`:`".into()))?;
                } else if self.eat(&mut at, close) {
                    self.list[outer as usize].next = self.list.len() as u32;
                    outer = bracket.next;
                    start = bracket.start as usize;
                    has_opened = false;
                } else if has_opened || self.eat(&mut at, b',') {
                    break;
                } else {
                    return Err((at, format!("`,` or `{}`", char::from(close))));
                }
            }
        }
    }

    /// The text of a token, which for an array or an object is the bracket that opens it.
    #[inline]
    pub fn bytes(&self, token: usize) -> &'a [u8] {
        &self.text[self.list[token].start as usize..self.list[token].end as usize]
    }

    pub fn expected<T>(&self, token: usize, what: impl Into<String>) -> Parsed<T> {
        Err((self.list[token].start as usize, what.into()))
    }

    /// The elements of an array, or the keys and values of an object.
    pub fn parts(&self, token: usize) -> impl Iterator<Item = usize> {
        let within = move |part: usize| Some(part).filter(|&part| part < self.list[token].next as usize);
        std::iter::successors(within(token + 1), move |&part| within(self.list[part].next as usize))
    }

    /// What a string holds.
    #[inline]
    pub fn string(&self, token: usize) -> Parsed<Cow<'a, [u8]>> {
        match self.bytes(token) {
            [b'"', text @ .., b'"'] if text.iter().fold(true, |is_plain, &byte| is_plain & (byte != b'\\')) => {
                Ok(text.into())
            }
            quoted @ [b'"', ..] => {
                unescape(quoted).map_or_else(|| self.expected(token, "a string with valid escapes"), |it| Ok(it.into()))
            }
            _ => self.expected(token, "a string"),
        }
    }
}

/// Where the number, or the word such as `null`, ends that starts at an offset.
#[inline]
pub fn word_end(text: &[u8], start: usize) -> usize {
    let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    start + text[start..].iter().take_while(is_word).count()
}

/// Where the string ends that starts at an offset.
#[inline]
pub fn string_end(text: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// Bytes that are not UTF-8 pass through, but an escape may not add any, as half of a surrogate pair would.
fn unescape(quoted: &[u8]) -> Option<Vec<u8>> {
    struct Bytes;
    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }
    let invalid = |text: &[u8]| text.utf8_chunks().map(|piece| piece.invalid().len()).sum::<usize>();
    let text = serde_json::Deserializer::from_slice(quoted).deserialize_bytes(Bytes).ok()?;
    (str::from_utf8(&text).is_ok() || invalid(&text) == invalid(quoted)).then_some(text)
}
