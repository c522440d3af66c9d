//! The grammar of a `.fun`: its header and its statements.
//!
//! Its keywords are identifiers to the lexer, and its operators of two characters are two tokens that touch, so none of
//! them changes what a rule means.

mod expression;
mod pattern;

use draupnir_ir::{Span, Test, closest};

use super::declaration::{EQUALS, GREATER, LESS};
use super::parser::{Parsed, Parser};
use super::token::Token;
use crate::ast::{Expression, ExpressionKind, Flowing, Function, Functor, Name, TypeName};

/// The words that name no variable.
const KEYWORDS: [&str; 11] = ["let", "var", "if", "else", "for", "in", "while", "break", "continue", "return", "emit"];

impl Parser<'_> {
    pub fn function(&mut self) -> Parsed<Function> {
        let name = self.functor_name()?;
        let parameters = self.parenthesised(|parser| {
            let name = parser.variable_name("the name of a parameter")?;
            parser.expect(Token::Colon, "`:` and a type")?;
            Ok((name, parser.flowing()?))
        })?;
        self.expect(Token::Colon, "`:` and the type of the result")?;
        let result = self.flowing()?;
        let mut words = Vec::new();
        while self.token == Token::Identifier {
            let word = self.word(self.span);
            if !["replay", "collect"].contains(&&*word) {
                let error = self.span.error(format!("expected `replay`, `collect` or `{{`, found `{word}`"));
                return self.fail(error.suggesting(closest(&word, ["replay", "collect"])));
            }
            words.push(self.take(word));
        }
        let [replays, collects] = ["replay", "collect"].map(|word| words.contains(&word.into()));
        self.depths.braces = 0;
        let mut body = self.block().inspect_err(|_| self.skip_function())?;
        settle(&mut body, !result.is_stream);
        Ok(Function { name, parameters, result, replays, collects, body })
    }

    /// Skips to the brace that closes the body, or else to a directive that starts a line.
    fn skip_function(&mut self) {
        let at_item = |it: &Self| it.token == Token::End || it.token == Token::Directive && it.starts_line();
        while self.depths.braces > 0 && !at_item(self) {
            self.skip();
        }
    }

    /// An identifier, or the word of an aggregate.
    pub fn functor_name(&mut self) -> Parsed<Name> {
        let is_fold = matches!(self.token, Token::Fold(_));
        if is_fold { Ok(self.any_word()) } else { self.identifier("the name of a functor") }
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

    fn flowing(&mut self) -> Parsed<Flowing> {
        Ok(Flowing { of: self.type_name()?, is_stream: self.eat(Token::Infix(Functor::Multiply)) })
    }

    fn type_name(&mut self) -> Parsed<TypeName> {
        let name = self.qualified_name("a type")?;
        let mut arguments = Vec::new();
        if self.eat(LESS) {
            arguments = self.separated(Token::Comma, |parser| parser.nested(Self::type_name))?;
            if self.token == Token::Comparison(Test::GreaterOrEqual) {
                // The `>` and the `=` touch, as in `var v: vec<float>= [];`.
                self.token = EQUALS;
                self.span.start += 1;
            } else {
                self.expect(GREATER, "`,` or `>`")?;
            }
        }
        Ok(TypeName { name, arguments })
    }

    /// An opening bracket, any number of elements, and the closing bracket. The last element may have a comma too.
    fn elements<T>(&mut self, close: Token, expected: &str, element: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut elements = Vec::new();
        self.advance();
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
        let start = self.expect(Token::OpenBrace, "`{`")?;
        let mut statements = Vec::new();
        let mut last = None;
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
            _ if self.eat_word("for") => self.repetition()?,
            b"merge" if self.at_merge() => self.merge()?,
            word @ (b"let" | b"var") => {
                let pattern = self.after_token().pattern()?;
                let declared = self.eat(Token::Colon).then(|| self.type_name()).transpose()?;
                self.expect(EQUALS, "`=` and a value")?;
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
            Token::Infix(functor) => self.take(Some(functor)),
            EQUALS if is_place && !self.at_pair("==") => None,
            _ => return self.expression_after(place, 0),
        };
        let value = self.after_token().expression()?;
        let start = place.span;
        Ok(self.since(start, ExpressionKind::Assign(operator, Box::new([place, value]))))
    }

    fn repetition(&mut self) -> Parsed<ExpressionKind> {
        if self.token == Token::Identifier && matches!(self.peek(), Token::OpenParenthesis | Token::Dot) {
            let relation = self.qualified_name("a relation")?;
            let arguments = self.parenthesised(Self::expression)?;
            return Ok(ExpressionKind::Tuples(relation, arguments, Box::new(self.loop_body()?)));
        }
        let mut patterns = vec![self.pattern()?];
        patterns.extend(self.eat(Token::Comma).then(|| self.pattern()).transpose()?);
        self.expect_word("in", "`in`")?;
        Ok(ExpressionKind::For(patterns, Box::new([self.expression()?, self.loop_body()?])))
    }

    fn merge(&mut self) -> Parsed<ExpressionKind> {
        self.after_token().advance();
        let mut arms = Vec::new();
        while arms.is_empty() || !self.eat(Token::CloseBrace) {
            let pattern = self.pattern()?;
            self.expect_word("in", "`in` and a stream")?;
            let stream = self.variable_name("a stream")?;
            let mut body = self.arm_value()?;
            settle(&mut body, false);
            arms.push((pattern, stream, body));
        }
        Ok(ExpressionKind::Merge(arms))
    }

    /// `=> statement,` as a block. The comma may be missing after a brace and at the end.
    fn arm_value(&mut self) -> Parsed<Expression> {
        self.eat_pair("=>").then_some(()).ok_or_else(|| self.unexpected("`=>`"))?;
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
