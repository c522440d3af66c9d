//! The grammar of a `.fun`: its header and its statements.
//!
//! Its keywords are identifiers to the lexer, and its operators of two characters are two tokens that touch, so none of
//! them changes what a rule means.

mod expression;
mod pattern;

use draupnir_ir::{Diagnostic, Span, Test, closest};

use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::{Expression, ExpressionKind, Flowing, Function, Functor, Name, Program, TypeName};

const EQUAL: Token = Token::Comparison(Test::Equal);

/// The words that name no variable.
const KEYWORDS: [&str; 11] = ["let", "var", "if", "else", "for", "in", "while", "break", "continue", "return", "emit"];

impl Parser<'_> {
    pub fn function(&mut self, program: &mut Program) -> Parsed<()> {
        self.advance();
        let name = self.functor_name()?;
        let parameters = self.parenthesised(|parser| {
            let name = parser.variable_name("the name of a parameter")?;
            parser.expect(Token::Colon, "`:` and a type")?;
            Ok((name, parser.flowing()?))
        })?;
        self.expect(Token::Colon, "`:` and the type of the result")?;
        let (result, mut replays, mut collects) = (self.flowing()?, false, false);
        while self.token == Token::Identifier {
            match self.bytes(self.span) {
                b"replay" => replays = true,
                b"collect" => collects = true,
                _ => {
                    let word = self.word(self.span);
                    let message = format!("expected `replay`, `collect` or `{{`, found `{word}`");
                    let meant = closest(&word, ["replay", "collect"]);
                    return Err(self.fail(Diagnostic::error(self.span, message).suggesting(meant)));
                }
            }
            self.advance();
        }
        self.braces = 0;
        let mut body = self.block().inspect_err(|_| self.skip_function())?;
        settle(&mut body, !result.is_stream);
        program.functions.push(Function { name, parameters, result, replays, collects, body });
        Ok(())
    }

    /// Skips to the brace that closes the body, or else to a directive that starts a line.
    fn skip_function(&mut self) {
        while self.braces > 0 && self.token != Token::End && !(self.token == Token::Directive && self.starts_line()) {
            self.skip();
        }
    }

    /// An identifier, or the word of an aggregate.
    pub fn functor_name(&mut self) -> Parsed<Name> {
        if matches!(self.token, Token::Fold(_)) {
            Ok(self.any_word())
        } else {
            self.identifier("the name of a functor")
        }
    }

    fn any_word(&mut self) -> Name {
        Name { text: self.word(self.span).into_owned(), span: self.advance() }
    }

    /// Whether the current token can name a variable. `sum` and `count` can, as they are too natural to forbid.
    fn at_variable(&self) -> bool {
        matches!(self.token, Token::Identifier | Token::Fold(_) | Token::Callee(_) | Token::Qualifier)
            && !KEYWORDS.iter().any(|keyword| self.at_word(keyword))
    }

    fn variable_name(&mut self, expected: &str) -> Parsed<Name> {
        match self.at_variable() {
            true => Ok(self.any_word()),
            false if self.token == Token::Identifier => Err(self.reserved_word(self.span, expected)),
            false => self.identifier(expected),
        }
    }

    pub fn at_word(&self, word: &str) -> bool {
        self.bytes(self.span) == word.as_bytes()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.at_word(word).then(|| self.advance()).is_some()
    }

    /// Whether the text goes on with an operator of two tokens.
    pub(super) fn at_pair(&self, operator: &str) -> bool {
        self.span.end - self.span.start == 1 && self.text[self.span.start as usize..].starts_with(operator.as_bytes())
    }

    fn eat_pair(&mut self, operator: &str) -> bool {
        self.at_pair(operator).then(|| [self.advance(), self.advance()]).is_some()
    }

    fn arrow(&mut self) -> Parsed<()> {
        if self.eat_pair("=>") { Ok(()) } else { Err(self.unexpected("`=>`")) }
    }

    fn flowing(&mut self) -> Parsed<Flowing> {
        Ok(Flowing { of: self.type_name()?, is_stream: self.eat(Token::Infix(Functor::Multiply)) })
    }

    fn type_name(&mut self) -> Parsed<TypeName> {
        let (name, mut arguments) = (self.qualified_name("a type")?, Vec::new());
        if self.eat(Token::Comparison(Test::Less)) {
            arguments = self.separated(Token::Comma, |parser| parser.nested(Self::type_name))?;
            if self.token == Token::Comparison(Test::GreaterOrEqual) {
                // As in `var v: vec<float>= [];`.
                (self.token, self.span.start) = (EQUAL, self.span.start + 1);
            } else {
                self.expect(Token::Comparison(Test::Greater), "`,` or `>`")?;
            }
        }
        Ok(TypeName { name, arguments })
    }

    /// Any number of elements, with a comma after each unless it is the last, and the bracket after them.
    fn elements<T>(&mut self, close: Token, expected: &str, element: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut elements = Vec::new();
        while !self.eat(close) {
            elements.push(element(self)?);
            if self.token != close {
                self.expect(Token::Comma, expected)?;
            }
        }
        Ok(elements)
    }

    fn since(&self, start: Span, kind: ExpressionKind) -> Expression {
        Expression { kind, span: start.to(self.previous) }
    }

    /// Parses a block. Its last statement is its value, if it has no `;`, until [`settle`] says whether one is wanted.
    fn block(&mut self) -> Parsed<Expression> {
        let (start, mut statements, mut last) = (self.expect(Token::OpenBrace, "`{`")?, Vec::new(), None);
        while !self.eat(Token::CloseBrace) {
            if self.eat(Token::Semicolon) {
                continue;
            }
            let ends_in_brace = self.at_compound();
            let mut statement = self.nested(Self::statement)?;
            if self.token == Token::CloseBrace {
                last = Some(Box::new(statement));
                continue;
            }
            if !ends_in_brace {
                self.expect(Token::Semicolon, "`;` or `}`")?;
            }
            settle(&mut statement, false);
            statements.push(statement);
        }
        Ok(self.since(start, ExpressionKind::Block(statements, last)))
    }

    fn loop_body(&mut self) -> Parsed<Expression> {
        let mut body = self.block()?;
        settle(&mut body, false);
        Ok(body)
    }

    /// Whether a statement starts here that ends in a brace.
    fn at_compound(&self) -> bool {
        ["if", "match", "for", "while", "{"].iter().any(|word| self.at_word(word)) || self.at_merge()
    }

    fn at_merge(&self) -> bool {
        self.at_word("merge") && self.peek() == Token::OpenBrace
    }

    fn statement(&mut self) -> Parsed<Expression> {
        let start = self.span;
        let kind = match self.bytes(start) {
            b"{" => return self.block(),
            b"if" => return self.conditional(),
            b"match" => return self.selection(),
            b"for" => self.repetition()?,
            b"merge" if self.at_merge() => self.merge()?,
            word @ (b"let" | b"var") => {
                self.advance();
                let pattern = self.pattern()?;
                let declared = self.eat(Token::Colon).then(|| self.type_name()).transpose()?;
                self.expect(EQUAL, "`=` and a value")?;
                ExpressionKind::Let(pattern, declared, Box::new(self.expression()?), word == b"var")
            }
            _ if self.eat_word("while") => ExpressionKind::While(Box::new([self.expression()?, self.loop_body()?])),
            _ if self.eat_word("break") => ExpressionKind::Break,
            _ if self.eat_word("continue") => ExpressionKind::Continue,
            _ if self.eat_word("emit") => ExpressionKind::Emit(Box::new(self.expression()?)),
            _ if self.eat_word("return") => {
                let has_value = !matches!(self.token, Token::Semicolon | Token::CloseBrace | Token::Comma);
                ExpressionKind::Return(has_value.then(|| self.expression()).transpose()?.map(Box::new))
            }
            _ => return self.assignment(),
        };
        Ok(self.since(start, kind))
    }

    /// An assignment, or else an expression.
    fn assignment(&mut self) -> Parsed<Expression> {
        let place = self.expression_above(expression::COMPARISON)?;
        let is_place =
            matches!(place.kind, ExpressionKind::Name(_) | ExpressionKind::Field(..) | ExpressionKind::Index(_));
        let operator = match self.token {
            Token::Infix(functor) => Some((functor, self.advance()).0),
            EQUAL if is_place && !self.at_pair("==") => None,
            _ => return self.expression_after(place, 0),
        };
        self.advance();
        let (start, value) = (place.span, self.expression()?);
        Ok(self.since(start, ExpressionKind::Assign(operator, Box::new([place, value]))))
    }

    fn repetition(&mut self) -> Parsed<ExpressionKind> {
        self.advance();
        if self.token == Token::Identifier && matches!(self.peek(), Token::OpenParenthesis | Token::Dot) {
            let (relation, arguments) = (self.qualified_name("a relation")?, self.parenthesised(Self::expression)?);
            return Ok(ExpressionKind::Tuples(relation, arguments, Box::new(self.loop_body()?)));
        }
        let mut patterns = vec![self.pattern()?];
        patterns.extend(self.eat(Token::Comma).then(|| self.pattern()).transpose()?);
        if !self.eat_word("in") {
            return Err(self.unexpected("`in`"));
        }
        Ok(ExpressionKind::For(patterns, Box::new([self.expression()?, self.loop_body()?])))
    }

    fn merge(&mut self) -> Parsed<ExpressionKind> {
        let (_, _, mut arms) = (self.advance(), self.advance(), Vec::new());
        while arms.is_empty() || !self.eat(Token::CloseBrace) {
            let pattern = self.pattern()?;
            if !self.eat_word("in") {
                return Err(self.unexpected("`in` and a stream"));
            }
            let stream = self.variable_name("a stream")?;
            let mut body = self.arm_value()?;
            settle(&mut body, false);
            arms.push((pattern, stream, body));
        }
        Ok(ExpressionKind::Merge(arms))
    }

    /// `=> statement,` as a block. The comma may be missing after a brace and at the end.
    fn arm_value(&mut self) -> Parsed<Expression> {
        self.arrow()?;
        let ends_in_brace = self.at_compound();
        let value = self.nested(Self::statement)?;
        if !self.eat(Token::Comma) && !ends_in_brace && self.token != Token::CloseBrace {
            return Err(self.unexpected("`,` or `}`"));
        }
        Ok(Expression { span: value.span, kind: ExpressionKind::Block(Vec::new(), Some(Box::new(value))) })
    }
}

