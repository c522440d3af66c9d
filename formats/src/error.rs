//! What can go wrong with a fact file.

use std::path::{Path, PathBuf};

use draupnir_ir::counted;

use crate::{Ambiguity, FieldKind, ReadWarning, scalar};

/// The longest line that is read. It keeps a file that is no text from filling the memory.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// An error of the embedding program.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The system refused a call on a file.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {source}", path.display())]
pub struct IoError {
    /// What was tried.
    pub action: &'static str,
    /// The file.
    pub path: PathBuf,
    /// The system's reason.
    pub source: std::io::Error,
}

impl IoError {
    pub(crate) fn new(action: &'static str, path: &Path, source: std::io::Error) -> Self {
        Self { action, path: path.to_owned(), source }
    }
}

/// The refusal of a build that was made without some format.
#[cfg(not(all(feature = "parquet", feature = "sqlite", feature = "zstd")))]
pub(crate) fn lacks_feature(feature: &str) -> std::io::Error {
    std::io::Error::new(std::io::ErrorKind::Unsupported, format!("this build lacks the feature `{feature}`"))
}

/// Why a file was not read to its end.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// A read failed.
    #[error(transparent)]
    Io(#[from] IoError),
    /// The embedding program could not give the rows.
    #[error("{0}")]
    Source(Cause),
    /// A line is no row.
    #[error(transparent)]
    Line(BadLine),
    /// The columns of a table do not suit the relation.
    #[error("in {}, {problem}", path.display())]
    Columns {
        /// The file.
        path: PathBuf,
        /// What is wrong.
        problem: Problem,
    },
    /// A row of a table has a bad value.
    #[error("row {row} in {}: {problem}", path.display())]
    Row {
        /// The file.
        path: PathBuf,
        /// The row, from 1.
        row: u64,
        /// What is wrong.
        problem: Problem,
    },
}

/// The first line of a file that is no row, or one that gives a warning.
#[derive(Debug, thiserror::Error)]
#[error("{}:{line}:{column}: {problem}", path.display())]
pub struct BadLine {
    /// The file.
    pub path: PathBuf,
    /// The line, from 1.
    pub line: u64,
    /// The byte in that line where the problem starts, from 1.
    pub column: usize,
    /// What is wrong.
    pub problem: Problem,
}

/// A problem, and its place in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BadField {
    pub line_start: usize,
    pub start: usize,
    pub problem: Problem,
}

impl BadField {
    /// A problem at any place in a text.
    pub fn at(text: &[u8], start: usize, problem: impl Into<Problem>) -> Self {
        let line_start = memchr::memrchr(b'\n', &text[..start]).map_or(0, |newline| newline + 1);
        Self { line_start, start, problem: problem.into() }
    }
}

