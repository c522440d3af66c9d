//! Tells the form of a text from its start: the encoding, the delimiter, the quotes, the header and what lies above it.
//!
//! A form is tried by parsing the start with the parsers that will read the whole file. If none fits, the likeliest is
//! taken all the same, and those parsers say what is wrong. Where a text has two meanings, neither is chosen: that is an
//! [`Ambiguity`].

mod delimiter;
mod facts;
mod header;
mod sample;

use std::io;

use encoding_rs::{Encoding, UTF_8};
use memchr::memchr;

use self::sample::Sample;
use super::decode::Text;
use super::fields::Splitter;
use super::json;
use super::line_ends::LineEnds;
use super::lines::BadField;
use crate::names::{match_names, only_count};
use crate::{Ambiguity, Layout, Problem, Syntax};

pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
    /// The lines at its top that are left out unseen.
    pub skipped_lines: usize,
    /// Whether it is piped in, and so may be what `query` prints: tabs, with quotes only where a field needs them.
    pub is_piped: bool,
    /// Whether only its name says that it is CSV, so that it may be what an `.output` writes by default, with no guards.
    pub may_be_output: bool,
}

/// How to read a text.
pub(super) struct Form {
    pub layout: Layout,
    /// Where in its head the rows begin.
    pub start: usize,
    pub doubts: Vec<BadField>,
    /// What it leaves open. That does not speak against it, but stops the reading once it is chosen.
    ambiguity: Option<BadField>,
}

impl Form {
    fn new(layout: Layout, start: usize) -> Self {
        Self { layout, start, doubts: Vec::new(), ambiguity: None }
    }

    fn leave_open(&mut self, ambiguity: Option<BadField>) {
        self.ambiguity = self.ambiguity.take().or(ambiguity);
    }
}

/// Decodes a text, and gives its form or why it has none.
pub(super) fn settle(mut text: Text, mut layout: Layout, hints: &Hints) -> io::Result<(Text, Result<Form, BadField>)> {
    let unknown = |label| io::Error::new(io::ErrorKind::InvalidInput, format!("no encoding is called `{label}`"));
    let label = hints.encoding.as_ref();
    let given = label.map(|it| Encoding::for_label_no_replacement(it.as_bytes()).ok_or_else(|| unknown(it)));
    let (given, is_exact) = (given.transpose()?, hints.custom == Custom::Exact);
    let marked = Encoding::for_bom(&text.head).map(|(encoding, _)| encoding).filter(|_| !is_exact || given.is_some());
    let is_text = text.other_kind().is_none_or(|kind| kind == "in UTF-16");
    if let Some(encoding) = marked.or(given).filter(|&encoding| encoding != UTF_8 && is_text) {
        text = text.transcoded(encoding)?;
        layout.habits.is_transcoded = true;
    }
    layout.habits.is_utf8 = given.is_some();
    if let Some(kind) = text.other_kind() {
        let bad = BadField::at(&text.head, 0, Problem::NoText(kind));
        return Ok((text, Err(bad)));
    }
    if !layout.syntax.is_json() && !layout.delimiter.contains(&b'\r') {
        let ends = LineEnds::new(layout.delimiter.last().copied().filter(|_| hints.is_quoted != Some(false)));
        let head = text.head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text.head);
        // Where an LF ends a line of Soufflé's text, a CR in it is data.
        let only_return = memchr(b'\r', head).filter(|at| at + 1 < head.len() && memchr(b'\n', head).is_none());
        match (hints.custom, only_return) {
            (Custom::Exact, Some(at)) => {
                let bad = BadField::at(head, at, Problem::BareCarriageReturn);
                return Ok((text, Err(bad)));
            }
            (Custom::Exact | Custom::Facts, None) => {}
            _ if ends.are_mostly_cr(head) => text = text.with_line_feeds(ends)?,
            // A quote that is never closed hides the ends of the lines.
            (_, Some(_)) if hints.custom == Custom::Facts => text = text.with_line_feeds(LineEnds::new(None))?,
            _ => {}
        }
    }
    let sample = Sample::new(&text, hints.skipped_lines)?;
    let form = form_of(&sample, layout, hints).and_then(|mut form| form.ambiguity.take().map_or(Ok(form), Err));
    Ok((text, form))
}

fn form_of(sample: &Sample, mut layout: Layout, hints: &Hints) -> Result<Form, BadField> {
    if hints.custom == Custom::Exact || layout.fields.is_empty() {
        return Ok(Form::new(layout, sample.start));
    }
    if hints.custom == Custom::Facts && !layout.syntax.is_json() && sample.fits_exactly(&layout) {
        return facts::form(sample, layout, hints);
    }
    layout.habits.is_lenient = true;
    layout.habits.is_utf8 |= layout.has_symbols();
    // No other fault means much in a text that is not decoded.
    super::foreign_line(sample.text, &layout.habits).map_or(Ok(()), Err)?;
    if layout.syntax.is_json() {
        return of_json(sample, layout);
    }
    layout.habits.guards_formulas = matches!(hints.custom, Custom::Csv | Custom::Tsv) && layout.has_symbols();
    let mut form = delimiter::choose(sample, &layout, hints)?;
    if !sample.is_whole && form.layout.habits.is_guessed && form.layout.has_symbols() && hints.headers != Some(false) {
        let splitter = Splitter::new(&form.layout);
        let has_rows = sample.rows(&splitter, sample.start).any(|row| row.has_values());
        let is_open = !has_rows && !sample.text.is_empty() && form.layout.found.header.is_none();
        form.leave_open(is_open.then(|| BadField::at(sample.text, 0, Ambiguity::NoRowInHead)));
    }
    Ok(form)
}

/// The first value tells an array of rows from rows that follow each other. Its keys stand for those of all rows.
fn of_json(sample: &Sample, mut layout: Layout) -> Result<Form, BadField> {
    let text = &sample.head[sample.start..];
    layout.habits.has_decimal_comma = false;
    if text.trim_ascii_start().first().is_some_and(|&first| first != b'[' || json::starts_with_row(&layout, text)) {
        layout.syntax = Syntax::JsonLines;
    }
    if layout.syntax == Syntax::JsonLines {
        layout.habits.is_json_stream = !json::keeps_to_lines(&layout, &sample.text[sample.start..]);
    }
    if let Some((at, keys)) = json::first_keys(&layout, text) {
        let blame = |problem| BadField::at(sample.head, sample.start + at, problem);
        let picked = layout.sources.clone();
        // The keys of an object have no order, and many tools sort them.
        if picked.is_none() && layout.fields.len() > 1 && !only_count(keys.iter()) {
            match_names(&layout.names, &keys).map_err(blame)?;
        }
        layout.bind(keys).map_err(blame)?;
        let (found, expected) = (layout.found.names.len(), layout.width());
        if found < expected {
            return Err(blame(Problem::TooFewColumns { found, expected }));
        }
        layout.names = (0..layout.fields.len()).map(|at| layout.found.names[layout.source(at)].clone()).collect();
        layout.sources = picked;
    }
    Ok(Form::new(layout, sample.start))
}
