//! How the profile's values are spelt in JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};
use serde_json::ser::{CompactFormatter, Formatter};

/// An index from 0, which is written as an id from 1, such as `R1`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct JsonId<const LETTER: char>(pub usize);

impl<const LETTER: char> Serialize for JsonId<LETTER> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("{LETTER}{}", self.0 + 1))
    }
}

/// Writes a value as it is serialised, and a line feed.
pub(super) fn write(value: &impl Serialize, is_embedded: bool, out: &mut impl Write) -> io::Result<()> {
    let formatter = ProfileFormatter { is_embedded, open_lists: 0 };
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, formatter))?;
    writeln!(out)
}

/// Compact JSON that has each entry of an outermost list on a line of its own.
struct ProfileFormatter {
    /// Whether the JSON is inside HTML. Then each `<` is escaped, so that no string can end the element or open a comment.
    is_embedded: bool,
    open_lists: usize,
}

impl Formatter for ProfileFormatter {
    /// Every float is a number of seconds. Sums leave digits below a nanosecond, which are dropped.
    fn write_f64<W: ?Sized + Write>(&mut self, out: &mut W, seconds: f64) -> io::Result<()> {
        CompactFormatter.write_f64(out, (seconds * 1e9).round() / 1e9)
    }

    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        match self.is_embedded && text.contains('<') {
            true => out.write_all(text.replace('<', "\\u003c").as_bytes()),
            false => out.write_all(text.as_bytes()),
        }
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        CompactFormatter.begin_array_value(out, is_first)?;
        self.open_lists += 1;
        if self.open_lists == 1 { out.write_all(b"\n") } else { Ok(()) }
    }

    fn end_array_value<W: ?Sized + Write>(&mut self, _: &mut W) -> io::Result<()> {
        self.open_lists -= 1;
        Ok(())
    }
}
