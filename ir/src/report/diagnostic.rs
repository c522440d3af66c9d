//! One error or warning, as data and as text. It is drawn when it is made, so it holds on to no source.

use std::fmt;

use crate::{Severity, Sources};

/// A place in a program or in a fact file. It displays as `file:line:column`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    file: String,
    line: u64,
    column: u64,
}

impl Location {
    #[doc(hidden)]
    pub fn new(file: String, line: u64, column: u64) -> Self {
        Self { file, line, column }
    }

    #[doc(hidden)]
    pub fn of(span: crate::Span, sources: &Sources) -> Self {
        let crate::Location { file, line, column } = sources.location(span);
        Self { file: file.to_owned(), line: line as u64, column: column as u64 }
    }

    fn after(span: crate::Span, sources: &Sources) -> Self {
        let written = sources.origin(span);
        Self::of(crate::Span { start: written.end, ..written }, sources)
    }

    /// The path of the file, or the name that a program's text was given.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// The column, from 1: in characters for a program, and in bytes for a fact file.
    pub fn column(&self) -> u64 {
        self.column
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// An error or a warning.
///
/// It displays as the command prints it, with the source lines and no final newline. The alternate form, `{:#}`, adds
/// the colours of a terminal. The wording may change between versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    severity: Severity,
    message: String,
    location: Option<Location>,
    end: Option<Location>,
    hint: Option<String>,
    name: Option<&'static str>,
    plain: String,
    coloured: String,
}

impl Diagnostic {
    /// Whether it is an error.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where it is wrong, if that is one place.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    /// The place just after what is wrong, if that is a span of the program's text.
    pub fn end(&self) -> Option<&Location> {
        self.end.as_ref()
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The name of its kind, if it has one, such as `var-appears-once`. Unlike the wording, names stay.
    pub fn name(&self) -> Option<&str> {
        self.name
    }

    /// A diagnostic that points into the program.
    #[doc(hidden)]
    pub fn in_program(diagnostic: &crate::Diagnostic, sources: &Sources) -> Self {
        Self {
            severity: diagnostic.severity,
            message: diagnostic.message.clone(),
            location: Some(Location::of(diagnostic.span, sources)),
            end: Some(Location::after(diagnostic.span, sources)),
            hint: diagnostic.hint.clone(),
            name: diagnostic.name,
            plain: diagnostic.render(sources, false),
            coloured: diagnostic.render(sources, true),
        }
    }

    /// A diagnostic with no source line to show, drawn to match those that have one.
    #[doc(hidden)]
    pub fn new(severity: Severity, message: String, location: Option<Location>, hint: Option<String>) -> Self {
        let (title, title_style) = match severity {
            Severity::Error => ("error", "1;91"),
            Severity::Warning => ("warning", "1;33"),
        };
        let draw = |paint: fn(&str, &str) -> String| {
            let mut lines = vec![paint(title_style, title) + &paint("1", &format!(": {message}"))];
            lines.extend(location.iter().map(|location| format!(" {} {location}", paint("1;94", "-->"))));
            lines.extend(hint.iter().map(|hint| format!("  {} {}: {hint}", paint("1;94", "="), paint("1", "hint"))));
            lines.join("\n")
        };
        let plain = draw(|_, text| text.to_owned());
        let coloured = draw(|style, text| format!("\x1b[{style}m{text}\x1b[0m"));
        Self { severity, message, location, end: None, hint, name: None, plain, coloured }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if out.alternate() { &self.coloured } else { &self.plain })
    }
}
