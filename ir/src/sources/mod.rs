//! The texts of a program, and places in them.
//!
//! Holds each text whole and, once a place in it has been asked for, the offset of each of its lines. A text that was
//! put together from others, as by a preprocessor, knows where each of its pieces came from.

mod saved;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use self::saved::SavedFile;

/// The UTF-8 byte order mark.
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A range of bytes in one source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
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

    /// Whether another span of the same file lies in this one.
    pub fn contains(self, inner: Span) -> bool {
        self.start <= inner.start && inner.end <= self.end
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
    /// Ascending from 0. None for a text that somebody wrote.
    pieces: Vec<SourcePiece>,
    /// The `#line` directives, by the line that each applies to.
    line_marks: BTreeMap<usize, LineMark>,
}

/// A part of a text that was put together. It runs to the start of the next.
#[derive(Clone, Copy, Debug)]
pub struct SourcePiece {
    /// Its offset in that text.
    pub start: u32,
    /// Where its bytes are written.
    pub from: Span,
    /// The use of the macro in whose body that is.
    pub call: Option<Span>,
}

impl SourcePiece {
    /// Where the bytes of a span that lie in this piece are written.
    fn written(&self, span: Span) -> Span {
        let place = |offset: u32| self.from.start.saturating_add(offset.saturating_sub(self.start)).min(self.from.end);
        Span { file: self.from.file, start: place(span.start), end: place(span.end) }
    }
}

/// The number and the file name that a line is reported under.
#[derive(Clone, Debug)]
struct LineMark {
    number: usize,
    name: String,
}

