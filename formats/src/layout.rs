//! The shape of a file of rows.

use std::sync::Arc;

use draupnir_ir::Kind;

/// An index into [`Layout::shapes`].
pub type ShapeId = usize;

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// A signed integer, in decimal.
    Number,
    /// An unsigned integer, in decimal, or after `0x` or `0b`.
    Unsigned,
    /// A float, as C writes it.
    Float,
    /// The bytes between the delimiters, exactly.
    Symbol,
    /// A branch of a type in which none has fields. It is handed over as its place, a number.
    Enum(ShapeId),
    /// A record, or a branch of any other type. It is handed over in its [`flat`](crate::flat) form.
    Nested(ShapeId),
}

impl From<Kind> for FieldKind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Number => Self::Number,
            Kind::Unsigned => Self::Unsigned,
            Kind::Float => Self::Float,
            Kind::Symbol | Kind::Record => Self::Symbol,
        }
    }
}

impl FieldKind {
    /// The primitive that it is read as. A branch is read by its name.
    #[inline]
    pub(crate) fn primitive(self) -> Kind {
        match self {
            Self::Number => Kind::Number,
            Self::Unsigned => Kind::Unsigned,
            Self::Float => Kind::Float,
            Self::Symbol | Self::Enum(_) => Kind::Symbol,
            Self::Nested(_) => Kind::Record,
        }
    }

    /// Whether its values are handed over as bytes, and not as words.
    pub fn has_bytes(self) -> bool {
        matches!(self, FieldKind::Symbol | FieldKind::Nested(_))
    }
}

/// A record type or an algebraic type.
#[derive(Clone, Debug)]
pub struct Shape {
    /// For messages.
    pub name: String,
    /// Whether it holds `nil`. It then has one variant.
    pub is_record: bool,
    /// In the order of their names.
    pub variants: Vec<Variant>,
}

/// A branch, or a record that is not `nil`.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The name of a branch, without its `$`.
    pub name: String,
    /// The kind of each field.
    pub fields: Vec<FieldKind>,
    /// The name of each field.
    pub names: Vec<String>,
}

/// How a row is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// As a line of fields.
    Plain,
    /// As a line of fields that are quoted as in RFC 4180.
    Quoted,
    /// As an array in a JSON array. A reader takes objects too.
    JsonArrays,
    /// As an object in a JSON array.
    JsonObjects,
    /// As an object on a line of its own. A reader takes arrays too.
    JsonLines,
    /// For a table: a number as its word, and anything else as the length of its text, in four bytes, and that text.
    Cells,
    /// For [`Rows`](crate::Rows): a byte, and then each value as its word, or as the length of its bytes and those.
    Flat,
}

impl Syntax {
    /// Whether a row is JSON.
    pub fn is_json(self) -> bool {
        self.is_json_array() || self == Syntax::JsonLines
    }

    /// Whether the whole file is.
    pub fn is_json_array(self) -> bool {
        matches!(self, Syntax::JsonArrays | Syntax::JsonObjects)
    }
}

/// How a text departs from what Soufflé reads and writes. By default it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habits {
    /// What would be an error is read where it has one meaning: a padded number, `3.0`, a comment, a blank line.
    pub is_lenient: bool,
    /// The text is a table whose form was guessed, so a line that looks like a comment or a gap is not simply a row.
    pub is_guessed: bool,
    /// Whether the lines that start with `#` are skipped, if that is said.
    pub comments: Option<bool>,
    /// A line that looks like a comment is an error, if it would do as a row.
    pub doubts_comments: bool,
    /// Whether the lines that have no values are skipped, if that is said.
    pub skips_empty: Option<bool>,
    /// Quotes are data, but a field that starts as if it needed them is an error.
    pub doubts_quotes: bool,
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
pub struct Found {
    /// The names of the fields, if they have any.
    pub names: Vec<String>,
    /// The fields that no column is read from, as a message lists them.
    pub ignored: Option<Arc<str>>,
    /// What is not sure about the way in which they were matched to the columns.
    pub doubt: Option<crate::Doubt>,
    /// The line that names them, which a file that was put together from several has again.
    pub(crate) header: Option<Vec<u8>>,
    /// The columns whose fields are marked as UUIDs.
    #[cfg(feature = "arrow")]
    pub(crate) uuids: Vec<usize>,
}

/// How rows are laid out.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The columns. A reader of lines ignores any further fields.
    pub fields: Vec<FieldKind>,
    /// The name of each.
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
    pub habits: Habits,
    /// What a reader has learnt about the fields.
    pub found: Box<Found>,
}

impl Layout {
    /// Plain lines of 64-bit values, with no header.
    pub fn plain(fields: Vec<FieldKind>, delimiter: impl Into<Vec<u8>>) -> Self {
        Layout {
            names: (0..fields.len()).map(|column| column.to_string()).collect(),
            fields,
            sources: None,
            has_foreign_sources: false,
            is_counted: false,
            unread: Vec::new(),
            shapes: Arc::default(),
            syntax: Syntax::Plain,
            delimiter: delimiter.into(),
            headers: false,
            is_narrow: false,
            has_fixed_digits: false,
            habits: Habits::default(),
            found: Box::default(),
        }
    }

    /// The field of a line that a column is read from.
    pub(crate) fn source(&self, column: usize) -> usize {
        self.sources.as_ref().map_or(column, |sources| sources[column])
    }

    /// The columns that are read, each with its field.
    #[cfg(feature = "arrow")]
    pub(crate) fn read_columns(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.fields.len())
            .filter(|column| !self.unread.contains(column))
            .map(|column| (column, self.source(column)))
    }

    /// The fields that a line must have.
    pub(crate) fn width(&self) -> usize {
        let after_last = |sources: &Vec<usize>| sources.iter().max().map_or(0, |last| last + 1);
        self.sources.as_ref().map_or(self.fields.len(), after_last).max(self.habits.width.unwrap_or(0))
    }

    /// What a field of a line holds, if a column is read from it.
    pub(crate) fn kind_of_field(&self, field: usize) -> Option<FieldKind> {
        (0..self.fields.len()).find(|&column| self.source(column) == field).map(|column| self.fields[column])
    }

    /// Whether a newline may be inside a field, so that rows cannot be found from the middle of a file.
    pub(crate) fn rows_span_lines(&self) -> bool {
        self.syntax == Syntax::Quoted && (self.has_symbols() || self.habits.width != Some(self.fields.len()))
    }

    /// Whether the rows are JSON that is not cut at the ends of lines.
    pub(crate) fn json_spans_lines(&self) -> bool {
        self.syntax.is_json_array() || self.habits.is_json_stream
    }

    /// Whether a column may hold any text.
    pub(crate) fn has_symbols(&self) -> bool {
        self.fields.iter().any(|kind| kind.has_bytes())
    }

    /// Whether a column is a record or algebraic.
    pub fn has_shapes(&self) -> bool {
        self.fields.iter().any(|kind| matches!(kind, FieldKind::Enum(_) | FieldKind::Nested(_)))
    }
}
