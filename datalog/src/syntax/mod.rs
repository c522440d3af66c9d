//! From text to the syntax tree, by recursive descent.
//!
//! A fault abandons its item and parsing resumes at the next, so the tree holds only items that are whole.

mod clause;
mod declaration;
mod item;
mod lexer;
mod literal;
mod parser;
mod term;
mod token;

use crate::diagnostic::Report;
use crate::{Diagnostic, Sources, Span, ast, limits};

/// Parses one file. The tree lacks the items that have errors.
pub fn parse(sources: &Sources, file: u32) -> (ast::Program, Vec<Diagnostic>) {
    let mut report = Report::default();
    let program = parse_into(sources, file, &mut report);
    (program, report.finish())
}

/// [`parse`], for a caller that goes on to add diagnostics of its own.
pub(crate) fn parse_into(sources: &Sources, file: u32, report: &mut Report) -> ast::Program {
    let text = sources.text(file);
    let start = Span { file, start: 0, end: 0 };
    if text.len() > limits::SOURCE_BYTES {
        report.add(Diagnostic::error(start, "the program is 4 GiB or larger").with_hint("load facts with `.input`"));
    } else if matches!(text, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0x7F, 0, ..] | [0, 1..=0x7F, 0, ..]) {
        report.add(Diagnostic::error(start, "the program is encoded as UTF-16").with_hint("save it as UTF-8"));
    } else {
        return parser::Parser::new(text, file, report).program();
    }
    ast::Program::default()
}
