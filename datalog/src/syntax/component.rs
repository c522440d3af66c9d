//! The grammar of `.comp`, `.init` and `.override`.

use super::declaration::{EQUALS, GREATER, LESS};
use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::{Application, Component, Instance};

impl Parser<'_> {
    pub fn component(&mut self) -> Parsed<Component> {
        let before = self.consumed;
        let keyword = self.advance();
        let signature = self.application()?;
        let bases = if self.eat(Token::Colon) { self.separated(Token::Comma, Self::application)? } else { Vec::new() };
        let open = self.expect(Token::OpenBrace, "`{`")?;
        let failures = self.report.failures();
        let body = self.annotated_inside().items(true);
        // After a fault, the brace may have been skipped.
        if !self.eat(Token::CloseBrace) && self.report.failures() == failures {
            let error = open.error(format!("the component `{}` never ends", signature.name));
            return self.fail(error.with_hint("close it with `}`"));
        }
        let bytes = std::mem::replace(&mut self.consumed, before) - before;
        Ok(Component { signature, bases, body, bytes, span: keyword.to(self.previous) })
    }

    pub fn instance(&mut self) -> Parsed<Instance> {
        let name = self.identifier("the name of an instance")?;
        self.expect(EQUALS, "`=` and a component")?;
        Ok(Instance { name, of: self.application()? })
    }

    fn application(&mut self) -> Parsed<Application> {
        let name = self.identifier("the name of a component")?;
        let argument = |parser: &mut Self| parser.identifier("the name of a type or a component");
        let arguments = if self.eat(LESS) { self.list_up_to(GREATER, "`,` or `>`", argument)? } else { Vec::new() };
        Ok(Application { name, arguments })
    }
}
