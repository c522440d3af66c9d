//! Single values: from a literal to a word, and from a word to a message.

use draupnir_cursors::{Result, Word, word};
use draupnir_ir::{Constant, Kind, scalar};
use draupnir_storage::{Strings, Symbols};

use crate::dictionary::{Dictionary, Workbench};

/// The word of a literal. A symbol or a record enters the dictionary.
pub fn encode(constant: &Constant, symbols: &Dictionary) -> Result<Word> {
    let mut ids = vec![0];
    match constant {
        Constant::Number(value) => return Ok(word::from_number(*value)),
        Constant::Unsigned(value) => return Ok(*value),
        Constant::Float(bits) => return Ok(word::from_float(f64::from_bits(*bits))),
        Constant::Nil => return symbols.nil(),
        Constant::Symbol(text) => symbols.intern(&[text], &mut ids)?,
        Constant::Record(tag, fields) => {
            let words: Vec<Word> = fields.iter().map(|field| encode(field, symbols)).collect::<Result<_>>()?;
            let columns: Vec<_> = fields.iter().map(Constant::kind).zip(words.chunks(1)).collect();
            symbols.pack(*tag, &columns, &mut ids, &mut Workbench::default())?;
        }
    }
    Ok(ids[0])
}

/// A value as a message shows it. A symbol is quoted, and cut short if it is long.
pub fn show(word: Word, kind: Kind, symbols: &Symbols) -> Result<String> {
    if kind != Kind::Symbol {
        return Ok(show_number(word, kind));
    }
    let mut strings = Strings::default();
    symbols.resolve(&[word], &mut strings)?;
    Ok(scalar::quote(strings.get(0)))
}

/// A value that needs no dictionary, as a message shows it.
pub(super) fn show_number(word: Word, kind: Kind) -> String {
    let mut text = Vec::new();
    match kind {
        Kind::Number => scalar::print_number(word::to_number(word), &mut text),
        Kind::Unsigned => scalar::print_unsigned(word, &mut text),
        Kind::Float => scalar::print_float(word::to_float(word), &mut text),
        Kind::Symbol | Kind::Record => text.extend(b"[...]"),
    }
    String::from_utf8_lossy(&text).into_owned()
}
