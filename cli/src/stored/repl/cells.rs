//! The cells of a table, which can be read back from a line that is copied off the screen.
//!
//! Two blanks or more separate cells. So a value is in quotes, with backslash escapes, if blanks or the terminal would hide a
//! part of it.

use crate::terminal;

/// The cell for a field of a TSV file.
pub fn show(field: &[u8]) -> String {
    let plain = terminal::inert(field);
    let is_hidden = plain.is_empty() || plain.trim() != plain || plain.contains("  ") || plain.as_bytes() != field;
    let text = match field {
        [b'"', inner @ .., b'"'] => undoubled(inner),
        _ if is_hidden => field.to_vec(),
        _ => return plain,
    };
    let mut cell = String::from('"');
    for piece in text.utf8_chunks() {
        for character in piece.valid().chars() {
            let bytes = character.to_string().into_bytes();
            match character.is_control() || matches!(character, '"' | '\\') {
                true => cell.extend(bytes.escape_ascii().map(char::from)),
                false => cell.push(character),
            }
        }
        cell.extend(piece.invalid().escape_ascii().map(char::from));
    }
    cell + "\""
}

fn undoubled(text: &[u8]) -> Vec<u8> {
    let mut is_second = false;
    let keeps = |byte: &u8| {
        is_second = *byte == b'"' && !is_second;
        *byte != b'"' || is_second
    };
    text.iter().copied().filter(keeps).collect()
}

/// The line of a TSV file for a line of a table. One blank separates cells too, if that gives as many as there are `columns`.
pub fn read(line: &str, columns: usize) -> Vec<u8> {
    if line.contains('\t') {
        return line.into();
    }
    let [wide, narrow] = ["  ", " "].map(|gap| fields(line, gap));
    let fields = if wide.len() != columns && narrow.len() == columns { narrow } else { wide };
    fields.join(&b'\t')
}

fn fields(line: &str, gap: &str) -> Vec<Vec<u8>> {
    let mut fields = Vec::new();
    let mut rest = line.trim();
    while !rest.is_empty() {
        let is_whole = |(_, after): &(_, &str)| after.is_empty() || after.starts_with(' ');
        let (field, after) = quoted(rest).filter(is_whole).unwrap_or_else(|| {
            let (cell, after) = rest.split_once(gap).unwrap_or((rest, ""));
            (cell.into(), after)
        });
        fields.push(field);
        rest = after.trim_start();
    }
    fields
}

/// The field for the cell in quotes that a text starts with, and the rest of that text.
fn quoted(text: &str) -> Option<(Vec<u8>, &str)> {
    let mut field = vec![b'"'];
    let mut rest = text.strip_prefix('"')?.as_bytes();
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some(([&field[..], b"\""].concat(), &text[text.len() - after.len()..])),
            [b'\\', b'x', high, low, after @ ..] => {
                (u8::from_str_radix(str::from_utf8(&[*high, *low]).ok()?, 16).ok()?, after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b'r', after @ ..] => (b'\r', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        field.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
        rest = after;
    }
}
