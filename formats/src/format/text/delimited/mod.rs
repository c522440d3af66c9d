//! Parses lines of delimited fields, with or without quotes.

mod fields;
mod lines;
mod separators;
mod windows;

pub(super) use fields::Splitter;
use lines::LineParser;
use windows::WindowParser;
pub(super) use windows::longest_window;

use crate::Layout;
use crate::batch::BatchBuilder;
use crate::error::BadField;

/// The fast parser for the windows that it accepts, and the general one for the others.
pub(super) struct DelimitedParser<'a> {
    windows: WindowParser<'a>,
    lines: LineParser<'a>,
}

impl<'a> DelimitedParser<'a> {
    /// The memory that a parser holds.
    pub const BYTES: usize = windows::STARTS * size_of::<u16>();

    pub fn new(layout: &'a Layout) -> Self {
        Self { windows: WindowParser::new(layout), lines: LineParser::new(layout) }
    }

    /// Replaces the rows of the columns with those from an offset on that fit, and returns where it stopped.
    pub fn fill(&mut self, text: &[u8], mut at: usize, columns: &mut BatchBuilder) -> Result<usize, BadField> {
        columns.clear();
        while at < text.len() && columns.room() > 0 {
            let end = windows::window_end(text, at);
            let fast = self.windows.parse(text, at..end, columns);
            at = fast.map_or_else(|| self.lines.parse(text, at..end, columns), Ok)?;
        }
        Ok(at)
    }
}
