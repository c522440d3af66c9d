//! The items of a program or a component: which item comes next, and where to resume after a fault.

use draupnir_ir::closest;

use super::lexer::is_word_byte;
use super::parser::{Parsed, Parser};
use super::token::{DIRECTIVES, Token};
use crate::ast::{DirectiveKind, Program};

impl Parser<'_> {
    /// The items up to the end of the text or, if they are `enclosed`, up to a closing brace.
    pub fn items(&mut self, enclosed: bool) -> Program {
        let mut program = Program::default();
        while !self.report.is_full() {
            let is_over = self.token == Token::End || enclosed && self.token == Token::CloseBrace;
            if let Some(span) = self.lexer.outer.take().filter(|_| is_over || self.at_word(".once")) {
                let is_annotation = self.bytes(span) == b"@[";
                let what = if is_annotation { "annotation" } else { "doc comment" };
                let name = if is_annotation { "useless-annotation" } else { "useless-doc-comment" };
                self.report.add(span.warning(format!("no item follows this {what}")).named(name));
            }
            if is_over {
                break;
            }
            let start = self.span;
            let is_directive = matches!(self.token, Token::Directive | Token::Dot);
            let parsed = if is_directive { self.directive(enclosed, &mut program) } else { self.clause(&mut program) };
            if parsed.is_ok() {
                continue;
            }
            if self.span == start {
                self.skip();
            }
            if is_directive { self.skip_directive(enclosed) } else { self.skip_clause(enclosed) }
        }
        program
    }

    fn directive(&mut self, enclosed: bool, program: &mut Program) -> Parsed<()> {
        match self.current() {
            b".decl" => program.declarations.push(self.after_token().declaration(&mut program.directives)?),
            b".type" | b".number_type" | b".symbol_type" => program.types.push(self.after_token().type_declaration()?),
            b".input" => program.directives.push(self.after_token().io_directive(DirectiveKind::Input)?),
            b".output" => program.directives.push(self.after_token().io_directive(DirectiveKind::Output)?),
            b".printsize" => program.directives.push(self.after_token().io_directive(DirectiveKind::PrintSize)?),
            b".limitsize" => program.directives.push(self.after_token().io_directive(DirectiveKind::LimitSize)?),
            b".partial" => program.directives.push(self.after_token().partial()?),
            b".comp" => program.components.push(self.nested(Self::component)?),
            b".init" => program.instances.push(self.after_token().instance()?),
            b".lattice" => program.lattices.push(self.after_token().lattice()?),
            b".override" if enclosed => {
                program.overrides.push(self.after_token().identifier("the name of a relation")?)
            }
            b".functor" if !enclosed => self.after_token().functor(program)?,
            b".fun" if !enclosed => program.functions.push(self.after_token().function()?),
            b".pragma" if !enclosed => program.pragmas.push(self.after_token().pragma()?),
            b".override" | b".functor" | b".fun" | b".pragma" => {
                let place = if enclosed { "inside" } else { "outside" };
                let directive = self.word(self.span);
                return self.fail(self.span.error(format!("`{directive}` cannot stand {place} a component")));
            }
            b".plan" => return self.fail(self.span.error("`.plan` must directly follow a rule")),
            // The directive has done its work before parsing.
            b".once" => _ = self.advance(),
            _ => return self.unknown_directive(),
        }
        Ok(())
    }

    fn unknown_directive(&mut self) -> Parsed<()> {
        if !self.text.get(self.span.end as usize).is_some_and(u8::is_ascii_alphabetic) {
            return Err(self.unexpected("a clause or a directive"));
        }
        let dot = self.advance();
        let word = self.word(self.span);
        let span = dot.to(self.advance());
        let error = span.error(format!("unknown directive `.{word}`"));
        self.fail(match closest(&word, DIRECTIVES) {
            Some(known) if known == word => span.error(format!("a blank must follow `.{word}`")),
            Some(known) => error.with_hint(format!("did you mean `.{known}`?")),
            None => error.with_hint("the usual directives are `.decl`, `.type`, `.input`, `.output` and `.printsize`"),
        })
    }

    /// Skips past the dot that ends a clause, and past its `.plan`.
    fn skip_clause(&mut self, enclosed: bool) {
        while !matches!(self.token, Token::End | Token::Directive) {
            // The brace of an aggregate would have the rest of its rule after it.
            if enclosed && self.token == Token::CloseBrace && matches!(self.peek(), Token::Directive | Token::End) {
                return;
            }
            let is_word = |offset: u32| self.text.get(offset as usize).is_some_and(|&byte| is_word_byte(byte));
            let joins_words = is_word(self.span.start.saturating_sub(1)) && is_word(self.span.end);
            let ends = self.token == Token::Dot && !joins_words;
            self.skip();
            if ends {
                break;
            }
        }
        if self.at_word(".plan") {
            self.skip();
            self.skip_directive(enclosed);
        }
    }

    /// A directive has no terminator, so this skips to the next, or to a line outside braces that starts with an atom.
    fn skip_directive(&mut self, enclosed: bool) {
        let mut braces = 0_usize;
        loop {
            match self.token {
                Token::End => return,
                Token::OpenBrace => braces += 1,
                Token::CloseBrace if enclosed && braces == 0 && self.starts_line() => return,
                Token::CloseBrace => braces = braces.saturating_sub(1),
                _ if braces > 0 => {}
                Token::Directive => return,
                Token::Identifier if self.starts_line() && self.peek() == Token::OpenParenthesis => return,
                _ => {}
            }
            self.skip();
        }
    }
}
