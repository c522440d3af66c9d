//! Tells the form of a text from its start: the encoding, the delimiter, the quotes, the header and what lies above it.
//!
//! A form is tried by parsing the start with the parsers that will read the whole file. If none fits, the likeliest is
//! taken all the same, and those parsers say what is wrong. So a guess fails only where it would have to choose between
//! two meanings, and what it is not sure of, it reports as a [`Doubt`].

mod delimiter;
mod header;
mod mistakes;
mod sample;

use std::io;

use encoding_rs::{Encoding, WINDOWS_1252};
use memchr::memchr;

use self::sample::Sample;
use super::decode::Text;
use super::fields::Splitter;
use super::json;
use super::lines::BadField;
use crate::{Doubt, Layout, Problem, Syntax};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What the name of a file says of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Custom {
    /// It is as its layout says, and nothing is guessed.
    #[default]
    Exact,
    /// It is as its layout says if it can be read so, and otherwise as [`Custom::Other`].
    Facts,
    /// It has commas, most likely, or else the tabs that Soufflé writes under that name.
    Csv,
    /// It has tabs, most likely, and may have quotes.
    Tsv,
    /// Nothing.
    Other,
}

/// What is known of a text before it is seen. What is left open is guessed.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// What its name says.
    pub custom: Custom,
    /// Whether the delimiter of the layout was asked for, and so is tried first.
    pub has_delimiter: bool,
    /// Whether it has a header.
    pub headers: Option<bool>,
    /// Whether its fields may be in quotes.
    pub is_quoted: Option<bool>,
    /// A label of the WHATWG's Encoding Standard.
    pub encoding: Option<String>,
}

/// How to read a text.
pub(super) struct Form {
    pub layout: Layout,
    /// Where in its head the rows begin.
    pub start: usize,
    pub doubts: Vec<BadField>,
}

/// Decodes a text, and gives its form or why it has none.
pub(super) fn settle(mut text: Text, layout: Layout, hints: &Hints) -> io::Result<(Text, Result<Form, BadField>)> {
    let unknown = |label| io::Error::new(io::ErrorKind::InvalidInput, format!("no encoding is called `{label}`"));
    let label = hints.encoding.as_ref();
    let given = label.map(|it| Encoding::for_label_no_replacement(it.as_bytes()).ok_or_else(|| unknown(it)));
    let is_exact = hints.custom == Custom::Exact;
    if let Some(encoding) = text.utf16().filter(|_| !is_exact).or(given.transpose()?) {
        text = text.transcoded(encoding)?;
    }
    if let Err(bad) = check_is_text(&text, &layout) {
        return Ok((text, Err(bad)));
    }
    let sample = Sample::new(&text);
    let mut declared = Form { start: sample.start, layout, doubts: Vec::new() };
    if is_exact || declared.layout.fields.is_empty() {
        return Ok((text, Ok(declared)));
    }
    if hints.custom == Custom::Facts && !declared.layout.syntax.is_json() && sample.fits_exactly(&declared.layout) {
        declared.doubts = mistakes::in_facts(&sample, &declared.layout);
        declared.layout.habits.is_lenient = true;
        return Ok((text, Ok(declared)));
    }
    let (mut layout, is_foreign) = (declared.layout, sample.is_in_one_byte_encoding());
    layout.habits.is_lenient = true;
    layout.habits.is_utf8 = layout.has_symbols();
    if is_foreign {
        text = text.transcoded(WINDOWS_1252)?;
    }
    let sample = Sample::new(&text);
    let mut form = match layout.syntax.is_json() {
        true => of_json(&sample, layout),
        false => delimiter::choose(&sample, &layout, hints),
    };
    if let Some(form) = form.as_mut().ok().filter(|form| is_foreign && form.layout.habits.is_utf8) {
        let first = text.head.iter().position(|byte| !byte.is_ascii()).unwrap_or(0);
        form.doubts.push(BadField::at(&text.head, first, Doubt::Windows1252));
    }
    if let Some(form) = form.as_mut().ok().filter(|form| !text.is_whole && form.layout.habits.skips_lines) {
        let has_rows = sample.rows(&Splitter::new(&form.layout), 0).any(|row| !row.is_comment && !row.cells.is_empty());
        let is_open = !has_rows && form.layout.has_symbols() && !sample.text.is_empty();
        form.doubts.extend(is_open.then(|| BadField::at(sample.text, 0, Doubt::NoRowInHead)));
    }
    Ok((text, form))
}

fn check_is_text(text: &Text, layout: &Layout) -> Result<(), BadField> {
    let head = &text.head[..];
    if let Some(kind) = text.other_kind() {
        return Err(BadField::at(head, 0, Problem::NoText(kind)));
    }
    // Such a file would be misread as one row. Where an LF ends the line, a CR in it is data.
    let may_be_data = layout.syntax.is_json() || layout.delimiter.contains(&b'\r') || memchr(b'\n', head).is_some();
    match memchr(b'\r', head).filter(|at| at + 1 < head.len() && !may_be_data) {
        Some(at) => Err(BadField::at(head, at, Problem::BareCarriageReturn)),
        None => Ok(()),
    }
}

/// An object at the start is the first of some lines. Its keys stand for those of all rows.
fn of_json(sample: &Sample, mut layout: Layout) -> Result<Form, BadField> {
    let text = &sample.head[sample.start..];
    if text.trim_ascii_start().starts_with(b"{") {
        layout.syntax = Syntax::JsonLines;
    }
    let mut doubts = Vec::new();
    if let Some((at, keys)) = json::first_keys(&layout, text) {
        let fields = crate::names::match_columns(&layout.names, &keys);
        let fields = fields.map_err(|problem| BadField::at(sample.head, sample.start + at, problem))?;
        let doubt = crate::names::doubt(&layout.names, &keys);
        doubts.extend(doubt.map(|doubt| BadField::at(sample.head, sample.start + at, doubt)));
        layout.names = fields.into_iter().map(|field| keys[field].clone()).collect();
    }
    Ok(Form { layout, start: sample.start, doubts })
}
