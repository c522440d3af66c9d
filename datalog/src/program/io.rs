//! Where the rows of a relation come from and go, and in what form.

use crate::Span;

/// An `.input` or `.output` directive, with its parameters understood.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Io {
    /// Where the rows come from or go.
    pub place: Place,
    /// The `name` parameter, or else the relation's name.
    pub name: String,
    /// What separates fields. Never empty.
    pub delimiter: Vec<u8>,
    /// Whether a first line names the columns.
    pub headers: bool,
    /// The relation's name in the directive.
    pub span: Span,
}

/// Where a directive reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A file, relative to the folder of facts or of outputs. The default name is filled in.
    File(String),
    /// Standard output. Only for `.output`.
    Stdout,
}
