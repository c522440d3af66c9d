//! The fast parser: finds all separators of a few kilobytes at once, then converts one column at a time.
//!
//! It takes windows whose lines all have the same number of fields, with a delimiter of one byte and no quotes, comments
//! or padding. It declines any other window and any that has a bad field, and leaves those to the general parser.

use std::ops::Range;

use draupnir_cursors::Word;
use memchr::{memchr, memchr_iter, memchr2, memrchr};

use super::separators;
use crate::batch::{BatchBuilder, place};
use crate::error::BadField;
use crate::format::text::without_byte_order_mark;
use crate::scalar::{self, plain_decimal, plain_number};
use crate::{FieldKind, Layout, ReadWarning, Syntax};

/// A window, its separators and its values stay in a first-level cache of 32 KiB.
const WINDOW: usize = 8 << 10;

/// The room for the starts of the fields of a window.
pub(super) const STARTS: usize = 1 + WINDOW + separators::SLACK;

/// Where the window that starts at `start` ends: after the lines that fit, or else after the first.
pub(super) fn window_end(text: &[u8], start: usize) -> usize {
    let rest = &text[start..];
    let newline = memrchr(b'\n', &rest[..rest.len().min(WINDOW)]).or_else(|| memchr(b'\n', rest));
    newline.map_or(text.len(), |newline| start + newline + 1)
}

/// The length of the longest window of a text. No line is longer, and it is found without a look at each.
pub fn longest_window(text: &[u8]) -> usize {
    let mut longest = 0;
    let mut start = 0;
    while start < text.len() {
        let end = window_end(text, start);
        longest = longest.max(end - start);
        start = end;
    }
    longest
}

pub(super) struct WindowParser<'a> {
    layout: &'a Layout,
    /// Where each field of the window starts, and then where the window ends.
    starts: Vec<u16>,
}

