//! Draws a diagnostic with the source lines that it points at.
//!
//! Only a window of each line is copied, so the size of the picture does not depend on the size of the source.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use super::Diagnostic;
use crate::{Sources, Span};

/// The bytes of a line that are shown whole: what fits a wide terminal.
const WINDOW: usize = 160;

/// The bytes of a longer line that are shown before the first mark.
const LEAD: usize = 40;

/// What stands for the part of a line that is left out.
const ELLIPSIS: &str = "...";

/// A place to underline.
struct Mark<'a> {
    span: Span,
    kind: AnnotationKind,
    message: Option<&'a str>,
}

/// A window of one line, and the marks that start in it.
struct Excerpt<'a> {
    file: u32,
    line_number: usize,
    line: Range<usize>,
    window: Range<usize>,
    marks: Vec<Mark<'a>>,
}

impl Diagnostic {
    /// The message, `file:line:column`, the source lines and the hint, with no final newline.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let mut original = Diagnostic { span: sources.origin(self.span), ..self.clone() };
        original.labels.iter_mut().for_each(|label| label.span = sources.origin(label.span));
        if let Some(place) = sources.place_in_macro(self.span) {
            original = original.with_label(place, "the macro puts this there");
        }
        original.draw(sources, colour)
    }

    fn draw(&self, sources: &Sources, colour: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let location = sources.location(self.span);
        // The snippets carry no path, because a column counted in a window would be wrong.
        let origin = Origin::path(location.file).line(location.line).char_column(location.column);
        let mut groups = vec![Group::with_title(level.clone().primary_title(&self.message)).element(origin)];
        for excerpt in self.excerpts(sources) {
            let path = (excerpt.file != self.span.file).then(|| sources.name(excerpt.file));
            let snippet = excerpt.snippet(sources.text(excerpt.file)).path(path);
            groups.push(Group::with_level(level.clone()).element(snippet));
        }
        if let Some(hint) = &self.hint {
            groups.push(Group::with_level(level).element(Level::HELP.with_name("hint").message(hint)));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        // Wide enough that a window is never cut again, even one of tabs.
        let picture = renderer.term_width(8 * WINDOW).render(&groups);
        // The first group ends with an empty margin, and the second starts with one.
        let mut lines: Vec<_> = picture.lines().collect();
        lines.dedup();
        lines.join("\n")
    }

    fn excerpts(&self, sources: &Sources) -> Vec<Excerpt<'_>> {
        let own = self.labels.iter().find(|label| label.span == self.span).map(|label| label.message.as_str());
        let mut marks = vec![Mark { span: self.span, kind: AnnotationKind::Primary, message: own }];
        for label in self.labels.iter().filter(|label| label.span != self.span) {
            marks.push(Mark { span: label.span, kind: AnnotationKind::Context, message: Some(&label.message) });
        }
        marks.sort_by_key(|mark| (mark.span.file != self.span.file, mark.span));

        let mut excerpts: Vec<Excerpt> = Vec::new();
        for mark in marks {
            let start = mark.span.start as usize;
            match excerpts.last_mut() {
                Some(last) if last.file == mark.span.file && last.shows(start) => last.marks.push(mark),
                _ => excerpts.push(Excerpt::around(mark, sources)),
            }
        }
        excerpts
    }
}

impl<'a> Excerpt<'a> {
    fn around(mark: Mark<'a>, sources: &Sources) -> Self {
        let file = mark.span.file;
        let line_number = sources.file_and_line(mark.span).1;
        let line = sources.line(mark.span).1;
        let mut window = line.clone();
        if line.len() > WINDOW {
            let text = sources.text(file);
            // A character has at most three continuation bytes.
            let boundary = |at: usize| (at..line.end).take(4).find(|&at| text[at] & 0xC0 != 0x80).unwrap_or(at);
            window.start = boundary((mark.span.start as usize).saturating_sub(LEAD).max(line.start));
            window.end = boundary((window.start + WINDOW).min(line.end));
        }
        Excerpt { file, line_number, line, window, marks: vec![mark] }
    }

    fn shows(&self, offset: usize) -> bool {
        offset < self.window.end || offset == self.line.end && self.window.end == self.line.end
    }

    fn snippet(&self, text: &[u8]) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
        let prefix = if self.window.start > self.line.start { ELLIPSIS } else { "" };
        let suffix = if self.window.end < self.line.end { ELLIPSIS } else { "" };
        let up_to = |end: usize| String::from_utf8_lossy(&text[self.window.start..end]);
        let shown = format!("{prefix}{}{suffix}", up_to(self.window.end));
        let offset = |at: u32| {
            let at = (at as usize).clamp(self.window.start, self.window.end);
            shown.floor_char_boundary(prefix.len() + up_to(at).len())
        };
        let annotations: Vec<_> = (self.marks.iter())
            .map(|mark| mark.kind.span(offset(mark.span.start)..offset(mark.span.end)).label(mark.message))
            .collect();
        Snippet::source(shown).line_start(self.line_number).annotations(annotations)
    }
}
