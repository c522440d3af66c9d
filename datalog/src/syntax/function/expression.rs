//! The expressions of a `.fun`, by precedence climbing.

use draupnir_ir::{Diagnostic, Test};

use super::settle;
use crate::ast::{Arm, Callee, Expression, ExpressionKind, Fold, Functor, Name, TermKind};
use crate::limits;
use crate::syntax::parser::{Parsed, Parser};
use crate::syntax::token::Token;

const OR: u8 = 1;
const AND: u8 = 2;
/// The operators of rules follow, in their own order.
pub(super) const COMPARISON: u8 = 3;

type Join = fn(Box<[Expression; 2]>) -> ExpressionKind;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expression> {
        self.expression_above(0)
    }

    /// Parses an expression whose infix operators all bind tighter than `level`.
    pub(super) fn expression_above(&mut self, level: u8) -> Parsed<Expression> {
        let beside = std::mem::take(&mut self.tallest);
        let first = self.nested(Self::postfixed)?;
        let whole = self.expression_after(first, level);
        self.tallest = self.tallest.max(beside);
        whole
    }

    /// Counts an operator above all that was parsed of the current expression.
    fn grow(&mut self) -> Parsed<()> {
        self.tallest += 1;
        if self.tallest <= limits::TERM_HEIGHT {
            return Ok(());
        }
        let message = format!("this expression is more than {} operators deep", limits::TERM_HEIGHT);
        Err(self.fail(Diagnostic::error(self.previous, message).with_hint("name its parts with `let`")))
    }

    pub(super) fn expression_after(&mut self, mut left: Expression, level: u8) -> Parsed<Expression> {
        loop {
            let (start, compares) = (left.span, level < COMPARISON && !self.at_pair("=>"));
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
                        let error = Diagnostic::error(self.span, "comparisons do not chain");
                        return Err(self.fail(error.with_hint("write `a < b && b < c`")));
                    }
                    ExpressionKind::Compare(test, Box::new([left, right]))
                }
                _ => {
                    let (join, level): (Join, _) = match () {
                        () if compares && self.eat_word("in") => (ExpressionKind::In, COMPARISON),
                        () if level < AND && self.eat_pair("&&") => (ExpressionKind::And, AND),
                        () if level < OR && self.eat_pair("||") => (ExpressionKind::Or, OR),
                        () if self.at_word("and") || self.at_word("or") => {
                            let error = Diagnostic::error(self.span, "this word is not an operator");
                            return Err(self.fail(error.with_hint("conditions are joined by `&&` and `||`")));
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
                    let (_, index) = (self.advance(), self.expression()?);
                    self.expect(Token::CloseBracket, "`]`")?;
                    self.grow()?;
                    value = self.since(start, ExpressionKind::Index(Box::new([value, index])));
                    continue;
                }
                _ if self.at_pair("..") || self.at_pair("++") => {
                    let hint = if self.at_pair("..") { "write `range(from, to)`" } else { "write `n += 1;`" };
                    return Err(self.fail(Diagnostic::error(self.span, "there is no such operator").with_hint(hint)));
                }
                // As in `edge.type = 1`.
                Token::Directive if self.previous.end == self.span.start => {
                    Name { text: self.word(self.span)[1..].into(), span: self.advance() }
                }
                Token::Dot => match (self.advance(), self.token) {
                    (_, Token::Predicate(_)) => return Err(self.fail(reversed(self.span, "contains"))),
                    (_, Token::Identifier) if self.at_word("matches") && self.peek() == Token::OpenParenthesis => {
                        return Err(self.fail(reversed(self.span, "matches")));
                    }
                    (_, Token::Identifier | Token::Fold(_) | Token::Callee(_)) => self.any_word(),
                    (_, _) => return Err(self.unexpected("the name of a field")),
                },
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

    pub(super) fn primary(&mut self) -> Parsed<Expression> {
        let (start, is_called) = (self.span, self.peek() == Token::OpenParenthesis);
        let kind = match self.token {
            Token::Integer | Token::Unsigned | Token::Float | Token::Address => {
                (ExpressionKind::Literal(self.number()?), self.advance()).0
            }
            Token::String => (ExpressionKind::Literal(TermKind::Symbol(self.string()?.into())), self.advance()).0,
            Token::Nil => (ExpressionKind::Literal(TermKind::Nil), self.advance()).0,
            Token::Truth(truth) => (ExpressionKind::Truth(truth), self.advance()).0,
            Token::Underscore => (ExpressionKind::Wildcard, self.advance()).0,
            Token::Infix(Functor::Subtract) => self.prefixed(Functor::Negate)?,
            Token::Prefix(functor) => self.prefixed(functor)?,
            Token::Bang => {
                self.advance();
                ExpressionKind::Not(Box::new(self.expression_above(COMPARISON + Functor::PREFIX_PRECEDENCE)?))
            }
            Token::OpenParenthesis => {
                let (_, inner) = (self.advance(), self.expression()?);
                self.expect(Token::CloseParenthesis, "`)`").map(|_| inner.kind)?
            }
            Token::OpenBracket => {
                self.advance();
                ExpressionKind::Brackets(self.elements(Token::CloseBracket, "`,` or `]`", Self::expression)?)
            }
            Token::OpenBrace => {
                self.advance();
                ExpressionKind::Dictionary(self.elements(Token::CloseBrace, "`,` or `}`", |parser| {
                    let key = parser.expression()?;
                    parser.expect(Token::Colon, "`:` and the value of this key")?;
                    Ok([key, parser.expression()?])
                })?)
            }
            Token::Dollar => {
                let (_, name) = (self.advance(), self.qualified_name("the name of a branch")?);
                ExpressionKind::Branch(name, self.parenthesised(Self::expression)?)
            }
            Token::At => {
                let (_, name) = (self.advance(), self.functor_name()?);
                ExpressionKind::Call(name, self.parenthesised(Self::expression)?)
            }
            Token::As if is_called => {
                let (_, _, operand) = (self.advance(), self.advance(), self.expression()?);
                self.expect(Token::Comma, "`,` and a type")?;
                let name = self.qualified_name("a type")?;
                self.expect(Token::CloseParenthesis, "`)`").map(|_| ExpressionKind::Cast(Box::new(operand), name))?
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
        let (name, arguments) = (self.advance(), self.parenthesised(Self::expression)?);
        self.check_arguments(name, callee, arguments.len()).map(|()| ExpressionKind::Intrinsic(callee, arguments))
    }

    fn prefixed(&mut self, functor: Functor) -> Parsed<ExpressionKind> {
        let (_, operand) = (self.advance(), self.expression_above(COMPARISON + Functor::PREFIX_PRECEDENCE)?);
        Ok(match (functor, &operand.kind) {
            (Functor::Negate, ExpressionKind::Literal(TermKind::Integer(value))) => {
                ExpressionKind::Literal(TermKind::Integer(-value))
            }
            (Functor::Negate, ExpressionKind::Literal(TermKind::Float(value))) => {
                ExpressionKind::Literal(TermKind::Float(-value))
            }
            _ => ExpressionKind::Intrinsic(Callee::Functor(functor), vec![operand]),
        })
    }

    pub(super) fn conditional(&mut self) -> Parsed<Expression> {
        let (start, parts, mut otherwise) = (self.advance(), Box::new([self.expression()?, self.block()?]), None);
        if self.eat_word("else") {
            otherwise = Some(Box::new(if self.at_word("if") { self.nested(Self::conditional) } else { self.block() }?));
        }
        Ok(self.since(start, ExpressionKind::If(parts, otherwise)))
    }

    pub(super) fn selection(&mut self) -> Parsed<Expression> {
        let (start, subject, mut arms) = (self.advance(), Box::new(self.expression()?), Vec::new());
        self.expect(Token::OpenBrace, "`{` and the arms of the `match`")?;
        while arms.is_empty() || !self.eat(Token::CloseBrace) {
            let pattern = self.pattern()?;
            let guard = self.eat_word("if").then(|| self.expression()).transpose()?;
            arms.push(Arm { pattern, guard, value: self.arm_value()? });
        }
        Ok(self.since(start, ExpressionKind::Match(subject, arms)))
    }
}

/// `text.contains(part)` would have its arguments the wrong way round.
fn reversed(span: draupnir_ir::Span, name: &str) -> Diagnostic {
    Diagnostic::error(span, format!("`{name}` cannot follow a dot"))
        .with_hint("write `contains(part, text)` or `matches(pattern, text)`, and `x in v` for a container")
}
