//! Keeps a spreadsheet from running a symbol of a CSV or TSV file as a formula.
//!
//! The writer puts a `'` before such a symbol, and the reader takes it off. A symbol that already looks guarded gets one more
//! `'`, so that every symbol reads back as it was.

/// Where a writer guards symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// Nowhere.
    Off,
    /// At the start of a symbol, which [`unguarded`] undoes.
    Start,
    /// Also inside a symbol, wherever a spreadsheet that takes another delimiter would start a cell. No reader undoes that.
    Everywhere,
}

impl Guard {
    /// Appends a symbol. Some spreadsheets split at `;` whatever the quotes, and text with no quotes is split at more.
    pub(crate) fn print(self, mut symbol: &[u8], has_quotes: bool, out: &mut Vec<u8>) {
        let ends_cell = |byte: &u8| *byte == b';' || !has_quotes && b"\t\n\r,".contains(byte);
        while !symbol.is_empty() {
            out.extend((self != Self::Off && needs_guard(symbol)).then_some(b'\''));
            let cell = (self == Self::Everywhere).then(|| symbol.iter().position(ends_cell)).flatten();
            out.extend_from_slice(symbol.split_off(..cell.map_or(symbol.len(), |at| at + 1)).unwrap_or_default());
        }
    }
}

/// Whether a symbol is written with a `'` in front. Some spreadsheets skip blanks first, and some take full-width signs.
#[inline]
pub fn needs_guard(symbol: &[u8]) -> bool {
    let rest = without_leading(b' ', without_leading(b'\'', symbol));
    match rest {
        [b'=' | b'@' | b'\t' | b'\r' | b'\n', ..] => true,
        [b'+' | b'-', ..] => !is_decimal(rest),
        [0xef, ..] => ["＝", "＋", "－", "＠"].iter().any(|sign| rest.starts_with(sign.as_bytes())),
        _ => false,
    }
}

/// The symbol that a field stands for.
#[inline]
pub fn unguarded(field: &[u8]) -> &[u8] {
    field.strip_prefix(b"'").filter(|symbol| needs_guard(symbol)).unwrap_or(field)
}

#[inline]
fn without_leading(byte: u8, text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|&&other| other == byte).count()..]
}

/// Whether a spreadsheet shows the text as a number, as it does `-5` and `+1.5e3`.
fn is_decimal(text: &[u8]) -> bool {
    text.last().is_some_and(u8::is_ascii_digit) && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}
