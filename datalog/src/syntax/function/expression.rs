//! The expressions of a `.fun`, by precedence climbing.

use draupnir_ir::Test;

use super::settle;
use crate::ast::{Arm, Callee, Expression, ExpressionKind, Fold, Functor, Name};
use crate::limits;
use crate::syntax::parser::{Parsed, Parser};
use crate::syntax::term::negated;
use crate::syntax::token::Token;

const OR: u8 = 1;
const AND: u8 = 2;
/// The operators of rules follow, in their own order.
pub(super) const COMPARISON: u8 = 3;
const PREFIX: u8 = COMPARISON + Functor::PREFIX_PRECEDENCE;

type Join = fn(Box<[Expression; 2]>) -> ExpressionKind;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expression> {
        self.expression_above(0)
    }

    /// Parses an expression whose infix operators all bind tighter than `level`.
    pub(super) fn expression_above(&mut self, level: u8) -> Parsed<Expression> {
        let beside = std::mem::take(&mut self.depths.tallest);
        let first = self.nested(Self::postfixed)?;
        let whole = self.expression_after(first, level);
        self.depths.tallest = self.depths.tallest.max(beside);
        whole
    }

    /// Counts an operator above all that was parsed of the current expression.
    fn grow(&mut self) -> Parsed<()> {
        self.depths.tallest += 1;
        if self.depths.tallest <= limits::TERM_HEIGHT {
            return Ok(());
        }
        let message = format!("this expression is more than {} operators deep", limits::TERM_HEIGHT);
        self.fail(self.previous.error(message).with_hint("name its parts with `let`"))
    }

    pub(super) fn expression_after(&mut self, mut left: Expression, level: u8) -> Parsed<Expression> {
        loop {
            let start = left.span;
            let compares = level < COMPARISON && !self.at_pair("=>");
            let right = |parser: &mut Self, level| parser.nested(|parser| parser.expression_above(level));
            let kind = match self.token {
                Token::Infix(functor) if !["+=", "-=", "*=", "/=", "%="].iter().any(|it| self.at_pair(it)) => {
                    let precedence = functor.precedence().map(|it| it + COMPARISON).filter(|&it| it > level);
                    let Some(precedence) = precedence else { return Ok(left) };
                    self.advance();
                    let right = right(self, precedence - u8::from(functor == Functor::Power))?;
                    ExpressionKind::Intrinsic(Callee::Functor(functor), vec![left, right])
                }
                Token::Comparison(test) if compares => {
                    _ = self.eat_pair("==") || self.eat(self.token);
                    let right = right(self, COMPARISON)?;
                    if matches!(self.token, Token::Comparison(_)) && !self.at_pair("=>") {
                        let error = self.span.error("comparisons do not chain");
                        return self.fail(error.with_hint("write `a < b && b < c`"));
                    }
                    ExpressionKind::Compare(test, Box::new([left, right]))
                }
                _ => {
                    let (join, level): (Join, _) = match () {
                        () if compares && self.eat_word("in") => (ExpressionKind::In, COMPARISON),
                        () if level < AND && self.eat_pair("&&") => (ExpressionKind::And, AND),
                        () if level < OR && self.eat_pair("||") => (ExpressionKind::Or, OR),
                        () if self.at_word("and") || self.at_word("or") => {
                            let error = self.span.error("this word is not an operator");
                            return self.fail(error.with_hint("conditions are joined by `&&` and `||`"));
                        }
                        () => return Ok(left),
                    };
                    join(Box::new([left, right(self, level)?]))
                }
            };
            self.grow()?;
            left = self.since(start, kind);
        }
    }

    /// An operand, with its indexes, fields and calls.
    fn postfixed(&mut self) -> Parsed<Expression> {
        let mut value = self.primary()?;
        loop {
            let start = value.span;
            let name = match self.token {
                Token::OpenBracket if self.bytes(self.previous) != b"}" => {
                    let index = self.after_token().expression()?;
                    self.expect(Token::CloseBracket, "`]`")?;
                    self.grow()?;
                    value = self.since(start, ExpressionKind::Index(Box::new([value, index])));
                    continue;
                }
                _ if self.at_pair("..") || self.at_pair("++") => {
                    let hint = if self.at_pair("..") { "write `range(from, to)`" } else { "write `n += 1;`" };
                    return self.fail(self.span.error("there is no such operator").with_hint(hint));
                }
                // A field may be named like a directive, as in `edge.type = 1`.
                Token::Directive if self.previous.end == self.span.start => {
                    Name { text: self.word(self.span)[1..].into(), span: self.advance() }
                }
                Token::Dot => self.after_token().member_name()?,
                _ => return Ok(value),
            };
            self.grow()?;
            let kind = match self.token {
                Token::OpenParenthesis => {
                    let arguments = [value].into_iter().chain(self.parenthesised(Self::expression)?);
                    ExpressionKind::Named(name, arguments.collect(), true)
                }
                _ => ExpressionKind::Field(Box::new(value), name),
            };
            value = self.since(start, kind);
        }
    }

    /// The name of a field or of a method, after its dot.
    fn member_name(&mut self) -> Parsed<Name> {
        let is_matches = self.at_word("matches") && self.peek() == Token::OpenParenthesis;
        if is_matches || matches!(self.token, Token::Predicate(_)) {
            // `text.contains(part)` would have its arguments the wrong way round.
            let name = if is_matches { "matches" } else { "contains" };
            let hint = "write `contains(part, text)` or `matches(pattern, text)`, and `x in v` for a container";
            return self.fail(self.span.error(format!("`{name}` cannot follow a dot")).with_hint(hint));
        }
        let is_name = matches!(self.token, Token::Identifier | Token::Fold(_) | Token::Callee(_));
        if is_name { Ok(self.any_word()) } else { Err(self.unexpected("the name of a field")) }
    }

    pub(super) fn primary(&mut self) -> Parsed<Expression> {
        let start = self.span;
        let is_called = self.peek() == Token::OpenParenthesis;
        let kind = match self.token {
            token if token.is_constant() => ExpressionKind::Literal(self.constant()?),
            Token::Truth(truth) => self.take(ExpressionKind::Truth(truth)),
            Token::Underscore => self.take(ExpressionKind::Wildcard),
            Token::Infix(Functor::Subtract) => self.prefixed(Functor::Negate)?,
            Token::Prefix(functor) => self.prefixed(functor)?,
            Token::Bang => ExpressionKind::Not(Box::new(self.after_token().expression_above(PREFIX)?)),
            Token::OpenParenthesis => {
                let inner = self.after_token().expression()?;
                self.expect(Token::CloseParenthesis, "`)`").map(|_| inner.kind)?
            }
            Token::OpenBracket => {
                ExpressionKind::Brackets(self.elements(Token::CloseBracket, "`,` or `]`", Self::expression)?)
            }
            Token::OpenBrace => {
                ExpressionKind::Dictionary(self.elements(Token::CloseBrace, "`,` or `}`", |parser| {
                    let key = parser.expression()?;
                    parser.expect(Token::Colon, "`:` and the value of this key")?;
                    Ok([key, parser.expression()?])
                })?)
            }
            Token::Dollar => {
                let name = self.after_token().qualified_name("the name of a branch")?;
                ExpressionKind::Branch(name, self.parenthesised(Self::expression)?)
            }
            Token::At => {
                ExpressionKind::Call(self.after_token().functor_name()?, self.parenthesised(Self::expression)?)
            }
            Token::As if is_called => {
                ExpressionKind::Cast(Box::new(self.after_token().after_token().expression()?), self.end_of_cast()?)
            }
            _ if self.at_word("if") || self.at_word("match") => {
                let mut value = if self.at_word("if") { self.conditional() } else { self.selection() }?;
                settle(&mut value, true);
                value.kind
            }
            Token::Callee(callee) if is_called => self.intrinsic(callee)?,
            Token::Fold(Fold::Min) if is_called => self.intrinsic(Callee::Functor(Functor::Min))?,
            Token::Fold(Fold::Max) if is_called => self.intrinsic(Callee::Functor(Functor::Max))?,
            _ if is_called && (self.at_variable() || self.token == Token::Predicate(Test::Contains)) => {
                ExpressionKind::Named(self.any_word(), self.parenthesised(Self::expression)?, false)
            }
            _ if self.at_variable() => ExpressionKind::Name(self.any_word().text),
            _ => return Err(self.unexpected("an expression")),
        };
        Ok(self.since(start, kind))
    }

    fn intrinsic(&mut self, callee: Callee) -> Parsed<ExpressionKind> {
        let name = self.advance();
        let arguments = self.parenthesised(Self::expression)?;
        self.check_arguments(name, callee, arguments.len()).map(|()| ExpressionKind::Intrinsic(callee, arguments))
    }

    fn prefixed(&mut self, functor: Functor) -> Parsed<ExpressionKind> {
        let operand = self.after_token().expression_above(PREFIX)?;
        let literal =
            if let ExpressionKind::Literal(literal) = &operand.kind { negated(functor, literal) } else { None };
        Ok(literal.map_or(ExpressionKind::Intrinsic(Callee::Functor(functor), vec![operand]), ExpressionKind::Literal))
    }

    pub(super) fn conditional(&mut self) -> Parsed<Expression> {
        let start = self.advance();
        let parts = Box::new([self.expression()?, self.block()?]);
        let rest = |it: &mut Self| if it.at_word("if") { it.nested(Self::conditional) } else { it.block() };
        let otherwise = self.eat_word("else").then(|| rest(self)).transpose()?;
        Ok(self.since(start, ExpressionKind::If(parts, otherwise.map(Box::new))))
    }

    pub(super) fn selection(&mut self) -> Parsed<Expression> {
        let start = self.advance();
        let subject = Box::new(self.expression()?);
        let mut arms = Vec::new();
        self.expect(Token::OpenBrace, "`{` and the arms of the `match`")?;
        while arms.is_empty() || !self.eat(Token::CloseBrace) {
            let pattern = self.pattern()?;
            let guard = self.eat_word("if").then(|| self.expression()).transpose()?;
            arms.push(Arm { pattern, guard, value: self.arm_value()? });
        }
        Ok(self.since(start, ExpressionKind::Match(subject, arms)))
    }
}
