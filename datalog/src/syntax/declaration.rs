//! The grammar of `.decl`, `.type`, `.input`, `.output` and `.printsize`.

use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::{
    Attribute, Declaration, Directive, DirectiveKind, Name, Parameter, Program, Test, TypeDeclaration, TypeDefinition,
};
use crate::{Diagnostic, Span};

const EQUALS: Token = Token::Comparison(Test::Equal);

impl Parser<'_> {
    pub fn declaration(&mut self, program: &mut Program) -> Parsed<()> {
        self.advance();
        let names = self.separated(Token::Comma, |parser| parser.identifier("the name of a relation"))?;
        if self.token == EQUALS && self.peek() == Token::Reserved {
            self.advance();
            return Err(self.unsupported("`debug_delta`"));
        }
        let attributes = self.parenthesised(Self::attribute)?;
        let mut qualifiers = Vec::new();
        // With a parenthesis after it, the word starts a clause that tries to use it as a name.
        while self.token == Token::Qualifier && !(self.starts_line() && self.peek() == Token::OpenParenthesis) {
            if let Some(kind) = self.qualifier(&qualifiers)? {
                program.directives.push(Directive { kind, relations: names.clone(), parameters: Vec::new() });
            }
            qualifiers.push(self.advance());
        }
        if self.token == Token::Dot && !self.starts_line() {
            let error = Diagnostic::error(self.span, "a declaration does not end with a dot");
            return Err(self.fail(error.with_hint("remove it")));
        }
        program.declarations.push(Declaration { names, attributes, qualifiers: Default::default(), delta_of: None });
        Ok(())
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        let name = self.identifier("the name of an attribute")?;
        self.expect(Token::Colon, "`:` and a type")?;
        let type_name = self.qualified_name("a type")?;
        if self.token == Token::Comparison(Test::Less) {
            return Err(self.unsupported("lattices"));
        }
        Ok(Attribute { name, type_name, is_lattice: false })
    }

    /// Checks the current qualifier, and returns the directive that it stands for. The others are hints.
    fn qualifier(&mut self, earlier: &[Span]) -> Parsed<Option<DirectiveKind>> {
        let word = self.word(self.span);
        let is_storage = |word: &str| matches!(word, "btree" | "btree_delete" | "brie");
        for &span in earlier {
            let other = self.word(span);
            let message = if other == word {
                format!("the qualifier `{word}` is repeated")
            } else if is_storage(&other) && is_storage(&word) {
                format!("the qualifier `{word}` conflicts with `{other}`")
            } else {
                continue;
            };
            return Err(self.fail(Diagnostic::error(self.span, message).with_hint("remove one of them")));
        }
        let kind = match &*word {
            "eqrel" => return Err(self.unsupported("equivalence relations (`eqrel`)")),
            "inline" => return Err(self.unsupported("`inline` relations")),
            "choice-domain" => return Err(self.unsupported("`choice-domain`")),
            "overridable" => return Err(self.unsupported("components (`overridable`)")),
            "btree_delete" => {
                self.deletable.push(self.span);
                return Ok(None);
            }
            "input" => DirectiveKind::Input,
            "output" => DirectiveKind::Output,
            "printsize" => DirectiveKind::PrintSize,
            _ => return Ok(None),
        };
        let warning = Diagnostic::warning(self.span, format!("the qualifier `{word}` is deprecated"));
        self.report.add(warning.with_hint(format!("use the directive `.{word}`")));
        Ok(Some(kind))
    }

    pub fn type_declaration(&mut self, program: &mut Program) -> Parsed<()> {
        let keyword = self.advance();
        let name = self.identifier("the name of a type")?;
        let is_modern = self.bytes(keyword) == b".type";
        let definition = if is_modern && self.eat(Token::Subtype) {
            TypeDefinition::Subtype(self.qualified_name("a type")?)
        } else if is_modern && self.eat(EQUALS) {
            if self.token == Token::OpenBracket {
                return Err(self.unsupported("records"));
            }
            let members = self.separated(Token::Bar, |parser| parser.qualified_name("a type"))?;
            if self.token == Token::OpenBrace {
                return Err(self.unsupported("algebraic data types"));
            }
            TypeDefinition::Union(members)
        } else {
            let base = if self.bytes(keyword) == b".number_type" { "number" } else { "symbol" };
            let warning = Diagnostic::warning(keyword.to(name.span), "this form of type declaration is deprecated");
            self.report.add(warning.with_hint(format!("write `.type {} <: {base}`", name.text)));
            TypeDefinition::Subtype(Name { text: base.to_owned(), span: name.span })
        };
        program.types.push(TypeDeclaration { name, definition });
        Ok(())
    }

    pub fn io_directive(&mut self, kind: DirectiveKind, program: &mut Program) -> Parsed<()> {
        self.advance();
        let relations = self.separated(Token::Comma, |parser| parser.qualified_name("the name of a relation"))?;
        let has_parameters = self.token == Token::OpenParenthesis;
        let parameters = if has_parameters { self.parenthesised(Self::parameter)? } else { Vec::new() };
        program.directives.push(Directive { kind, relations, parameters });
        Ok(())
    }

    fn parameter(&mut self) -> Parsed<Parameter> {
        let key = self.identifier("the name of a parameter")?;
        self.expect(EQUALS, "`=` and a value")?;
        let value = match self.token {
            Token::String => self.string()?,
            Token::Identifier | Token::Integer | Token::Truth(_) => self.bytes(self.span).to_vec(),
            _ => return Err(self.unexpected("a string, a name or an integer")),
        };
        Ok(Parameter { key, value, span: self.advance() })
    }
}
