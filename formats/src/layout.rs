//! How the rows of a file are laid out, and which of its fields each column is read from.

use std::sync::Arc;

use crate::names::{abridged, fields_named, has_all, listed, match_columns, match_names, only_count};
use crate::{Ambiguity, FieldKind, Problem, ReadWarning, Shape};

/// How a row is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// A row is a line of fields.
    #[default]
    Plain,
    /// A row is a line of fields that are quoted as in RFC 4180.
    Quoted,
    /// A row is an array in a JSON array. A reader takes objects too.
    JsonArrays,
    /// A row is an object in a JSON array.
    JsonObjects,
    /// A row is an object on a line of its own. A reader takes arrays too.
    JsonLines,
    /// For [`RowBuffer`](crate::RowBuffer): a byte, and then each value as its word, or as the length of its bytes and those.
    Flat,
}

impl Syntax {
    /// Whether a row is JSON.
    #[inline]
    pub fn is_json(self) -> bool {
        self.is_json_array() || self == Syntax::JsonLines
    }

    /// Whether the whole file is one JSON array.
    #[inline]
    pub fn is_json_array(self) -> bool {
        matches!(self, Syntax::JsonArrays | Syntax::JsonObjects)
    }
}

/// How a text departs from what Soufflé reads and writes. By default it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct TextOptions {
    /// What would be an error is read where it has one meaning: a padded number, `3.0`, a comment, a blank line.
    pub is_lenient: bool,
    /// The text is a table whose form was guessed, so a line that looks like a comment or a gap is not simply a row.
    pub is_guessed: bool,
    /// Whether the lines that start with `#` are skipped, if that is said.
    pub comments: Option<bool>,
    /// A line that looks like a comment is an error, if it would do as a row.
    pub refuses_comments: bool,
    /// Whether the lines that have no values are skipped, if that is said.
    pub skips_empty: Option<bool>,
    /// Quotes are data, but a field that starts as if it needed them is an error.
    pub refuses_quotes: bool,
    /// JSON values follow each other with no regard to lines.
    pub is_json_stream: bool,
    /// An integer that a float would round is an error.
    pub keeps_digits: bool,
    /// The text comes from another encoding, so U+FFFD stands for bytes that are no character.
    pub is_transcoded: bool,
    /// Spaces around a field are no part of it.
    pub is_padded: bool,
    /// Any run of spaces and tabs is one delimiter.
    pub is_spaced: bool,
    /// Bytes that are not UTF-8 are an error.
    pub is_utf8: bool,
    /// A comma stands for the decimal point.
    pub has_decimal_comma: bool,
    /// The fields that each line has, if any other number is an error.
    pub width: Option<usize>,
    /// A field is written in quotes only if it needs them.
    pub quotes_sparingly: bool,
    /// The `'` before a symbol that a spreadsheet would run as a formula is taken off.
    pub guards_formulas: bool,
}

/// What a reader has learnt about the fields of a file.
#[derive(Clone, Debug, Default)]
pub struct FileFields {
    /// The names of the fields, if they have any.
    pub names: Vec<String>,
    /// The fields that no column is read from, as a message lists them.
    pub ignored: Option<Arc<str>>,
    /// A warning about the way in which the fields were matched to the columns.
    pub warning: Option<ReadWarning>,
    /// The line that names the fields, which a file that was put together from several has again.
    pub(crate) header: Option<Vec<u8>>,
    /// The columns whose fields are marked as UUIDs.
    pub(crate) uuids: Vec<usize>,
}

/// How rows are laid out.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The columns. A reader of lines ignores any further fields.
    pub fields: Vec<FieldKind>,
    /// The name of each column.
    pub names: Vec<String>,
    /// For each column, the field of a line that it is read from. None if they are the leading ones, in order.
    pub sources: Option<Vec<usize>>,
    /// Whether [`Self::sources`] was meant for a file of another format, so that names must not contradict it.
    pub has_foreign_sources: bool,
    /// Whether rows must not merge because a field is ignored. With such a field, every column is then decoded.
    pub is_counted: bool,
    /// The columns that nothing reads. A format that stores each by itself leaves them undecoded.
    pub unread: Vec<usize>,
    /// The types that the columns refer to.
    pub shapes: Arc<[Shape]>,
    /// How a row is written.
    pub syntax: Syntax,
    /// What separates the fields of a line. Never empty.
    pub delimiter: Vec<u8>,
    /// Whether the first line names the columns.
    pub headers: bool,
    /// Whether numbers have 32 bits.
    pub is_narrow: bool,
    /// Whether a float is written with 17 digits, or 9 if it is narrow, and not with the fewest that read back.
    pub has_fixed_digits: bool,
    /// What else is particular to the text.
    pub text_options: TextOptions,
    /// What a reader has learnt about the fields.
    pub found: Box<FileFields>,
}

