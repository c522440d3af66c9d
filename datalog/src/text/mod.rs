//! Puts together the one text that the parser reads: first the C preprocessor, and then `.include`.
//!
//! The first fault ends these steps, since what follows it would only give errors that mislead.
//! Each step gives a new file of the [`Sources`] that remembers where its pieces came from, unless it changes nothing.

mod assembly;
mod cpp;
mod includes;
mod native;
mod scanner;

use draupnir_ir::{Sources, Span};

pub(crate) use self::includes::Includes;
pub use self::includes::{DENIED, Files};
pub(crate) use self::scanner::rest_of_string;
use crate::limits;
use crate::report::{Fallible, Reporter};

/// The file that holds the whole program.
pub(crate) fn assemble(
    sources: &mut Sources,
    file: u32,
    mut includes: Includes,
    report: &mut Reporter,
) -> Fallible<u32> {
    check_encoding(sources, file)?;
    let Includes { settings, weight, .. } = includes;
    let file = if settings.no_preprocessor { file } else { cpp::run(sources, file, &mut includes, report)? };
    let file = native::run(sources, file, &mut includes, report)?;
    weight.add(sources.bytes_beside(file), Span { file, start: 0, end: 0 }).map(|()| file)
}

fn check_encoding(sources: &Sources, file: u32) -> Fallible<()> {
    let (message, hint) = match sources.text(file) {
        text if text.len() > limits::SOURCE_BYTES => ("the program is 4 GiB or larger", "load facts with `.input`"),
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0x7F, 0, ..] | [0, 1..=0x7F, 0, ..] => {
            ("the program is encoded as UTF-16", "save it as UTF-8")
        }
        _ => return Ok(()),
    };
    Err(Span { file, start: 0, end: 0 }.error(message).with_hint(hint))
}

/// A string literal with these bytes.
fn quoted(bytes: &[u8]) -> Vec<u8> {
    let mut literal = vec![b'"'];
    for &byte in bytes {
        literal.extend(matches!(byte, b'"' | b'\\' | b'\n').then_some(b'\\'));
        literal.push(if byte == b'\n' { b'n' } else { byte });
    }
    literal.push(b'"');
    literal
}

/// The value of `__FILE__` or `__LINE__` at a place.
fn position(name: &[u8], span: Span, sources: &Sources) -> Option<Vec<u8>> {
    match name {
        b"__FILE__" => Some(quoted(sources.file_and_line(span).0.as_bytes())),
        b"__LINE__" => Some(sources.file_and_line(span).1.to_string().into_bytes()),
        _ => None,
    }
}

/// Carries out `#line N "f"`, given what follows the `#` or the word. It gives none if that has the wrong form.
fn mark_line(directive: Span, words: &[Vec<u8>], sources: &mut Sources) -> Option<()> {
    let name = match words.get(1).map(Vec::as_slice) {
        Some([b'"', name @ .., b'"']) => Some(String::from_utf8_lossy(name).into_owned()),
        Some(_) => return None,
        None => None,
    };
    let number: u32 = str::from_utf8(words.first()?).ok()?.parse().ok()?;
    sources.mark_line(directive, number as usize, name);
    Some(())
}