/// What is wrong with a line. Fields count from 0 here, and from 1 in messages.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// A field is no value of its kind.
    #[error("field {} is {value}, which {}", field + 1, cause.describe(kind.primitive()))]
    Value {
        /// Which field.
        field: usize,
        /// What it should hold.
        kind: FieldKind,
        /// What it holds, quoted.
        value: String,
        /// Why that will not do.
        cause: scalar::Invalid,
    },
    /// A field is no record or branch of its type.
    #[error("field {} is no `{shape}`: expected {expected}, found {found}", field + 1)]
    Nested {
        /// Which field.
        field: usize,
        /// The name of the type.
        shape: String,
        /// What could have come next.
        expected: String,
        /// The rest of the field, quoted.
        found: String,
    },
    /// A field that starts with a quote does not end with one.
    #[error("field {} must end at its closing quote: {value}", field + 1)]
    Quotes {
        /// Which field.
        field: usize,
        /// The row from that field on, quoted.
        value: String,
    },
    /// A field in quotes goes on over more lines than can be held.
    #[error("a quote that opens in this line is not closed within what fits in memory")]
    OpenQuote,
    /// The text is no JSON, or not that of the rows.
    #[error("expected {expected}, found {found}")]
    Json {
        /// What could have come next.
        expected: String,
        /// The rest of the line, quoted.
        found: String,
    },
    /// The line ends early.
    #[error("the line {text} has only {found} of {expected} fields")]
    TooFewFields {
        /// The line, quoted.
        text: String,
        /// How many fields it has.
        found: usize,
        /// How many a row has.
        expected: usize,
    },
    /// The line is empty, which only a row of one symbol or of no fields can be.
    #[error("the line is blank")]
    Blank,
    /// The line goes on after the fields that the other lines have.
    #[error("the line {text} has more than {}", counted(*expected, "field"))]
    TooManyFields {
        /// The line, quoted.
        text: String,
        /// How many a row has.
        expected: usize,
    },
    /// The file can be read in two ways.
    #[error(transparent)]
    Ambiguous(#[from] Ambiguity),
    /// A warning, which does not stop the reading.
    #[error(transparent)]
    Warning(#[from] ReadWarning),
    /// Soufflé's text has no LF but a CR before its end, or a table has a CR outside quotes among lines that end with LF.
    #[error("a line ends with a bare CR, where LF or CR LF is expected")]
    BareCarriageReturn,
    /// A delimiter with a comma does not split inside `[ ]`, so they have to pair up.
    #[error("field {} has unbalanced square brackets: {value}", field + 1)]
    Brackets {
        /// Which field.
        field: usize,
        /// The line from that field on, quoted.
        value: String,
    },
    /// A field has no value at all.
    #[error("field {} is null, and a relation has no such value", field + 1)]
    Null {
        /// Which field.
        field: usize,
    },
    /// The fields have names, of which none is that of a column, and they cannot be taken in order either.
    #[error("no field is named `{name}`; the names are {found}")]
    MissingName {
        /// The column.
        name: String,
        /// The names of the fields, quoted.
        found: String,
    },
    /// Several fields have the name of a column, or one has that of several.
    #[error("it is not clear which field is `{name}`; the names are {found}")]
    RepeatedName {
        /// The column.
        name: String,
        /// The names of the fields, quoted.
        found: String,
    },
    /// A value of the embedding program has another structure than its row or its column.
    #[error("{}{cause}", field.map_or(String::new(), |field| format!("field {} does not fit: ", field + 1)))]
    Given {
        /// Which field, unless it is the whole row.
        field: Option<usize>,
        /// How they differ.
        cause: String,
    },
    /// A table lacks a field that is picked by its number.
    #[error("there {} only {found} of {expected} fields", if *found == 1 { "is" } else { "are" })]
    TooFewColumns {
        /// How many it has.
        found: usize,
        /// How many are needed.
        expected: usize,
    },
    /// A field of a table has a type whose values are never those of its column.
    #[error("the field `{name}` has the type {found}, which the column `{column}` cannot take")]
    Type {
        /// The name of the field.
        name: String,
        /// The field's type, as Arrow calls it.
        found: String,
        /// The column.
        column: String,
    },
    /// The line is longer than [`MAX_LINE_BYTES`].
    #[error("the row is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20)]
    TooLong,
    /// The file is what this says.
    #[error("the file is {0}, and cannot be read as text")]
    NoText(&'static str),
    /// The line, here in quotes, is in another encoding.
    #[error("the line {0} is not UTF-8")]
    NotUtf8(String),
    /// The line, here in quotes, is not in the encoding that was given or marked.
    #[error("the line {0} has bytes that are no character in the file's encoding")]
    NoCharacter(String),
}

impl Problem {
    /// The field that is to blame, if one is.
    pub fn field(&self) -> Option<usize> {
        match self {
            Self::Value { field, .. } | Self::Brackets { field, .. } => Some(*field),
            Self::Nested { field, .. } | Self::Quotes { field, .. } | Self::Null { field } => Some(*field),
            Self::Given { field, .. } => *field,
            _ => None,
        }
    }
}
