//! The lines that start with `#`.

use draupnir_ir::{Span, closest};

use super::{Class, Lexeme, Preprocessor};
use crate::report::Fallible;
use crate::text::includes::Found;
use crate::text::mark_line;

const DIRECTIVES: [&str; 14] = [
    "include",
    "include_next",
    "define",
    "undef",
    "if",
    "ifdef",
    "ifndef",
    "elif",
    "else",
    "endif",
    "error",
    "warning",
    "pragma",
    "line",
];

/// An `#if` whose `#endif` has not come yet.
pub(super) struct Conditional {
    pub span: Span,
    /// Whether the text of the current group counts.
    pub is_taken: bool,
    /// Whether no later group may be taken.
    is_settled: bool,
    had_else: bool,
}

impl Preprocessor<'_, '_> {
    /// Carries out the line after a `#`.
    pub(super) fn directive(&mut self, hash: Span) -> Fallible<()> {
        let line = self.reader.scanner.rest_of_line(self.sources.text(hash.file));

        let (Some((word, rest)), Some(last)) = (line.split_first(), line.last()) else { return Ok(()) };
        let name = self.sources.snippet(word.span);
        let span = hash.to(word.span);
        let whole = hash.to(last.span);
        if self.spelling(last).starts_with(b"/*") {
            return Err(last.span.error("this comment never ends").with_hint("close it with `*/`"));
        }
        match name.as_str() {
            "if" | "ifdef" | "ifndef" => {
                let is_skipping = self.reader.is_skipping();
                let is_taken = !is_skipping && self.holds(&name, rest, whole)?;
                let is_settled = is_taken || is_skipping;
                self.reader.conditionals.push(Conditional { span, is_taken, is_settled, had_else: false });
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => self.next_group(&name, rest, span, whole)?,
            _ if self.reader.is_skipping() => {}
            "define" => self.define(macro_name(rest, whole)?, &rest[1..])?,
            "undef" => drop(self.macros.defined.remove(self.sources.bytes(macro_name(rest, whole)?.span))),
            "include" | "include_next" => self.include(rest, name != "include", whole)?,
            "pragma" => self.pragma(&self.spell(rest), whole)?,
            "error" | "warning" => {
                let message = format!("#{}", String::from_utf8_lossy(&self.spell(&line)));
                if name == "error" {
                    return Err(span.error(message));
                }
                self.report.add(span.warning(message));
            }
            "line" => self.line(rest, whole)?,
            _ if word.class == Class::Number => self.line(&line, whole)?,
            // The first line of a script.
            "!" if hash.start == 0 => {}
            _ => {
                let error = span.error("this is no directive of the preprocessor");
                let meant = closest(&name, DIRECTIVES).map(|meant| format!("#{meant}"));
                return Err(error.with_hint("a comment starts with `//`").suggesting(meant.as_deref()));
            }
        }
        Ok(())
    }

    fn holds(&mut self, directive: &str, rest: &[Lexeme], whole: Span) -> Fallible<bool> {
        match directive {
            "if" => self.condition(rest, whole),
            _ => Ok(self.is_defined(self.spelling(&macro_name(rest, whole)?)) == (directive == "ifdef")),
        }
    }

    fn next_group(&mut self, name: &str, rest: &[Lexeme], span: Span, whole: Span) -> Fallible<()> {
        let Some(mut open) = self.reader.conditionals.pop() else {
            return Err(span.error(format!("this `#{name}` has no `#if`")));
        };
        let Some(test) = name.strip_prefix("el") else { return Ok(()) };
        if open.had_else {
            return Err(span.error(format!("this `#{name}` comes after `#else`")).with_label(open.span, "of this"));
        }
        open.had_else = name == "else";
        open.is_taken = !open.is_settled && (open.had_else || self.holds(test, rest, whole)?);
        open.is_settled |= open.is_taken;
        self.reader.conditionals.push(open);
        Ok(())
    }

    fn include(&mut self, rest: &[Lexeme], is_next: bool, whole: Span) -> Fallible<()> {
        if self.macros.call.is_some() {
            return Err(whole.error("`#include` cannot stand among the arguments of a macro"));
        }
        let operand = match rest.first().map(|token| token.class) {
            Some(Class::Word) => self.expand_at(whole, rest.to_vec(), false)?,
            Some(Class::String) => vec![rest[0]],
            _ => rest.to_vec(),
        };
        let (name, search) = self.header(&operand, is_next, "`#include`", whole)?;
        let Found { file, next_folder } = self.includes.find(&name, search, whole, self.sources)?;
        if self.files.joined.get(&file).is_some_and(|joined| self.files.finished.contains(joined)) {
            return Ok(());
        }
        self.includes.enter(self.sources.text(file).len(), whole, &self.out)?;
        self.file(file, next_folder)?;
        self.includes.leave();
        // The file may end in a comment, with no line break.
        self.out.push(b"\n", whole, Some(whole))
    }

    fn line(&mut self, rest: &[Lexeme], whole: Span) -> Fallible<()> {
        let tokens = self.expand_at(whole, rest.to_vec(), false)?;
        let words: Vec<Vec<u8>> = tokens.iter().map(|token| self.spelling(token).to_vec()).collect();
        mark_line(whole, &words, self.sources).ok_or_else(|| {
            let error = whole.error("`#line` takes a number, and perhaps the name of a file in double quotes");
            error.with_hint("a comment starts with `//`")
        })
    }
}

fn macro_name(rest: &[Lexeme], whole: Span) -> Fallible<Lexeme> {
    let name = rest.first().filter(|name| name.class == Class::Word);
    name.copied().ok_or_else(|| whole.error("this directive needs the name of a macro"))
}
