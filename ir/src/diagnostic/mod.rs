//! Errors and warnings that point into the text of a program.

mod render;
mod spelling;

pub use spelling::{closest, near_miss};

use crate::Span;

/// Whether a diagnostic stops the program from running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// The program cannot run.
    Error,
    /// The program still runs.
    Warning,
}

/// A remark on a place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The place, which may be the diagnostic's own.
    pub span: Span,
    /// The remark.
    pub message: String,
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it is an error or a warning.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// Where it is wrong.
    pub span: Span,
    /// Other places that explain it.
    pub labels: Vec<Label>,
    /// What to do about it.
    pub hint: Option<String>,
    /// The name by which a warning of this kind is turned off, such as `var-appears-once`.
    pub name: Option<&'static str>,
}

impl Span {
    /// An error at this place.
    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self, message)
    }

    /// A warning at this place.
    pub fn warning(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(self, message)
    }
}

impl Diagnostic {
    /// An error at `span`.
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Diagnostic { severity: Severity::Error, message, span, labels: Vec::new(), hint: None, name: None }
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(span, message) }
    }

    /// Adds a remark on a place.
    #[must_use]
    pub fn with_label(mut self, span: Span, message: impl Into<String>) -> Self {
        self.labels.push(Label { span, message: message.into() });
        self
    }

    /// Adds a remark on each of some places.
    #[must_use]
    pub fn with_labels(mut self, labels: impl IntoIterator<Item = (Span, String)>) -> Self {
        self.labels.extend(labels.into_iter().map(|(span, message)| Label { span, message }));
        self
    }

    /// Says what to do about it.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what to do about it, if the hint applies.
    #[must_use]
    pub fn with_hint_if(self, applies: bool, hint: &str) -> Self {
        if applies { self.with_hint(hint) } else { self }
    }

    /// Suggests a name, if there is one, in the place of any other hint.
    #[must_use]
    pub fn suggesting(self, meant: Option<&str>) -> Self {
        meant.into_iter().fold(self, |diagnostic, meant| diagnostic.with_hint(format!("did you mean `{meant}`?")))
    }

    /// Says which kind of warning it is.
    #[must_use]
    pub fn named(mut self, name: &'static str) -> Self {
        self.name = Some(name);
        self
    }

    /// Whether it is an error.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// `1 column`, `2 columns`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
