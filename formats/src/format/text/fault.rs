//! Where in a file a problem is. Lines are counted on the way in a stream, and in a regular file only to report one.

use std::io;
use std::path::Path;

use memchr::{memchr_iter, memrchr};

use crate::error::BadField;
use crate::{BadLine, IoError, Problem};

/// Why a thread stopped before the end of a text.
pub(super) enum TextAbort {
    Consumer(draupnir_cursors::Error),
    Fault(Fault),
}

/// Where in the file some text starts.
#[derive(Clone, Copy)]
pub(super) struct FilePosition {
    pub offset: u64,
    /// The lines before the text, if they were counted on the way.
    pub lines_before: Option<u64>,
    /// The bytes of the text's first line that come before it.
    pub column: usize,
}

impl FilePosition {
    /// The position of the first line.
    pub const START: Self = FilePosition { offset: 0, lines_before: Some(0), column: 0 };

    /// Where the text after this one starts.
    pub fn after(self, text: &[u8]) -> Self {
        FilePosition {
            offset: self.offset + text.len() as u64,
            lines_before: self.lines_before.map(|lines| lines + count_lines(text)),
            column: memrchr(b'\n', text).map_or(self.column + text.len(), |newline| text.len() - newline - 1),
        }
    }

    /// Places a problem that was found in the text that starts here.
    pub fn place(self, text: &[u8], bad: BadField) -> Fault {
        let column = bad.start - bad.line_start + if bad.line_start == 0 { self.column } else { 0 };
        Fault { at: FilePosition { column, ..self.after(&text[..bad.line_start]) }, problem: Ok(bad.problem) }
    }

    /// Stops at a problem that was found in the text that starts here.
    pub fn blame(self, text: &[u8], bad: BadField) -> TextAbort {
        TextAbort::Fault(self.place(text, bad))
    }

    /// Stops at a read that failed here.
    pub fn unreadable(self, error: io::Error) -> TextAbort {
        TextAbort::Fault(Fault { at: self, problem: Err(error) })
    }
}

/// A problem with a line, or a read that failed.
pub(super) struct Fault {
    /// The offset is that of the line, and the column that of the problem.
    pub at: FilePosition,
    problem: io::Result<Problem>,
}

impl Fault {
    /// `count_lines` says how many lines end before an offset.
    pub fn locate(self, path: &Path, count_lines: impl FnOnce(u64) -> io::Result<u64>) -> Result<BadLine, IoError> {
        let unreadable = |source| IoError::new("read", path, source);
        let problem = self.problem.map_err(unreadable)?;
        let line = self.at.lines_before.map_or_else(|| count_lines(self.at.offset), Ok).map_err(unreadable)? + 1;
        Ok(BadLine { path: path.to_owned(), line, column: self.at.column + 1, problem })
    }

    pub fn keep_if_earlier(self, first: &mut Option<Fault>) {
        if first.as_ref().is_none_or(|first| self.at.offset < first.at.offset) {
            *first = Some(self);
        }
    }
}

pub(super) fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}
