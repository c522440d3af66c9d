//! The top level of a program: which item comes next, and where to resume after a fault.

use super::clause::SUBSUMPTION;
use super::lexer::is_word_byte;
use super::parser::{Abandoned, Parsed, Parser};
use super::token::{DIRECTIVES, Token};
use crate::Diagnostic;
use crate::ast::{DirectiveKind, Program};
use crate::diagnostic::closest;

impl Parser<'_> {
    pub fn program(mut self) -> Program {
        let mut program = Program::default();
        while self.token != Token::End && !self.report.is_full() {
            let start = self.span;
            let is_directive = matches!(self.token, Token::Directive | Token::Dot);
            let parsed = if is_directive { self.directive(&mut program) } else { self.clause(&mut program) };
            if parsed.is_ok() {
                continue;
            }
            if self.token == Token::Hash && self.starts_line() {
                // What follows may use macros, and would only give errors that mislead.
                self.unexpected("a clause");
                break;
            }
            if self.span == start {
                self.advance();
            }
            if is_directive { self.skip_directive() } else { self.skip_clause() }
        }
        // Parsing that stopped early may have missed the rule.
        if self.token == Token::End && !self.refused.contains(&SUBSUMPTION) {
            for span in self.deletable {
                self.report.add(Diagnostic::warning(span, "`btree_delete` has no use without a subsumption rule"));
            }
        }
        program
    }

    fn directive(&mut self, program: &mut Program) -> Parsed<()> {
        match self.bytes(self.span) {
            b".decl" => self.declaration(program),
            b".type" | b".number_type" | b".symbol_type" => self.type_declaration(program),
            b".input" => self.io_directive(DirectiveKind::Input, program),
            b".output" => self.io_directive(DirectiveKind::Output, program),
            b".printsize" => self.io_directive(DirectiveKind::PrintSize, program),
            b".plan" => Err(self.fail(Diagnostic::error(self.span, "`.plan` must directly follow a rule"))),
            b".comp" | b".init" | b".override" => Err(self.unsupported("components (`.comp`, `.init`, `.override`)")),
            b".functor" => Err(self.unsupported("user-defined functors")),
            b".lattice" => Err(self.unsupported("lattices")),
            b".limitsize" => Err(self.unsupported("`.limitsize`")),
            b".pragma" => Err(self.unsupported("`.pragma`")),
            b".include" => Err(self.unsupported("`.include`")),
            b".once" => Err(self.unsupported("`.once`")),
            _ => Err(self.unknown_directive()),
        }
    }

    fn unknown_directive(&mut self) -> Abandoned {
        if !self.text.get(self.span.end as usize).is_some_and(u8::is_ascii_alphabetic) {
            return self.unexpected("a clause or a directive");
        }
        let dot = self.advance();
        let word = self.word(self.span);
        let span = dot.to(self.advance());
        let error = Diagnostic::error(span, format!("unknown directive `.{word}`"));
        self.fail(match closest(&word, DIRECTIVES) {
            Some(known) if known == word => Diagnostic::error(span, format!("a blank must follow `.{word}`")),
            Some(known) => error.with_hint(format!("did you mean `.{known}`?")),
            None => error.with_hint("the directives are `.decl`, `.type`, `.input`, `.output` and `.printsize`"),
        })
    }

    /// Skips past the dot that ends a clause, and past its `.plan`.
    fn skip_clause(&mut self) {
        while !matches!(self.token, Token::End | Token::Directive) {
            let is_word = |offset: u32| self.text.get(offset as usize).is_some_and(|&byte| is_word_byte(byte));
            let joins_words = is_word(self.span.start.saturating_sub(1)) && is_word(self.span.end);
            let ends = self.token == Token::Dot && !joins_words;
            self.advance();
            if ends {
                break;
            }
        }
        if self.bytes(self.span) == b".plan" {
            self.advance();
            self.skip_directive();
        }
    }

    /// A directive has no terminator, so this skips to the next, or to a line outside braces that starts with an atom.
    fn skip_directive(&mut self) {
        let mut braces = 0_usize;
        loop {
            match self.token {
                Token::End => return,
                Token::OpenBrace => braces += 1,
                Token::CloseBrace => braces = braces.saturating_sub(1),
                _ if braces > 0 => {}
                Token::Directive => return,
                Token::Identifier if self.starts_line() && self.peek() == Token::OpenParenthesis => return,
                _ => {}
            }
            self.advance();
        }
    }
}
