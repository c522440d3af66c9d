//! From text to the syntax tree, by recursive descent.
//!
//! A fault abandons its item and parsing resumes at the next, so the tree holds only items that are whole.

mod clause;
mod component;
mod declaration;
mod function;
mod item;
mod lexer;
mod literal;
mod parser;
mod term;
mod token;
mod weigh;

pub(crate) use self::literal::integer;
pub use self::weigh::weigh;
use draupnir_ir::{Diagnostic, Sources};

use crate::ast;
use crate::report::Reporter;

/// Parses one file that needs no preprocessor and includes nothing. The tree lacks the items that have errors.
pub fn parse(sources: &Sources, file: u32) -> (ast::Program, Vec<Diagnostic>) {
    let mut report = Reporter::default();
    let program = parse_into(sources, file, false, &mut report);
    (program, report.finish())
}

/// The tree of the [text](draupnir_ir::Program::text) of a program that has passed its checks.
pub fn parse_checked(sources: &Sources, file: u32, no_preprocessor: bool) -> ast::Program {
    parse_into(sources, file, no_preprocessor, &mut Reporter::default())
}

/// [`parse`], for a caller that goes on to add diagnostics of its own. A text that `is_raw` is one for which the
/// preprocessor is off: its strings may hold line breaks, and its doc comments are annotations.
pub(crate) fn parse_into(sources: &Sources, file: u32, is_raw: bool, report: &mut Reporter) -> ast::Program {
    parser::Parser::new(sources.text(file), file, is_raw, report).items(false)
}
