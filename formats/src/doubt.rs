//! What may be a mistake in a file, and does not stop its reading. Each message ends with the way out.

/// A line that may not be read as it was meant. The text of a line is in quotes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    /// The line goes on after its last column.
    #[error("the line has more fields than the {0} of a row; surplus fields are ignored")]
    Surplus(usize),
    /// A comment, a title or a blank line could be a row.
    #[error("the line {0} is skipped, but could be a row; if it is one, put its first field in quotes")]
    SkippedRow(String),
    /// A header does not have the names of the columns.
    #[error(
        "the line {0} is taken for a header, but does not name the columns, so they are read in order; \
         `headers=true` and `columns` on `.input` settle that"
    )]
    OtherNames(String),
    /// The same for a format that always has names, which are listed.
    #[error(
        "the fields {0} do not have the names of the columns, so they are read in order; rename them, or pick them \
         with `columns` on `.input`"
    )]
    FieldsInOrder(String),
    /// The first row of a table that has a null, which Soufflé reads without an error.
    #[error(
        "row {0} has a NULL, which is read as the empty symbol; fill such values in, or leave their rows out in a view"
    )]
    NullAsEmpty(u64),
    /// A line has only empty fields.
    #[error("the line {0} is skipped, but could be a row whose values are all missing; if it is none, remove it")]
    EmptyRow(String),
    /// The start of a text is all comments.
    #[error("the start of the file has no row, so a header or a delimiter cannot be told; remove some of its comments")]
    NoRowInHead,
    /// The names of a header are values too.
    #[error("the line {0} is taken for a header, but could be a row; `headers=true` or `headers=false` settles that")]
    HeaderLikeRow(String),
    /// A row looks like a header.
    #[error("the line {0} is read as a row, but looks like a header; if it is one, give `.input` `headers=true`")]
    HeaderAsRow(String),
    /// A header that is skipped has the columns in another order.
    #[error("the header {0} names the columns in another order, but they are read in order; `columns` changes that")]
    UnreadHeader(String),
    /// A row looks like a comment.
    #[error("the line {0} is read as a row, but looks like a comment; with `IO=tsv`, comments are skipped")]
    CommentAsRow(String),
    /// The last line is the empty symbol.
    #[error("the blank line is read as the empty symbol; with `IO=tsv`, blank lines are skipped")]
    BlankAsRow,
    /// All symbols of a column are in quotes.
    #[error("the quotes in {0} are read as part of the symbols; `rfc4180=true` on `.input` takes them off")]
    QuotesAsData(String),
    /// Only some are.
    #[error("the quotes in {0} are taken off; `rfc4180=false` on `.input` keeps them")]
    QuotesTakenOff(String),
    /// Each line is one symbol.
    #[error("the line {0} is read as one symbol, but looks like several fields; `delimiter` on `.input` splits it")]
    Unsplit(String),
    /// Bytes are kept as they are.
    #[error("the line is not UTF-8, and its bytes are kept; `encoding=\"windows-1252\"` on `.input` converts them")]
    NotUtf8,
    /// They are converted.
    #[error("the file is not UTF-8, so it is read as Windows-1252; `encoding` on `.input` names another")]
    Windows1252,
}