impl<'a> WindowParser<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, starts: vec![0; STARTS] }
    }

    /// Parses the lines in a range of the text while there is room, and returns where it stopped, unless it declines.
    pub fn parse(&mut self, text: &[u8], lines: Range<usize>, columns: &mut BatchBuilder) -> Option<usize> {
        let base = lines.start;
        let (width, line_count) = self.split(&text[lines])?;
        let rows = line_count.min(columns.room());
        let text = &text[base..];
        for (column, &kind) in self.layout.fields.iter().enumerate() {
            let source = self.layout.source(column);
            let fields =
                ColumnFields { kind, text, starts: &self.starts[source..], width, ends_line: source + 1 == width };
            let out = &mut columns.spare(column)[..rows];
            match kind {
                FieldKind::Number => fields.convert(out, move |start, end| plain_number(text, start, end)),
                FieldKind::Unsigned => fields.convert(out, move |start, end| plain_decimal(text, start, end)),
                FieldKind::Float => fields.convert(out, |_, _| None),
                FieldKind::Symbol => fields.convert(out, move |start, end| Some(place(base + start, base + end))),
                FieldKind::Enum(_) | FieldKind::Nested(_) => None,
            }?;
            if self.layout.is_narrow && kind != FieldKind::Symbol {
                for word in out {
                    *word = scalar::narrow(Ok(*word), kind.primitive()).ok()?;
                }
            }
        }
        let arity = self.layout.fields.len();
        if (1..width).contains(&arity) && self.layout.sources.is_none() && self.layout.text_options.width.is_none() {
            let start = base + usize::from(self.starts[arity]);
            columns.warning.get_or_insert(BadField {
                line_start: base,
                start,
                problem: ReadWarning::Surplus(arity).into(),
            });
        }
        columns.advance(rows);
        Some(base + usize::from(self.starts[rows * width]))
    }

    /// Finds the fields. Returns how many each line has, and the number of lines.
    fn split(&mut self, window: &[u8]) -> Option<(usize, usize)> {
        let [delimiter] = self.layout.delimiter[..] else { return None };
        if window.len() > WINDOW || !window.ends_with(b"\n") || matches!(delimiter, b'\r' | b'\n') {
            return None;
        }
        let text_options = &self.layout.text_options;
        let has = |byte: u8| memchr(byte, window).is_some();
        let has_quoting = match self.layout.syntax {
            Syntax::Quoted => has(b'"'),
            _ => delimiter == b',' && memchr2(b'[', b']', window).is_some(),
        };
        let is_padded =
            text_options.is_padded && self.layout.has_symbols() && has(b' ') || text_options.is_spaced && has(b'\t');
        if has_quoting || is_padded || text_options.has_decimal_comma {
            return None;
        }
        let (fields, lines) = separators::find(window, delimiter, &mut self.starts[1..]);
        let width = fields / lines;
        // If every `width`th separator is a newline, none is left over to be anywhere else.
        let mut line_ends = self.starts[width..=fields].iter().step_by(width);
        let regular = width * lines == fields && line_ends.all(|&end| window[usize::from(end) - 1] == b'\n');
        let is_wide_enough =
            width == self.layout.width() || width > self.layout.width() && text_options.width.is_none();
        (regular && is_wide_enough && !self.has_odd_lines(window, &self.starts[..fields], width))
            .then_some((width, lines))
    }

    /// Whether some line is not simply the fields between its separators, which start at these offsets.
    fn has_odd_lines(&self, window: &[u8], starts: &[u16], width: usize) -> bool {
        let layout @ Layout { text_options, .. } = self.layout;
        let rests = |step: usize| starts.iter().step_by(step).map(|&at| &window[usize::from(at)..]);
        let starts_field = |byte: u8| memchr(byte, window).is_some() && rests(1).any(|rest| rest[0] == byte);
        let has_bare_return = || memchr_iter(b'\r', window).any(|at| window[at + 1] != b'\n');
        let may_skip = |line: &[u8]| line[0] == b'#' || line[0] == layout.delimiter[0] || line[0].is_ascii_whitespace();
        let is_header = |header: &Vec<u8>| {
            let rests = rests(width).map(without_byte_order_mark);
            rests.filter_map(|line| line.strip_prefix(&header[..])).any(|rest| rest[0].is_ascii_whitespace())
        };
        // A number refuses a comment, a gap and a header itself.
        let is_checked = !layout.takes_any_text(0);
        let skips =
            text_options.is_guessed || text_options.comments == Some(true) || text_options.skips_empty == Some(true);
        !is_checked && (skips && rests(width).any(may_skip) || layout.found.header.as_ref().is_some_and(is_header))
            || text_options.is_spaced && rests(1).any(|rest| rest[0].is_ascii_whitespace())
            || text_options.is_guessed && has_bare_return()
            || text_options.guards_formulas && starts_field(b'\'')
            || text_options.refuses_quotes && starts_field(b'"')
    }
}

/// The fields of one column.
struct ColumnFields<'a> {
    kind: FieldKind,
    text: &'a [u8],
    starts: &'a [u16],
    width: usize,
    ends_line: bool,
}

impl ColumnFields<'_> {
    /// `plain` gives the word between two offsets if that is quick. The other fields are parsed as numbers of the kind.
    /// A loop in a function of its own has the registers to itself.
    #[inline(never)]
    fn convert(self, out: &mut [Word], plain: impl Fn(usize, usize) -> Option<Word>) -> Option<()> {
        for (word, bounds) in out.iter_mut().zip(self.starts.windows(2).step_by(self.width)) {
            let start = usize::from(bounds[0]);
            let mut end = usize::from(bounds[1]) - 1;
            if self.ends_line && end > start && self.text[end - 1] == b'\r' {
                end -= 1;
            }
            *word = plain(start, end).or_else(|| any_number(self.kind, &self.text[start..end]))?;
        }
        Some(())
    }
}

