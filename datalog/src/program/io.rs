//! Where the rows of a relation come from and go, and in what form.

use crate::Span;

/// An `.input` or `.output` directive, with its parameters understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Io {
    /// Where the rows come from or go.
    pub place: Place,
    /// Their form.
    pub format: Format,
    /// The `name` parameter, or else the relation's name.
    pub name: String,
    /// What separates fields. Never empty.
    pub delimiter: Vec<u8>,
    /// Whether a first line names the columns.
    pub headers: bool,
    /// For each column, the field of a line that it is read from. None if they are in order.
    pub fields: Option<Vec<usize>>,
    /// Whether an output is compressed with gzip.
    pub compress: bool,
    /// The relation's name in the directive.
    pub span: Span,
}

/// Where a directive reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A file, relative to the folder of facts or of outputs. The default name is filled in.
    File(String),
    /// Standard input or standard output.
    Standard,
}

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line for each.
    Text,
    /// The same, with fields quoted as in RFC 4180.
    QuotedText,
    /// A JSON array of arrays. An input may have objects too.
    JsonArrays,
    /// A JSON array of objects.
    JsonObjects,
    /// A table or a view in an SQLite database.
    Sqlite,
}

impl Io {
    /// Whether two outputs can share a file: as the same bytes of one relation, or as different tables of a database.
    pub fn can_share_with(&self, other: &Io, is_same_relation: bool) -> bool {
        let has_same_form = (self.format, &self.delimiter, self.headers, self.compress)
            == (other.format, &other.delimiter, other.headers, other.compress);
        let are_tables = self.format == Format::Sqlite && other.format == Format::Sqlite;
        is_same_relation && has_same_form || are_tables && !self.name.eq_ignore_ascii_case(&other.name)
    }
}
