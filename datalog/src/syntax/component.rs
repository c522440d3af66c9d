//! The grammar of `.comp`, `.init` and `.override`.

use draupnir_ir::Diagnostic;

use super::declaration::{EQUALS, GREATER, LESS};
use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::{Application, Component, Instance, Program};

impl Parser<'_> {
    pub fn component(&mut self, program: &mut Program) -> Parsed<()> {
        let (before, keyword) = (self.consumed, self.advance());
        let signature = self.application()?;
        let bases = if self.eat(Token::Colon) { self.separated(Token::Comma, Self::application)? } else { Vec::new() };
        let (open, failures) = (self.expect(Token::OpenBrace, "`{`")?, self.report.failures());
        let body = self.annotated_inside().items(true);
        // After a fault, the brace may have been skipped.
        if !self.eat(Token::CloseBrace) && self.report.failures() == failures {
            let error = Diagnostic::error(open, format!("the component `{}` never ends", signature.name.text));
            return Err(self.fail(error.with_hint("close it with `}`")));
        }
        let (span, bytes) = (keyword.to(self.previous), std::mem::replace(&mut self.consumed, before) - before);
        program.components.push(Component { signature, bases, body, bytes, span });
        Ok(())
    }

    pub fn instance(&mut self, program: &mut Program) -> Parsed<()> {
        self.advance();
        let name = self.identifier("the name of an instance")?;
        self.expect(EQUALS, "`=` and a component")?;
        program.instances.push(Instance { name, of: self.application()? });
        Ok(())
    }

    pub fn overriding(&mut self, program: &mut Program) -> Parsed<()> {
        self.advance();
        program.overrides.push(self.identifier("the name of a relation")?);
        Ok(())
    }

    fn application(&mut self) -> Parsed<Application> {
        let name = self.identifier("the name of a component")?;
        let argument = |parser: &mut Self| parser.identifier("the name of a type or a component");
        let arguments = if self.eat(LESS) { self.list_up_to(GREATER, "`,` or `>`", argument)? } else { Vec::new() };
        Ok(Application { name, arguments })
    }
}
