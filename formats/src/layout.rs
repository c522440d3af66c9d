//! The shape of a delimited text file.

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
}

/// How rows are laid out as lines.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The leading fields of each line. A reader ignores any that follow.
    pub fields: Vec<FieldKind>,
    /// What separates fields. Never empty.
    pub delimiter: Vec<u8>,
    /// Whether the first line names the columns.
    pub headers: bool,
}
