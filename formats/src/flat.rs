//! A record or a branch with all that it holds, as one string of bytes whose order is that of the values.
//!
//! The parts are in preorder. A word is eight bytes, most significant first. A text has 255 after each zero byte, and
//! ends in two zeros. A record or a branch starts with four bytes: 0 for `nil`, or else one more than its variant.
//! Nothing here recurses, since a list may be millions deep.

use std::borrow::Cow;

use draupnir_cursors::Word;
pub use draupnir_ir::scalar::push_text;
use memchr::memchr;

use crate::{FieldKind, Shape, ShapeId, Variant};

/// Appends a number of any kind.
#[inline]
pub fn push_word(word: Word, out: &mut Vec<u8>) {
    out.extend_from_slice(&word.to_be_bytes());
}

/// Appends `nil`, or the start of a variant.
#[inline]
pub fn push_variant(variant: Option<usize>, out: &mut Vec<u8>) {
    out.extend_from_slice(&variant.map_or(0, |variant| variant as u32 + 1).to_be_bytes());
}

/// Takes a word from the front.
#[inline]
pub fn take_word(bytes: &mut &[u8]) -> Word {
    Word::from_be_bytes(take(bytes))
}

/// Takes a symbol from the front.
#[inline]
pub fn take_text<'a>(bytes: &mut &'a [u8]) -> Cow<'a, [u8]> {
    let mut unescaped = Vec::new();
    while let Some(zero) = memchr(0, bytes) {
        let part = &bytes[..zero];
        let ends = bytes[zero + 1] == 0;
        *bytes = &bytes[zero + 2..];
        if ends && unescaped.is_empty() {
            return Cow::Borrowed(part);
        }
        unescaped.extend_from_slice(part);
        if ends {
            break;
        }
        unescaped.push(0);
    }
    Cow::Owned(unescaped)
}

/// Takes the start of a variant from the front, or `nil`.
pub(crate) fn take_variant(bytes: &mut &[u8]) -> Option<usize> {
    (u32::from_be_bytes(take(bytes)) as usize).checked_sub(1)
}

/// Takes a whole record or branch from the front.
pub(crate) fn take_nested<'a>(bytes: &mut &'a [u8], shape: ShapeId, shapes: &[Shape]) -> &'a [u8] {
    let mut parts = FlatTokens::new(bytes, shape, shapes);
    parts.by_ref().for_each(drop);
    bytes.split_off(..bytes.len() - parts.rest.len()).unwrap_or_default()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (first, rest) = bytes.split_first_chunk().expect("a flat form is whole");
    *bytes = rest;
    *first
}

/// A part of a value.
pub enum FlatToken<'a> {
    /// A number of any kind, or the branch of an enumeration.
    Word(FieldKind, Word),
    /// A symbol.
    Text(Cow<'a, [u8]>),
    /// `nil`.
    Nil,
    /// The start of a record or a branch, with its variant. Its fields follow.
    Open(ShapeId, usize),
    /// The end of a record or a branch, with its variant.
    Close(ShapeId, usize),
}

/// Goes through the parts of one value.
pub struct FlatTokens<'a> {
    shapes: &'a [Shape],
    rest: &'a [u8],
    whole: Option<FieldKind>,
    /// The records around the next part: the shape and the variant of each, and how many of its fields have begun.
    open: Vec<[u32; 3]>,
}

impl<'a> FlatTokens<'a> {
    /// `bytes` is a whole value of the shape.
    pub fn new(bytes: &'a [u8], shape: ShapeId, shapes: &'a [Shape]) -> Self {
        FlatTokens { shapes, rest: bytes, whole: Some(FieldKind::Nested(shape)), open: Vec::new() }
    }

    /// The variant that the next part is a field of, and which field. None for the whole, and for an end.
    pub fn place(&self) -> Option<(&'a Variant, usize)> {
        let [shape, variant, field] = self.open.last()?.map(|number| number as usize);
        Some((&self.shapes[shape].variants[variant], field)).filter(|(variant, _)| field < variant.fields.len())
    }
}

impl<'a> Iterator for FlatTokens<'a> {
    type Item = FlatToken<'a>;

    fn next(&mut self) -> Option<FlatToken<'a>> {
        let Some(kind) = self.whole.take().or_else(|| self.place().map(|(of, at)| of.fields[at])) else {
            return self.open.pop().map(|[shape, variant, _]| FlatToken::Close(shape as usize, variant as usize));
        };
        self.open.last_mut().into_iter().for_each(|[.., field]| *field += 1);
        Some(match kind {
            FieldKind::Symbol => FlatToken::Text(take_text(&mut self.rest)),
            FieldKind::Nested(shape) => match take_variant(&mut self.rest) {
                Some(variant) => {
                    self.open.push([shape as u32, variant as u32, 0]);
                    FlatToken::Open(shape, variant)
                }
                None => FlatToken::Nil,
            },
            _ => FlatToken::Word(kind, take_word(&mut self.rest)),
        })
    }
}
