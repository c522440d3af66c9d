//! Sniffs the dialect of a text from its start: the encoding, the delimiter, the quotes, the header and what lies above it.
//!
//! A dialect is tried by parsing the start with the parsers that will read the whole file. If none fits, the likeliest is
//! taken all the same, and those parsers say what is wrong. Where a text has two meanings, neither is chosen: that is an
//! [`Ambiguity`].

mod delimiter;
mod facts;
mod header;
mod sample;

use std::io;

use encoding_rs::{Encoding, UTF_8};
use memchr::memchr;

use self::sample::TextSample;
use super::decode::{DecodedText, misencoded_line};
use super::line_ends::LineEnds;
use super::{json, without_byte_order_mark};
use crate::error::BadField;
use crate::names::{match_names, only_count};
use crate::{Ambiguity, Layout, Problem, Syntax};

/// What the name of a file says of its text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextKind {
    /// It is as its layout says, and nothing is guessed.
    #[default]
    Exact,
    /// It is as its layout says if it can be read so, and otherwise as [`TextKind::Other`].
    Facts,
    /// It has commas, most likely, or else the tabs that Soufflé writes under that name.
    Csv,
    /// It has tabs, most likely, and may have quotes.
    Tsv,
    /// The name says nothing of the text.
    Other,
}

/// What is known of a text before it is seen. What is left open is guessed.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// What its name says.
    pub custom: TextKind,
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
pub(super) struct CsvDialect {
    pub layout: Layout,
    /// Where in its head the rows begin.
    pub start: usize,
    pub warnings: Vec<BadField>,
    /// What the dialect leaves open. That does not speak against it, but stops the reading once it is chosen.
    ambiguity: Option<BadField>,
}

impl CsvDialect {
    fn new(layout: Layout, start: usize) -> Self {
        Self { layout, start, warnings: Vec::new(), ambiguity: None }
    }

    fn note_ambiguity(&mut self, ambiguity: Option<BadField>) {
        self.ambiguity = self.ambiguity.take().or(ambiguity);
    }
}

/// The dialect of a text, or why it has none.
type Sniffed = Result<CsvDialect, BadField>;

/// Decodes a text, and gives its dialect or why it has none.
pub(super) fn settle(mut text: DecodedText, mut layout: Layout, hints: &Hints) -> io::Result<(DecodedText, Sniffed)> {
    let unknown = |label| io::Error::new(io::ErrorKind::InvalidInput, format!("no encoding is called `{label}`"));
    let label = hints.encoding.as_ref();
    let given = label.map(|it| Encoding::for_label_no_replacement(it.as_bytes()).ok_or_else(|| unknown(it)));
    let given = given.transpose()?;
    let marked = Encoding::for_bom(&text.head).filter(|_| hints.custom != TextKind::Exact || given.is_some());
    let is_text = text.other_kind().is_none_or(|kind| kind == "in UTF-16");
    if let Some(encoding) = marked.map(|it| it.0).or(given).filter(|&encoding| encoding != UTF_8 && is_text) {
        text = text.transcoded(encoding)?;
        layout.text_options.is_transcoded = true;
    }
    layout.text_options.is_utf8 = given.is_some();
    if let Some(kind) = text.other_kind() {
        return Ok((text, Err(BadField::at(&[], 0, Problem::NoText(kind)))));
    }
    if !layout.syntax.is_json() && !layout.delimiter.contains(&b'\r') {
        let ends = LineEnds::new(layout.delimiter.last().copied().filter(|_| hints.is_quoted != Some(false)));
        let head = without_byte_order_mark(&text.head);
        // Where an LF ends a line of Soufflé's text, a CR in it is data.
        let only_return = memchr(b'\r', head).filter(|at| at + 1 < head.len() && memchr(b'\n', head).is_none());
        match (hints.custom, only_return) {
            (TextKind::Exact, Some(at)) => {
                let bad = BadField::at(head, at, Problem::BareCarriageReturn);
                return Ok((text, Err(bad)));
            }
            (TextKind::Exact | TextKind::Facts, None) => {}
            _ if ends.are_mostly_cr(head) => text = text.with_line_feeds(ends)?,
            // A quote that is never closed hides the ends of the lines.
            (_, Some(_)) if hints.custom == TextKind::Facts => text = text.with_line_feeds(LineEnds::new(None))?,
            _ => {}
        }
    }
    let sample = TextSample::new(&text, hints.skipped_lines)?;
    let dialect = dialect_of(&sample, layout, hints);
    Ok((text, dialect.and_then(|mut dialect| dialect.ambiguity.take().map_or(Ok(dialect), Err))))
}

fn dialect_of(sample: &TextSample, mut layout: Layout, hints: &Hints) -> Sniffed {
    if hints.custom == TextKind::Exact || layout.fields.is_empty() {
        return Ok(CsvDialect::new(layout, sample.start));
    }
    if hints.custom == TextKind::Facts && !layout.syntax.is_json() && sample.fits_exactly(&layout) {
        return facts::dialect(sample, layout, hints);
    }
    layout.text_options.is_lenient = true;
    layout.text_options.is_utf8 |= layout.has_symbols();
    // No other fault means much in a text that is not decoded.
    misencoded_line(sample.text, &layout.text_options).map_or(Ok(()), Err)?;
    if layout.syntax.is_json() {
        return of_json(sample, layout);
    }
    layout.text_options.guards_formulas = matches!(hints.custom, TextKind::Csv | TextKind::Tsv) && layout.has_symbols();
    let mut dialect = delimiter::choose(sample, &layout, hints)?;
    if !sample.is_whole
        && dialect.layout.text_options.is_guessed
        && dialect.layout.has_symbols()
        && hints.headers != Some(false)
    {
        let has_rows = sample.rows(&dialect.layout, sample.start).any(|row| row.has_values());
        let is_open = !has_rows && !sample.text.is_empty() && dialect.layout.found.header.is_none();
        dialect.note_ambiguity(is_open.then(|| BadField::at(sample.text, 0, Ambiguity::NoRowInHead)));
    }
    Ok(dialect)
}

/// The first value tells an array of rows from rows that follow each other. Its keys stand for those of all rows.
fn of_json(sample: &TextSample, mut layout: Layout) -> Sniffed {
    let text = &sample.head[sample.start..];
    layout.text_options.has_decimal_comma = false;
    if text.trim_ascii_start().first().is_some_and(|&first| first != b'[' || json::starts_with_row(&layout, text)) {
        layout.syntax = Syntax::JsonLines;
    }
    if layout.syntax == Syntax::JsonLines {
        layout.text_options.is_json_stream = !json::keeps_to_lines(&layout, &sample.text[sample.start..]);
    }
    if let Some((at, keys)) = json::first_keys(&layout, text) {
        let blame = |problem| BadField::at(sample.head, sample.start + at, problem);
        let picked = layout.sources.clone();
        // The keys of an object have no order, and many tools sort them.
        if picked.is_none() && layout.fields.len() > 1 && !only_count(keys.iter()) {
            match_names(&layout.names, &keys).map_err(blame)?;
        }
        layout.bind(keys).and_then(|()| layout.check_width()).map_err(blame)?;
        layout.names = (0..layout.fields.len()).map(|at| layout.found.names[layout.source(at)].clone()).collect();
        layout.sources = picked;
    }
    Ok(CsvDialect::new(layout, sample.start))
}