impl Layout {
    /// Plain lines of 64-bit values, with no header.
    pub fn plain(fields: Vec<FieldKind>, delimiter: impl Into<Vec<u8>>) -> Self {
        let names = (0..fields.len()).map(|column| column.to_string()).collect();
        Layout { fields, names, delimiter: delimiter.into(), ..Self::default() }
    }

    /// The field of a line that a column is read from.
    #[inline]
    pub(crate) fn source(&self, column: usize) -> usize {
        self.sources.as_ref().map_or(column, |sources| sources[column])
    }

    /// The columns that are read, each with its field.
    pub(crate) fn read_columns(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.fields.len())
            .filter(|column| !self.unread.contains(column))
            .map(|column| (column, self.source(column)))
    }

    /// The fields that a line must have.
    pub(crate) fn width(&self) -> usize {
        let after_last = |sources: &Vec<usize>| sources.iter().max().map_or(0, |last| last + 1);
        self.sources.as_ref().map_or(self.fields.len(), after_last).max(self.text_options.width.unwrap_or(0))
    }

    /// What a field of a line holds, if a column is read from it.
    pub(crate) fn kind_of_field(&self, field: usize) -> Option<FieldKind> {
        (0..self.fields.len()).find(|&column| self.source(column) == field).map(|column| self.fields[column])
    }

    /// Whether a field of a line may hold any text: it is a symbol, or no column is read from it.
    pub(crate) fn takes_any_text(&self, field: usize) -> bool {
        self.kind_of_field(field).is_none_or(|kind| kind == FieldKind::Symbol)
    }

    /// Whether a newline may be inside a field, so that rows cannot be found from the middle of a file.
    pub(crate) fn rows_span_lines(&self) -> bool {
        self.syntax == Syntax::Quoted && (self.has_symbols() || self.text_options.width != Some(self.fields.len()))
    }

    /// Whether the rows are JSON that is not cut at the ends of lines.
    pub(crate) fn json_spans_lines(&self) -> bool {
        self.syntax.is_json_array() || self.text_options.is_json_stream
    }

    /// Whether a column may hold any text.
    pub(crate) fn has_symbols(&self) -> bool {
        self.fields.iter().any(|kind| kind.has_bytes())
    }

    /// Whether a column is a record or algebraic.
    pub(crate) fn has_shapes(&self) -> bool {
        self.fields.iter().any(|kind| kind.shape(&self.shapes).is_some())
    }

    /// Settles which of some named fields each column is read from, and notes those that none is.
    pub(crate) fn bind(&mut self, names: Vec<String>) -> Result<(), Problem> {
        let contradicts = |sources| match_names(&self.names, &names).is_ok_and(|named| named != sources);
        if self.sources.is_none() {
            let is_in_order = self.names.len() > 1 && !has_all(&self.names, &names) && !only_count(names.iter());
            self.found.warning = is_in_order.then(|| ReadWarning::FieldsInOrder(listed(&names)));
            self.sources = Some(match_columns(&self.names, &names)?);
        } else if self.has_foreign_sources && self.sources.as_deref().is_some_and(contradicts) {
            return Err(Ambiguity::NamesOrNumbers(listed(&names)).into());
        }
        self.found.names = names;
        self.note_ignored(self.found.names.len());
        Ok(())
    }

    /// Refuses named fields that are too few for those that `columns` picks by number.
    pub(crate) fn check_width(&self) -> Result<(), Problem> {
        let found = self.found.names.len();
        if found < self.width() { Err(Problem::TooFewColumns { found, expected: self.width() }) } else { Ok(()) }
    }

    /// Notes the fields that no column is read from, where a row has so many.
    pub(crate) fn note_ignored(&mut self, fields: usize) {
        let describe = |field: usize| match self.found.names.get(field) {
            Some(name) if !name.is_empty() => format!("`{}`", name.escape_debug()),
            _ => format!("field {}", field + 1),
        };
        let ignored = abridged((0..fields).filter(|&field| self.kind_of_field(field).is_none()).map(describe));
        self.found.ignored = (!ignored.is_empty()).then(|| ignored.into());
    }

    /// Which of some names is that of a column.
    pub fn name_among(&self, column: usize, names: &[String]) -> Option<usize> {
        fields_named(&self.names[column], names).pop()
    }

    /// The layout of only some of the columns, which are read in order or by name.
    pub fn of_columns(&self, columns: &[usize]) -> Layout {
        Layout {
            fields: columns.iter().map(|&column| self.fields[column]).collect(),
            names: columns.iter().map(|&column| self.names[column].clone()).collect(),
            unread: (0..columns.len()).filter(|&at| self.unread.contains(&columns[at])).collect(),
            ..self.clone()
        }
    }
}