impl File {
    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(memchr::memchr_iter(b'\n', &self.text).map(|end| end + 1)).collect()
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
        self.add_pieces(name.into(), text, Vec::new())
    }

    /// Adds a text that was put together from pieces, and returns the id of its file.
    pub fn add_pieces(&mut self, name: String, text: Vec<u8>, pieces: Vec<SourcePiece>) -> u32 {
        self.files.push(File { name, text, line_starts: OnceLock::new(), pieces, line_marks: BTreeMap::new() });
        self.files.len() as u32 - 1
    }

    /// The memory of the maps back to what was written, and of what the other texts have beyond the length of one.
    pub fn bytes_beside(&self, file: u32) -> usize {
        let held: usize = self.files.iter().map(|file| file.text.len()).sum();
        let maps: usize = self.files.iter().map(|file| size_of_val(&file.pieces[..])).sum();
        maps + held.saturating_sub(crate::TEXT_WEIGHT * self.text(file).len())
    }

    /// Adds a text of some spans, one after the other, and returns the id of its file. It is named as the first is.
    pub fn join(&mut self, parts: &[Span]) -> u32 {
        let mut text = Vec::new();
        let mut pieces = Vec::new();
        for &from in parts.iter().filter(|part| part.start < part.end) {
            pieces.push(SourcePiece { start: text.len() as u32, from, call: None });
            text.extend_from_slice(self.bytes(from));
        }
        self.add_pieces(parts.first().map_or("", |first| self.name(first.file)).to_owned(), text, pieces)
    }

    /// Adds a text that is one file's with some spans in the place of a part, and returns the id of its file. If that file was
    /// put together too, this one takes its place.
    pub fn splice(&mut self, part: Span, others: &[Span]) -> u32 {
        let before = Span { start: 0, end: part.start, ..part };
        let after = Span { start: part.end, ..self.whole(part.file) };
        let joined = self.join(&[&[before], others, &[after]].concat());
        let old = &mut self.files[part.file as usize];
        if old.pieces.is_empty() {
            return joined;
        }
        let inner = std::mem::take(&mut old.pieces);
        old.text = Vec::new();
        old.line_starts.take();
        let mut pieces = Vec::new();
        for outer in std::mem::take(&mut self.files[joined as usize].pieces) {
            if outer.from.file != part.file {
                pieces.push(outer);
                continue;
            }
            let first = inner.partition_point(|piece| piece.start <= outer.from.start) - 1;
            for piece in inner[first..].iter().take_while(|piece| piece.start < outer.from.end) {
                let start = piece.start.max(outer.from.start);
                let from = Span { start: piece.written(Span { start, ..outer.from }).start, ..piece.from };
                pieces.push(SourcePiece { start: outer.start + (start - outer.from.start), from, ..*piece });
            }
        }
        self.files[joined as usize].pieces = pieces;
        joined
    }

    /// Reports the line after the one on which `directive` ends as line `number`, of the file `name` if there is one.
    pub fn mark_line(&mut self, directive: Span, number: usize, name: Option<String>) {
        let end = self.origin(Span { start: directive.end - 1, ..directive });
        let name = name.unwrap_or_else(|| self.location(end).file.to_owned());
        let line = self.line(end).0 + 1;
        self.files[end.file as usize].line_marks.insert(line, LineMark { number, name });
    }

    /// All of a file.
    pub fn whole(&self, file: u32) -> Span {
        Span { file, start: 0, end: self.text(file).len() as u32 }
    }

    /// Where a user wrote what a span holds. For a part of a macro's body, that is the use of the macro.
    pub fn origin(&self, mut span: Span) -> Span {
        while let Some([first, last]) = self.pieces_at(span) {
            let [first, last] = [first, last].map(|piece| piece.call.unwrap_or_else(|| piece.written(span)));
            span = if last.file == first.file && last.end >= first.end { first.to(last) } else { first };
        }
        span
    }

    /// The place in the body of a macro that a span starts with, if it does.
    pub fn place_in_macro(&self, mut span: Span) -> Option<Span> {
        loop {
            let [first, _] = self.pieces_at(span)?;
            span = first.written(span);
            if let Some(call) = first.call {
                return (first.from != call).then(|| self.origin(span));
            }
        }
    }

    /// The pieces that hold the first and the last byte of a span.
    fn pieces_at(&self, span: Span) -> Option<[&SourcePiece; 2]> {
        let pieces = &self.files[span.file as usize].pieces;
        let at = |offset: u32| pieces[..pieces.partition_point(|piece| piece.start <= offset)].last();
        Some([at(span.start)?, at(span.end.saturating_sub(1).max(span.start))?])
    }

    /// The bytes of a span.
    pub fn bytes(&self, span: Span) -> &[u8] {
        &self.text(span.file)[span.start as usize..span.end as usize]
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
        String::from_utf8_lossy(self.bytes(span)).into_owned()
    }

    /// Where a user wrote the start of a span.
    pub fn location(&self, span: Span) -> Location<'_> {
        let span = self.origin(span);
        let (file, line) = self.file_and_line(span);
        let before = &self.text(span.file)[self.line(span).1.start..span.start as usize];
        Location { file, line, column: String::from_utf8_lossy(before).chars().count() + 1 }
    }

    /// The file and the line where a user wrote the start of a span. It leaves out the column, which takes as long to
    /// count as the line is.
    pub fn file_and_line(&self, span: Span) -> (&str, usize) {
        let span = self.origin(span);
        let file = &self.files[span.file as usize];
        let line = self.line(span).0;
        match file.line_marks.range(..=line).next_back() {
            Some((marked, mark)) => (&mark.name, mark.number + (line - marked)),
            None => (&file.name, line),
        }
    }

    /// The number of the line on which a span starts, and that line's bytes without its LF or CR LF.
    pub fn line(&self, span: Span) -> (usize, std::ops::Range<usize>) {
        let file = &self.files[span.file as usize];
        let starts = file.line_starts();
        let line = starts.partition_point(|&start| start <= span.start as usize);
        let start = starts[line - 1];
        let end = starts.get(line).map_or(file.text.len(), |next| next - 1);
        (line, start..end - usize::from(file.text[start..end].ends_with(b"\r")))
    }
}
