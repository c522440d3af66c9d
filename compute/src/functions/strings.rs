//! The operations on strings, which are bytes that need not be UTF-8.

use std::rc::Rc;

use draupnir_cursors::word::{from_number, to_number};
use draupnir_cursors::{Result, Word};
use draupnir_ir::{Builtin, Functor, Kind};

use super::Site;
use super::halt::{Halt, Served, fail};
use super::heap::Object;
use super::values::{Values, truth};
use crate::scalar::{self, Arithmetic};

fn concatenate<'t>(values: &mut Values, parts: impl Iterator<Item = &'t [u8]> + Clone) -> Served {
    values.check_length(parts.clone().map(<[u8]>::len).sum())?;
    let mut whole = Vec::new();
    parts.for_each(|part| whole.extend_from_slice(part));
    values.heap.add_text(&whole)
}

/// A functor of rules that takes or gives a symbol.
pub(super) fn on_text(values: &mut Values, functor: Functor, site: &Site, operands: &[Word]) -> Served {
    let kind = site.operands.first().map_or(Kind::Symbol, |of| of.kind());
    if functor == Functor::Cat {
        let parts: Vec<Rc<[u8]>> = operands.iter().map(|&part| values.text(part)).collect::<Result<_>>()?;
        return concatenate(values, parts.iter().map(|part| &part[..]));
    }
    if kind != Kind::Symbol {
        let mut bytes = Vec::new();
        scalar::print(operands[0], kind, values.arithmetic, &mut bytes);
        return values.new_text(&bytes);
    }
    let text = values.text(operands[0])?;
    match functor {
        Functor::Strlen => Ok(from_number(text.len() as i64)),
        Functor::Min => Ok(operands[usize::from(values.text(operands[1])? < text)]),
        Functor::Max => Ok(operands[usize::from(text < values.text(operands[1])?)]),
        Functor::Substr => {
            let part = scalar::substring(0..text.len(), operands[1], operands[2]);
            match values.arithmetic {
                Arithmetic::Checked if to_number(operands[1]) < 0 => {
                    return Err(Halt::Failed(scalar::negative_start(to_number(operands[1]))));
                }
                Arithmetic::Wrapping(_) if part.is_none() => {
                    values.warnings.add(Some(site.span), scalar::OUTSIDE.into())
                }
                _ => {}
            }
            values.new_text(&text[part.unwrap_or_default()])
        }
        _ => scalar::convert(&text, site.result.kind(), values.arithmetic).map_err(Halt::Failed),
    }
}

pub(super) fn on_string(values: &mut Values, builtin: Builtin, operands: &[Word]) -> Served {
    if builtin == Builtin::Join {
        return join(values, operands[0], operands[1]);
    }
    let text = values.text(operands[0])?;
    let other = operands.get(1).map(|&other| values.text(other)).transpose()?.unwrap_or_default();
    match builtin {
        Builtin::Len => Ok(from_number(text.len() as i64)),
        Builtin::Trim => values.new_text(text.trim_ascii()),
        Builtin::Lower | Builtin::Upper => {
            values.heap.afford(4 * text.len())?;
            let change = if builtin == Builtin::Lower { str::to_lowercase } else { str::to_uppercase };
            let mut bytes = Vec::new();
            text.utf8_chunks().for_each(|it| bytes.extend(change(it.valid()).as_bytes().iter().chain(it.invalid())));
            values.new_text(&bytes)
        }
        Builtin::StartsWith => Ok(truth(text.starts_with(&other))),
        Builtin::EndsWith => Ok(truth(text.ends_with(&other))),
        Builtin::Find => Ok(from_number(scalar::find(&text, &other).map_or(-1, |at| at as i64))),
        Builtin::Contains => Ok(truth(scalar::find(&other, &text).is_some())),
        Builtin::Matches => scalar::with_patterns(values.symbols.budget(), |patterns| {
            Ok(patterns.get(&text, values.symbols.budget())?.matches(&other)?.map(truth).or_else(fail))
        })?,
        Builtin::Replace if other.is_empty() => Ok(operands[0]),
        Builtin::Replace => {
            let new = values.text(operands[2])?;
            concatenate(values, pieces(&text, &other).flat_map(|piece| [&new[..], piece]).skip(1))
        }
        _ => {
            let vector = values.heap.add(Object::Vector(Vec::new()))?;
            for piece in pieces(&text, &other) {
                let piece = values.heap.add_text(piece)?;
                values.heap.push(vector, piece)?;
            }
            Ok(vector)
        }
    }
}

fn join(values: &mut Values, vector: Word, separator: Word) -> Served {
    let separator = values.text(separator)?;
    let mut whole = Vec::new();
    for at in 0..values.heap.vector(vector).len() {
        let part = values.heap.vector(vector)[at];
        let part = values.text(part)?;
        values.check_length(whole.len() + separator.len() + part.len())?;
        whole.extend_from_slice(if at > 0 { &separator } else { &[] });
        whole.extend_from_slice(&part);
    }
    values.heap.add_text(&whole)
}

/// The parts between the separators, or with an empty one the characters.
fn pieces<'t>(text: &'t [u8], separator: &'t [u8]) -> impl Iterator<Item = &'t [u8]> + Clone {
    let mut rest = Some(text).filter(|text| !(text.is_empty() && separator.is_empty()));
    std::iter::from_fn(move || {
        let text = rest?;
        let end = match separator {
            [] => text[1..].iter().position(|byte| byte & 0xC0 != 0x80).map(|at| at + 1),
            &[byte] => memchr::memchr(byte, text),
            _ => scalar::find(text, separator),
        };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
