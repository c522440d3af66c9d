//! The texts of a program, and places in them.
//!
//! Holds each text whole and, once a place in it has been asked for, the offset of each of its lines.

use std::fmt;
use std::sync::OnceLock;

/// The UTF-8 byte order mark.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A range of bytes in one source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// Which source file.
    pub file: u32,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }
}

/// Where a span starts. It prints as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The name of the file.
    pub file: &'a str,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Named texts. The methods panic if they are given a file or a span of another `Sources`.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: Vec<u8>,
    line_starts: OnceLock<Vec<usize>>,
}

impl File {
    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let ends = self.text.iter().enumerate().filter(|&(_, &byte)| byte == b'\n');
            std::iter::once(0).chain(ends.map(|(offset, _)| offset + 1)).collect()
        })
    }
}

impl Sources {
    /// No texts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a text, less its byte order mark, and returns the id of its file.
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<Vec<u8>>) -> u32 {
        let mut text = text.into();
        if text.starts_with(BYTE_ORDER_MARK) {
            text.drain(..BYTE_ORDER_MARK.len());
        }
        self.files.push(File { name: name.into(), text, line_starts: OnceLock::new() });
        self.files.len() as u32 - 1
    }

    /// The name of a file.
    pub fn name(&self, file: u32) -> &str {
        &self.files[file as usize].name
    }

    /// The text of a file.
    pub fn text(&self, file: u32) -> &[u8] {
        &self.files[file as usize].text
    }

    /// The text of a span. Bytes that are not UTF-8 become U+FFFD.
    pub fn snippet(&self, span: Span) -> String {
        String::from_utf8_lossy(&self.text(span.file)[span.start as usize..span.end as usize]).into_owned()
    }

    /// Where a span starts.
    pub fn location(&self, span: Span) -> Location<'_> {
        let (line, bytes) = self.line(span);
        let before = &self.text(span.file)[bytes.start..span.start as usize];
        Location { file: self.name(span.file), line, column: String::from_utf8_lossy(before).chars().count() + 1 }
    }

    /// The number of the line on which a span starts, and that line's bytes without its LF or CR LF.
    pub(crate) fn line(&self, span: Span) -> (usize, std::ops::Range<usize>) {
        let file = &self.files[span.file as usize];
        let starts = file.line_starts();
        let line = starts.partition_point(|&start| start <= span.start as usize);
        let start = starts[line - 1];
        let end = starts.get(line).map_or(file.text.len(), |next| next - 1);
        (line, start..end - usize::from(file.text[start..end].ends_with(b"\r")))
    }
}
