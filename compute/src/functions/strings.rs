//! The operations on strings, which are bytes that need not be UTF-8.

use std::rc::Rc;

use draupnir_cursors::word::{from_number, to_number};
use draupnir_cursors::{Result, Word};
use draupnir_ir::{Builtin, Functor, Kind};
use memchr::memmem;

use super::Site;
use super::builtins::truth;
use super::heap::Object;
use super::machine::{Halt, Machine, Served, fail};
use crate::scalar;
use crate::scalar::Arithmetic;

impl Machine<'_> {
    pub(super) fn new_text(&mut self, text: &[u8]) -> Served {
        self.check_length(text.len())?;
        self.heap.add_text(text)
    }

    fn check_length(&mut self, bytes: usize) -> Served<()> {
        let longest = self.runtime.symbols.longest_string();
        if bytes > longest {
            return Err(Halt::Full(self.runtime.symbols.budget().limit() / longest * bytes));
        }
        self.heap.afford(2 * bytes)
    }

    fn concatenate<'t>(&mut self, parts: impl Iterator<Item = &'t [u8]> + Clone) -> Served {
        self.check_length(parts.clone().map(<[u8]>::len).sum())?;
        let mut whole = Vec::new();
        parts.for_each(|part| whole.extend_from_slice(part));
        self.heap.add_text(&whole)
    }

    /// A functor of rules that takes or gives a symbol.
    pub(super) fn on_text(&mut self, functor: Functor, site: &Site, operands: &[Word]) -> Served {
        let (kind, mut bytes) = (site.operands.first().map_or(Kind::Symbol, |of| of.kind()), Vec::new());
        if functor == Functor::Cat {
            let parts: Vec<Rc<[u8]>> = operands.iter().map(|&part| self.text(part)).collect::<Result<_>>()?;
            return self.concatenate(parts.iter().map(|part| &part[..]));
        }
        if kind != Kind::Symbol {
            scalar::print(operands[0], kind, self.runtime.arithmetic, &mut bytes);
            return self.new_text(&bytes);
        }
        let text = self.text(operands[0])?;
        match functor {
            Functor::Strlen => Ok(from_number(text.len() as i64)),
            Functor::Min => Ok(operands[usize::from(self.text(operands[1])? < text)]),
            Functor::Max => Ok(operands[usize::from(text < self.text(operands[1])?)]),
            Functor::Substr => {
                let [start, length] = [1, 2].map(|at| usize::try_from(to_number(operands[at])).unwrap_or(usize::MAX));
                match self.runtime.arithmetic {
                    Arithmetic::Checked if to_number(operands[1]) < 0 => {
                        return Err(Halt::Failed(scalar::negative_start(to_number(operands[1]))));
                    }
                    Arithmetic::Wrapping(_) if start > text.len() => {
                        self.warnings.add(Some(site.span), scalar::OUTSIDE.into())
                    }
                    _ => {}
                }
                let rest = text.get(start..).unwrap_or_default();
                self.new_text(&rest[..length.min(rest.len())])
            }
            _ => scalar::convert(&text, site.result.kind(), self.runtime.arithmetic).map_err(Halt::Failed),
        }
    }

    pub(super) fn on_string(&mut self, builtin: Builtin, operands: &[Word]) -> Served {
        if builtin == Builtin::Join {
            return self.join(operands[0], operands[1]);
        }
        let text = self.text(operands[0])?;
        let other = operands.get(1).map(|&other| self.text(other)).transpose()?.unwrap_or_default();
        match builtin {
            Builtin::Len => Ok(from_number(text.len() as i64)),
            Builtin::Trim => self.new_text(text.trim_ascii()),
            Builtin::Lower | Builtin::Upper => {
                self.heap.afford(4 * text.len())?;
                let (change, mut bytes) =
                    (if builtin == Builtin::Lower { str::to_lowercase } else { str::to_uppercase }, Vec::new());
                text.utf8_chunks()
                    .for_each(|it| bytes.extend(change(it.valid()).as_bytes().iter().chain(it.invalid())));
                self.new_text(&bytes)
            }
            Builtin::StartsWith => Ok(truth(text.starts_with(&other))),
            Builtin::EndsWith => Ok(truth(text.ends_with(&other))),
            Builtin::Find => Ok(from_number(memmem::find(&text, &other).map_or(-1, |at| at as i64))),
            Builtin::Contains => Ok(truth(memmem::find(&other, &text).is_some())),
            Builtin::Matches => scalar::with_patterns(self.runtime.symbols.budget(), |patterns| {
                Ok(patterns.get(&text)?.matches(&other)?.map(truth).or_else(fail))
            })?,
            Builtin::Replace if other.is_empty() => Ok(operands[0]),
            Builtin::Replace => {
                let new = self.text(operands[2])?;
                self.concatenate(pieces(&text, &other).flat_map(|piece| [&new[..], piece]).skip(1))
            }
            _ => {
                let vector = self.heap.add(Object::Vector(Vec::new()))?;
                for piece in pieces(&text, &other) {
                    let piece = self.heap.add_text(piece)?;
                    self.push(vector, piece)?;
                }
                Ok(vector)
            }
        }
    }

    fn join(&mut self, vector: Word, separator: Word) -> Served {
        let (separator, mut whole) = (self.text(separator)?, Vec::new());
        for at in 0..self.heap.vector(vector).len() {
            let part = self.heap.vector(vector)[at];
            let part = self.text(part)?;
            self.check_length(whole.len() + separator.len() + part.len())?;
            whole.extend_from_slice(if at > 0 { &separator } else { &[] });
            whole.extend_from_slice(&part);
        }
        self.heap.add_text(&whole)
    }
}

/// The parts between the separators, or with an empty one the characters.
fn pieces<'t>(text: &'t [u8], separator: &'t [u8]) -> impl Iterator<Item = &'t [u8]> + Clone {
    let mut rest = Some(text).filter(|text| !(text.is_empty() && separator.is_empty()));
    std::iter::from_fn(move || {
        let text = rest?;
        let end = match separator {
            [] => text[1..].iter().position(|byte| byte & 0xC0 != 0x80).map(|at| at + 1),
            &[byte] => memchr::memchr(byte, text),
            _ => memmem::find(text, separator),
        };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}
