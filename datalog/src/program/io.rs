//! Where the rows of a relation come from and go, and in what form.

use crate::Span;

/// An `.input` or `.output` directive, with its parameters understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Io {
    /// Where the rows come from or go.
    pub place: Place,
    /// Who chose that.
    pub origin: Origin,
    /// Their form, unless that is left to the name of the file.
    pub format: Option<Format>,
    /// The `name` parameter, or else the relation's name.
    pub name: String,
    /// What separates fields, if that is said. Never empty.
    pub delimiter: Option<Vec<u8>>,
    /// Whether a first line names the columns, if that is said.
    pub headers: Option<bool>,
    /// Whether fields are quoted as in RFC 4180, if that is said.
    pub is_quoted: Option<bool>,
    /// The label of an input's encoding.
    pub encoding: Option<String>,
    /// Whether the floats of an input have a comma for a point.
    pub has_decimal_comma: bool,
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
    /// One of the feeds of rows that the caller gives.
    Given(usize),
    /// The caller reads the rows after the run.
    Kept,
}

/// Who has chosen the place of a directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Nobody: its file is named after the relation.
    Default,
    /// The program.
    Program,
    /// Whoever runs it. A file is then relative to the working directory.
    Caller,
}

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A line for each, as Soufflé has it.
    Facts,
    /// With commas, a header, and quotes where they are needed.
    Csv,
    /// With tabs, and quotes where they are needed.
    Tsv,
    /// A JSON object on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// Apache Arrow's IPC format.
    Arrow,
    /// A JSON array of arrays. An input may have objects too.
    JsonArrays,
    /// A JSON array of objects.
    JsonObjects,
    /// A table or a view in an SQLite database.
    Sqlite,
}

impl Format {
    /// What the name of its files ends in by default.
    pub fn extension(self) -> &'static str {
        match self {
            Format::Facts => "facts",
            Format::Csv => "csv",
            Format::Tsv => "tsv",
            Format::JsonLines => "jsonl",
            Format::Parquet => "parquet",
            Format::Arrow => "arrow",
            Format::JsonArrays | Format::JsonObjects => "json",
            Format::Sqlite => "sqlite",
        }
    }

    /// Whether it is text, which may be compressed as a whole.
    pub fn is_text(self) -> bool {
        !matches!(self, Format::Parquet | Format::Arrow | Format::Sqlite)
    }
}

impl Io {
    /// One with no parameters.
    pub fn new(place: Place, origin: Origin, name: String, span: Span) -> Self {
        let (format, delimiter, headers, is_quoted, encoding, has_decimal_comma, fields, compress) = Default::default();
        Io {
            place,
            origin,
            format,
            name,
            delimiter,
            headers,
            is_quoted,
            encoding,
            has_decimal_comma,
            fields,
            compress,
            span,
        }
    }

    /// Whether two outputs can share a file: as the same bytes of one relation, or as different tables of a database.
    pub fn can_share_with(&self, other: &Io, is_same_relation: bool) -> bool {
        let form = |io: &Io| (io.format, io.delimiter.clone(), io.headers, io.is_quoted, io.compress);
        let (has_same_form, are_tables) =
            (form(self) == form(other), [self.format, other.format] == [Some(Format::Sqlite); 2]);
        is_same_relation && has_same_form || are_tables && !self.name.eq_ignore_ascii_case(&other.name)
    }
}
