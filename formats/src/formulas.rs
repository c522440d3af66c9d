//! Keeps a spreadsheet from running a symbol of a CSV or TSV file as a formula.
//!
//! The writer puts a `'` before such a symbol, and the reader takes it off. A symbol that already looks guarded gets one more
//! `'`, so that every symbol reads back as it was.

/// Whether a symbol is written with a `'` in front.
#[inline]
pub fn needs_guard(symbol: &[u8]) -> bool {
    let rest = &symbol[symbol.iter().take_while(|&&byte| byte == b'\'').count()..];
    matches!(rest.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n')) && !is_decimal(rest)
}

/// The symbol that a field stands for.
#[inline]
pub fn unguarded(field: &[u8]) -> &[u8] {
    field.strip_prefix(b"'").filter(|symbol| needs_guard(symbol)).unwrap_or(field)
}

/// Whether a spreadsheet shows the text as a number, as it does `-5` and `+1.5e3`.
fn is_decimal(text: &[u8]) -> bool {
    text.last().is_some_and(u8::is_ascii_digit) && str::from_utf8(text).is_ok_and(|text| text.parse::<f64>().is_ok())
}