/// The word of a number in any form. It declines an integer that a float may round.
#[inline(never)]
fn any_number(kind: FieldKind, text: &[u8]) -> Option<Word> {
    let is_exact = |&word: &Word| kind != FieldKind::Float || !scalar::is_rounded_integer(text, word);
    scalar::field(kind, text).ok().filter(is_exact)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::lines::LineParser;
    use super::*;

    fn field(kind: FieldKind) -> BoxedStrategy<String> {
        let usual = match kind {
            FieldKind::Number => (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| (bits >> shift).to_string()).boxed(),
            FieldKind::Unsigned => {
                (any::<u64>(), 0..64u32).prop_map(|(bits, shift)| (bits >> shift).to_string()).boxed()
            }
            FieldKind::Float => any::<f32>().prop_map(|value| format!("{value:e}")).boxed(),
            _ => (0..90usize).prop_map(|length| "é".repeat(length)).boxed(),
        };
        let odd = ["", "-", "+7", " 7", "7 ", "1:", "/1", "0x1f", "1\t2", "1\n2", "\r", "[1,2]", "9223372036854775808"];
        let odd = [&odd[..], &["#", "# a", "#a", "\"a\"", "\"7\"", "a b", " ", "3.0", "'=a", "\"a", "a\rb"]].concat();
        let long = ["-9223372036854775808", "18446744073709551616", "000000000000000000001", "12345678x", "1é"];
        prop_oneof![30 => usual, 1 => prop::sample::select([&odd[..], &long].concat()).prop_map(String::from)].boxed()
    }

    fn file() -> impl Strategy<Value = (Layout, String)> {
        let kind = prop::sample::select(&[FieldKind::Number, FieldKind::Unsigned, FieldKind::Float, FieldKind::Symbol]);
        let delimiter = prop::sample::select(&["\t", ",", "-", " "]);
        let newline = prop::sample::select(&["\n", "\r\n", "\tsurplus\n"]);
        let dialect = (prop::collection::vec(kind, 0..5), delimiter, newline, any::<[bool; 3]>());
        dialect.prop_flat_map(|(fields, delimiter, newline, [is_guessed, is_quoted, is_padded])| {
            let row: Vec<_> = fields.iter().map(|&kind| field(kind)).collect();
            let mut layout = Layout::plain(fields, delimiter);
            layout.syntax = if is_quoted { Syntax::Quoted } else { Syntax::Plain };
            if is_guessed && !layout.fields.is_empty() {
                let is_spaced = delimiter == " ";
                let width = Some(layout.fields.len());
                layout.text_options = crate::TextOptions {
                    is_lenient: true,
                    is_guessed,
                    guards_formulas: true,
                    refuses_quotes: !is_quoted,
                    is_padded,
                    is_spaced,
                    width,
                    ..layout.text_options
                };
            }
            prop::collection::vec(row, 1..10).prop_map(move |rows| {
                (layout.clone(), rows.iter().map(|row| row.join(delimiter) + newline).collect::<String>())
            })
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn what_it_accepts_the_general_parser_reads_the_same((layout, text) in file(), room in 1..12usize) {
            let text = text.as_bytes();
            let arity = layout.fields.len();
            let mut fast = BatchBuilder::new(&layout, room);
            let mut general = BatchBuilder::new(&layout, room);
            if let Some(end) = WindowParser::new(&layout).parse(text, 0..text.len(), &mut fast) {
                prop_assert_eq!(LineParser::new(&layout).parse(text, 0..text.len(), &mut general).ok(), Some(end));
                prop_assert_eq!(&fast.warning, &general.warning);
                let fast = fast.batch(text);
                let general = general.batch(text);
                prop_assert_eq!(fast.rows(), general.rows());
                for column in 0..arity {
                    prop_assert_eq!(fast.words(column), general.words(column));
                }
            }
        }
    }

    #[test]
    fn the_longest_window_is_a_long_line_or_else_small() {
        let short = "abc\n".repeat(10_000);
        assert_eq!(longest_window(short.as_bytes()), WINDOW);
        let long = "x".repeat(3 * WINDOW);
        assert_eq!(longest_window(format!("{short}{long}\n{short}").as_bytes()), 3 * WINDOW + 1);
        assert_eq!(longest_window(format!("{short}{long}").as_bytes()), 3 * WINDOW);
    }

    #[test]
    fn it_accepts_ordinary_lines() {
        let layout = Layout::plain(vec![FieldKind::Number, FieldKind::Symbol], "\t");
        for line in ["123456\tabc\n", "-1\t\r\n", "1\ta\tsurplus\n"] {
            let text = line.repeat(100);
            let end =
                WindowParser::new(&layout).parse(text.as_bytes(), 0..text.len(), &mut BatchBuilder::new(&layout, 100));
            assert_eq!(end, Some(text.len()));
        }
    }
}
