//! The grammar of the directives that declare relations, types, functors and lattices, and of those that name relations.

use draupnir_ir::{Span, Test, closest};

use super::lexer::is_word_byte;
use super::parser::{Parsed, Parser};
use super::token::{QUALIFIERS, Token};
use crate::ast::{
    Atom, Attribute, Declaration, Directive, DirectiveKind, Functor, FunctorDeclaration, Lattice, Name, Parameter,
    Program, Qualifiers, TypeDeclaration, TypeDefinition,
};

pub(super) const LESS: Token = Token::Comparison(Test::Less);
pub(super) const GREATER: Token = Token::Comparison(Test::Greater);
pub(super) const EQUALS: Token = Token::Comparison(Test::Equal);

impl Parser<'_> {
    /// Parses what follows `.decl`. A qualifier that stands for a directive adds to `directives`.
    pub fn declaration(&mut self, directives: &mut Vec<Directive>) -> Parsed<Declaration> {
        let names = self.separated(Token::Comma, |parser| parser.identifier("the name of a relation"))?;
        let delta_of = self.eat(EQUALS).then(|| self.observed()).transpose()?;
        let attributes = if delta_of.is_none() { self.parenthesised(Self::attribute)? } else { Vec::new() };
        let mut qualifiers = Qualifiers::default();
        let mut seen = Vec::new();
        while self.at_qualifier() {
            self.check_qualifier(&mut seen)?;
            let kind = self.qualifier(&mut qualifiers)?;
            directives.extend(kind.map(|kind| Directive { kind, relations: names.clone(), parameters: Vec::new() }));
        }
        self.refuse_unknown_qualifier(&QUALIFIERS)?;
        if self.token == Token::Dot && !self.starts_line() {
            return self.fail(self.span.error("a declaration does not end with a dot").with_hint("remove it"));
        }
        Ok(Declaration { names, attributes, qualifiers, delta_of })
    }

    /// The `r` of `debug_delta(r)`.
    fn observed(&mut self) -> Parsed<Name> {
        self.expect(Token::DebugDelta, "`debug_delta`")?;
        self.expect(Token::OpenParenthesis, "`(`")?;
        let relation = self.qualified_name("the name of a relation")?;
        self.expect(Token::CloseParenthesis, "`)`").map(|_| relation)
    }

    fn attribute(&mut self) -> Parsed<Attribute> {
        let attribute = self.typed_name("the name of an attribute")?;
        Ok(Attribute { is_lattice: self.eat(LESS) && self.expect(GREATER, "`>`").map(|_| true)?, ..attribute })
    }

    /// With a parenthesis after it, the word starts a clause that tries to use it as a name.
    fn at_qualifier(&self) -> bool {
        let is_name = || self.starts_line() && self.peek() == Token::OpenParenthesis;
        self.token == Token::Qualifier && (self.at_word("choice-domain") || !is_name())
    }

    /// Refuses a name after a declaration that cannot start a clause, and that is on its line or near a qualifier.
    fn refuse_unknown_qualifier(&mut self, known: &[&str]) -> Parsed<()> {
        if self.token != Token::Identifier || matches!(self.peek(), Token::OpenParenthesis | Token::Dot) {
            return Ok(());
        }
        let rest = self.text[self.span.start as usize..].iter();
        let length = rest.take_while(|&&byte| is_word_byte(byte) || byte == b'-').count();
        let span = Span { end: self.span.end.max(self.span.start + length as u32), ..self.span };
        let word = self.word(span);
        let meant = closest(&word, known.iter().copied());
        if meant.is_none() && self.starts_line() {
            return Ok(());
        }
        let error = span.error(format!("unknown qualifier `{word}`"));
        self.fail(error.with_hint(format!("this declaration takes {}", known.join(", "))).suggesting(meant))
    }

    fn check_qualifier(&mut self, earlier: &mut Vec<String>) -> Parsed<()> {
        let word = self.word(self.span).into_owned();
        let is_storage = |word: &str| matches!(word, "btree" | "brie" | "eqrel");
        for other in &*earlier {
            let (message, hint) = if *other == word {
                (format!("the qualifier `{word}` is repeated"), "remove one of them")
            } else if is_storage(other) && is_storage(&word) {
                (format!("the qualifier `{word}` conflicts with `{other}`"), "remove one of them")
            } else if other == "choice-domain" {
                (format!("the qualifier `{word}` comes after `choice-domain`"), "put `choice-domain` last")
            } else {
                continue;
            };
            return self.fail(self.span.error(message).with_hint(hint));
        }
        earlier.push(word);
        Ok(())
    }

    /// Takes the current qualifier, and returns the directive that it stands for, if it does.
    fn qualifier(&mut self, qualifiers: &mut Qualifiers) -> Parsed<Option<DirectiveKind>> {
        let span = self.advance();
        let word = self.word(span);
        let flag = match &*word {
            "btree" => &mut qualifiers.btree,
            "btree_delete" => &mut qualifiers.btree_delete,
            "brie" => &mut qualifiers.brie,
            "eqrel" => &mut qualifiers.eqrel,
            "inline" => &mut qualifiers.inline,
            "no_inline" => &mut qualifiers.no_inline,
            "magic" => &mut qualifiers.magic,
            "no_magic" => &mut qualifiers.no_magic,
            "overridable" => &mut qualifiers.overridable,
            "choice-domain" => {
                qualifiers.choice_domain = self.separated(Token::Comma, Self::key)?;
                return Ok(None);
            }
            directive => {
                let warning = span.warning(format!("the qualifier `{word}` is deprecated"));
                let hint = format!("use the directive `.{word}`");
                self.report.add(warning.with_hint(hint).named("deprecated-qualifier"));
                return Ok(Some(match directive {
                    "input" => DirectiveKind::Input,
                    "output" => DirectiveKind::Output,
                    _ => DirectiveKind::PrintSize,
                }));
            }
        };
        *flag = Some(span);
        Ok(None)
    }

    fn key(&mut self) -> Parsed<Vec<Name>> {
        let attribute = |parser: &mut Self| parser.identifier("the name of an attribute");
        if !self.eat(Token::OpenParenthesis) {
            return Ok(vec![attribute(self)?]);
        }
        let attributes = self.separated(Token::Comma, attribute)?;
        self.expect(Token::CloseParenthesis, "`,` or `)`").map(|_| attributes)
    }

    pub fn type_declaration(&mut self) -> Parsed<TypeDeclaration> {
        let keyword = self.previous;
        let name = self.identifier("the name of a type")?;
        let is_modern = self.bytes(keyword) == b".type";
        let definition = if is_modern && self.eat(Token::Subtype) {
            TypeDefinition::Subtype(self.qualified_name("a type")?)
        } else if !(is_modern && self.eat(EQUALS)) {
            let base = if self.bytes(keyword) == b".number_type" { "number" } else { "symbol" };
            let warning = keyword.to(name.span).warning("this form of type declaration is deprecated");
            self.report.add(warning.with_hint(format!("write `.type {name} <: {base}`")).named("deprecated-type-decl"));
            TypeDefinition::Subtype(Name { text: base.to_owned(), span: name.span })
        } else if self.eat(Token::OpenBracket) {
            TypeDefinition::Record(self.list_up_to(Token::CloseBracket, "`,` or `]`", Self::field)?)
        } else if self.peek() == Token::OpenBrace {
            TypeDefinition::Branches(self.separated(Token::Bar, Self::branch)?)
        } else {
            TypeDefinition::Union(self.separated(Token::Bar, |parser| parser.qualified_name("a type"))?)
        };
        Ok(TypeDeclaration { name, definition })
    }

    fn branch(&mut self) -> Parsed<(Name, Vec<Attribute>)> {
        let name = self.annotated().identifier("the name of a branch")?;
        self.expect(Token::OpenBrace, "`{` and the fields of the branch")?;
        Ok((name, self.annotated_inside().list_up_to(Token::CloseBrace, "`,` or `}`", Self::field)?))
    }

    fn field(&mut self) -> Parsed<Attribute> {
        self.typed_name("the name of a field")
    }

    fn typed_name(&mut self, expected: &str) -> Parsed<Attribute> {
        let name = self.annotated().identifier(expected)?;
        self.expect(Token::Colon, "`:` and a type")?;
        Ok(Attribute { name, type_name: self.qualified_name("a type")?, is_lattice: false })
    }

    pub fn functor(&mut self, program: &mut Program) -> Parsed<()> {
        let name = self.identifier("the name of a functor")?;
        let parameters = self.parenthesised(|parser| match parser.annotated().peek() {
            Token::Colon => Ok(parser.field()?.type_name),
            _ => parser.qualified_name("a type"),
        })?;
        self.expect(Token::Colon, "`:` and the type of the result")?;
        let result = self.qualified_name("a type")?;
        program.functors.push(FunctorDeclaration { name, parameters, result, is_stateful: self.eat(Token::Stateful) });
        self.refuse_unknown_qualifier(&["stateful"])
    }

    pub fn lattice(&mut self) -> Parsed<Lattice> {
        let name = self.qualified_name("a type")?;
        for (token, expected) in [(LESS, "`<>`"), (GREATER, "`>`"), (Token::OpenBrace, "`{`")] {
            self.expect(token, expected)?;
        }
        let operators = self.list_up_to(Token::CloseBrace, "`,` or `}`", |parser| {
            if !matches!(parser.current(), b"Bottom" | b"Top" | b"Lub" | b"Glb") {
                return Err(parser.unexpected("`Bottom`, `Top`, `Lub` or `Glb`"));
            }
            let relation = parser.identifier("an operator")?;
            parser.expect(Token::Infix(Functor::Subtract), "`->`")?;
            parser.expect(GREATER, "`->`")?;
            Ok(Atom { arguments: vec![parser.term()?], span: relation.span.to(parser.previous), relation })
        })?;
        Ok(Lattice { name, operators })
    }

    pub fn pragma(&mut self) -> Parsed<(Name, String)> {
        let key = self.text_of_string()?.ok_or_else(|| self.unexpected("the key of the pragma, in double quotes"))?;
        Ok((key, self.text_of_string()?.map(|value| value.text).unwrap_or_default()))
    }

    /// Takes the current token if it is a string.
    fn text_of_string(&mut self) -> Parsed<Option<Name>> {
        let bytes = (self.token == Token::String).then(|| self.string()).transpose()?;
        Ok(bytes.map(|bytes| Name { text: String::from_utf8_lossy(&bytes).into_owned(), span: self.advance() }))
    }

    pub fn io_directive(&mut self, kind: DirectiveKind) -> Parsed<Directive> {
        let relations = self.separated(Token::Comma, |parser| parser.qualified_name("the name of a relation"))?;
        let has_parameters = self.token == Token::OpenParenthesis;
        let parameters = if has_parameters { self.parenthesised(Self::parameter)? } else { Vec::new() };
        Ok(Directive { kind, relations, parameters })
    }

    pub fn partial(&mut self) -> Parsed<Directive> {
        let relations = vec![self.qualified_name("the name of a relation")?];
        self.expect(Token::OpenParenthesis, "`(` and the columns of its key")?;
        let keys =
            self.list_up_to(Token::CloseParenthesis, "`,` or `)`", |it| it.identifier("the name of a column"))?;
        let parameters = keys.into_iter().map(|key| Parameter { span: key.span, key, value: Vec::new() }).collect();
        Ok(Directive { kind: DirectiveKind::Partial, relations, parameters })
    }

    fn parameter(&mut self) -> Parsed<Parameter> {
        let key = self.identifier("the name of a parameter")?;
        self.expect(EQUALS, "`=` and a value")?;
        let value = match self.token {
            Token::String => self.string()?,
            Token::Identifier | Token::Integer | Token::Truth(_) => self.current().to_vec(),
            _ => return Err(self.unexpected("a string, a name or an integer")),
        };
        Ok(Parameter { key, value, span: self.advance() })
    }
}