/// Says whether the value of something is wanted. If so a final `a = b` is a comparison, and if not it is a statement.
fn settle(expression: &mut Expression, is_wanted: bool) {
    match &mut expression.kind {
        ExpressionKind::Block(statements, last) => {
            last.iter_mut().for_each(|last| settle(last, is_wanted));
            statements.extend(last.take_if(|_| !is_wanted).map(|last| *last));
        }
        ExpressionKind::If(parts, otherwise) => {
            settle(&mut parts[1], is_wanted && otherwise.is_some());
            otherwise.iter_mut().for_each(|otherwise| settle(otherwise, is_wanted));
        }
        ExpressionKind::Match(_, arms) => arms.iter_mut().for_each(|arm| settle(&mut arm.value, is_wanted)),
        ExpressionKind::Assign(None, parts) if is_wanted => {
            let [place, mut value] = (**parts).clone();
            // `=` binds tighter than the `&&` and `||` after it, unless those are in parentheses.
            let mut first = &mut value;
            while matches!(&first.kind, ExpressionKind::And(it) | ExpressionKind::Or(it) if it[0].span.start == first.span.start)
            {
                let (ExpressionKind::And(sides) | ExpressionKind::Or(sides)) = &mut first.kind else { return };
                first = &mut sides[0];
            }
            let span = place.span.to(first.span);
            *first = Expression { kind: ExpressionKind::Compare(Test::Equal, Box::new([place, first.clone()])), span };
            expression.kind = value.kind;
        }
        _ => {}
    }
}
