//! What the caller says about a program's text.

/// The width of `number`, `unsigned` and `float`.
///
/// A value is a 64-bit word either way. At 32 bits it is one that the narrower type holds too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WordSize {
    /// `i32`, `u32` and binary32.
    Bits32,
    /// `i64`, `u64` and binary64.
    #[default]
    Bits64,
}

/// The settings of the checks.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The width of numbers.
    pub word_size: WordSize,
    /// Keys and values that count as `.pragma`s, and win over those of the text. `legacy` is one.
    pub pragmas: Vec<(String, String)>,
}
