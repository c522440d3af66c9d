//! Single values: from a literal to a word, and from a word to a message.

use draupnir_cursors::{Result, Word, word};
use draupnir_datalog::program::{Constant, Kind};
use draupnir_formats::{FieldKind, scalar};
use draupnir_storage::{Strings, Symbols};

/// The word of a literal. A symbol enters the dictionary.
pub(crate) fn encode(constant: &Constant, symbols: &Symbols) -> Result<Word> {
    numeric_word(constant).or_else(|text| {
        let mut ids = Vec::with_capacity(1);
        symbols.intern(&[text], &mut ids)?;
        Ok(ids[0])
    })
}

/// The word of a literal that needs no dictionary, or else its text.
pub(crate) fn numeric_word(constant: &Constant) -> std::result::Result<Word, &[u8]> {
    match constant {
        Constant::Number(value) => Ok(word::from_number(*value)),
        Constant::Unsigned(value) => Ok(*value),
        Constant::Float(bits) => Ok(word::from_float(f64::from_bits(*bits))),
        Constant::Symbol(text) => Err(text),
    }
}

/// A value as a message shows it. A symbol is quoted, and cut short if it is long.
pub(crate) fn show(word: Word, kind: Kind, symbols: &Symbols) -> Result<String> {
    let mut text = Vec::new();
    match kind {
        Kind::Number => scalar::print_number(word::to_number(word), &mut text),
        Kind::Unsigned => scalar::print_unsigned(word, &mut text),
        Kind::Float => scalar::print_float(word::to_float(word), &mut text),
        Kind::Symbol => {
            let mut strings = Strings::default();
            symbols.resolve(&[word], &mut strings)?;
            return Ok(scalar::quote(strings.get(0)));
        }
    }
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// How a value of a kind is written.
pub(crate) fn field_kind(kind: Kind) -> FieldKind {
    match kind {
        Kind::Number => FieldKind::Number,
        Kind::Unsigned => FieldKind::Unsigned,
        Kind::Float => FieldKind::Float,
        Kind::Symbol => FieldKind::Symbol,
    }
}
