//! Why an operation has no value, in words for the user.

use std::sync::Arc;

use draupnir_ir::{Diagnostic, Span};

/// Why a call gave no value.
pub(crate) type Fault = Arc<dyn std::error::Error + Send + Sync>;

/// Ends the hint of each error that Soufflé would not give.
pub const SWITCH: &str = "`--souffle`, or `.pragma \"souffle\"`, reads, computes and writes as Soufflé does";

/// The cause of a failure, and the way out.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// What is wrong.
    pub message: String,
    /// What to do about it.
    pub hint: Option<String>,
    /// The error of a closure.
    pub source: Option<Fault>,
}

/// Why a term has no value.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The operation that failed.
    pub span: Span,
    /// Why it has failed.
    pub refusal: Refusal,
}

impl Refusal {
    /// A refusal with no hint.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, source: None }
    }

    pub(crate) fn with_hint(message: String, hint: &str) -> Self {
        Self { hint: Some(hint.into()), ..Self::new(message) }
    }

    pub(crate) fn diagnostic(&self, span: Span) -> Diagnostic {
        self.hint.iter().fold(Diagnostic::error(span, &self.message), Diagnostic::with_hint)
    }

    /// A refusal that only a checked program meets. `advice` says how to get a value all the same.
    pub fn checked(message: String, advice: &str) -> Self {
        Self::with_hint(message, &format!("{advice};\n{SWITCH}"))
    }

    /// The refusal of a `number` that does not fit.
    pub fn overflow(message: String) -> Self {
        Self::checked(message, "a `number` has 64 bits; a `float` holds more, and an `unsigned` wraps")
    }

    /// The error of a closure that is the functor `name`.
    pub fn of_closure(name: &str, fault: Fault) -> Self {
        Self { message: format!("`@{name}` failed: {fault}"), hint: None, source: Some(fault) }
    }

    /// The refusal as that of a term in the program.
    pub fn at(self, span: Span) -> Failure {
        Failure { span, refusal: self }
    }
}

/// The warning of `substr` where it is not checked.
pub(crate) const OUTSIDE: &str = "`substr` was asked to start outside its string, and gave the empty string";

/// The failure of a checked `substr`. A start past the end is none, since the text there is empty.
pub(crate) fn negative_start(start: i64) -> Refusal {
    let message = format!("`substr` cannot start at {start}, before its string");
    Refusal::checked(message, "for the last `n` bytes, write `substr(s, max(0, strlen(s) - n), n)`")
}
