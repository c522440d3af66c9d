//! The grammar of terms: operators by precedence climbing, calls and aggregates.

use draupnir_ir::{Span, closest};

use super::parser::{Abandoned, Parsed, Parser};
use super::token::{AGGREGATES, Token};
use crate::ast::{Aggregate, Callee, Fold, Formula, Functor, Name, Streaming, Term, TermKind};
use crate::{builtins, limits};

const FUNCTORS: [&str; 11] =
    ["cat", "max", "min", "ord", "range", "strlen", "substr", "to_float", "to_number", "to_string", "to_unsigned"];

/// The other words that are called like them.
const RARER: [&str; 3] = ["as", "autoinc", "recursive_iteration_cnt"];

impl Parser<'_> {
    pub fn term(&mut self) -> Parsed<Term> {
        self.term_above(0)
    }

    /// A term whose infix operators all bind tighter than `level`.
    fn term_above(&mut self, level: u8) -> Parsed<Term> {
        let first = self.nested(Self::operand)?;
        self.operators_after(first, level)
    }

    /// The rest of a term whose first operand has been parsed, as far as its operators bind tighter than `level`.
    pub fn operators_after(&mut self, mut left: Term, level: u8) -> Parsed<Term> {
        while let Token::Infix(functor) = self.token
            && let Some(precedence) = functor.precedence().filter(|&precedence| precedence > level)
        {
            let right_level = precedence - u8::from(functor == Functor::Power);
            let right = self.after_token().nested(|parser| parser.term_above(right_level))?;
            left = self.finish(left.span, TermKind::Call(Callee::Functor(functor), vec![left, right]))?;
        }
        Ok(left)
    }

    /// The term that runs from `start` to the last token consumed.
    fn finish(&mut self, start: Span, kind: TermKind) -> Parsed<Term> {
        let span = start.to(self.previous);
        let mut below = 0;
        kind.for_each_part(&mut |part| below = part.height.max(below));
        if usize::from(below) > limits::TERM_HEIGHT {
            let message = format!("this term is more than {} operators deep", limits::TERM_HEIGHT);
            return self.fail(span.error(message).with_hint("name its parts with variables"));
        }
        Ok(Term { kind, span, height: below + 1 })
    }

    fn operand(&mut self) -> Parsed<Term> {
        let start = self.span;
        let kind = match self.token {
            Token::Identifier => TermKind::Variable(self.take(self.word(start)).into_owned()),
            Token::Underscore => self.take(TermKind::Wildcard),
            token if token.is_constant() => self.constant()?,
            Token::Infix(Functor::Subtract) => return self.prefix(Functor::Negate),
            Token::Prefix(functor) => return self.prefix(functor),
            Token::Callee(callee) => return self.call(callee),
            Token::Fold(function) => return self.fold(function),
            Token::As => return self.cast(),
            Token::OpenBracket => {
                let fields = self.after_token().list_up_to(Token::CloseBracket, "`,` or `]`", Self::term)?;
                return self.finish(start, TermKind::Record(fields));
            }
            Token::Dollar => return self.branch_or_counter(),
            Token::At if self.peek() == Token::At => return self.user_aggregate(),
            Token::At => return self.user_call(),
            Token::OpenParenthesis => {
                let term = self.after_token().term()?;
                return Ok(Term { span: start.to(self.expect(Token::CloseParenthesis, "`)`")?), ..term });
            }
            _ if self.at_reserved_word() => return Err(self.reserved_word(start, "a term")),
            _ => return Err(self.unexpected("a term")),
        };
        if matches!(kind, TermKind::Variable(_)) && self.token == Token::OpenParenthesis {
            return Err(self.not_a_functor(start));
        }
        Ok(Term { kind, span: start, height: 1 })
    }

    /// Reports a name that is called where a value is wanted.
    pub fn not_a_functor(&mut self, span: Span) -> Abandoned {
        let name = self.word(span);
        let hint = match closest(&name, FUNCTORS.into_iter().chain(RARER).chain(AGGREGATES)) {
            _ if name == "avg" || name == "average" => {
                "the average of `x` is `mean(x)` in a head, or `mean x : { ... }`".to_owned()
            }
            _ if name == "abs" => "the absolute value of `x` is `max(x, -x)`".to_owned(),
            _ if let Some(hint) = builtins::hint_for_rule(&name) => hint,
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!(
                "the functors are {}, and those of a `.functor` after an `@`; \
                 a relation is an atom of the body, and has no value",
                FUNCTORS.join(", ")
            ),
        };
        self.abandon(span.error(format!("`{name}` is not a functor")).with_hint(hint))
    }

    fn branch_or_counter(&mut self) -> Parsed<Term> {
        let start = self.advance();
        if self.token != Token::Identifier {
            let warning = start.warning("`$` as a counter is deprecated").with_hint("write `autoinc()`");
            self.report.add(warning.named("dollar-sign"));
            return self.finish(start, TermKind::Call(Callee::Functor(Functor::Counter), Vec::new()));
        }
        let name = Box::new(self.qualified_name("the name of a branch")?);
        if self.token != Token::OpenParenthesis {
            let error = start.to(name.span).error("a branch has parentheses, even with no fields");
            return self.fail(error.with_hint(format!("write `${name}()`")));
        }
        let fields = self.parenthesised(Self::term)?;
        self.finish(start, TermKind::Branch(name, fields))
    }

    /// `@f(a, b)`, perhaps with `order by t : { body }` after it.
    fn user_call(&mut self) -> Parsed<Term> {
        let start = self.advance();
        let name = self.functor_name()?;
        let arguments = self.parenthesised(Self::term)?;
        let mut order = Vec::new();
        if self.eat_word("order") {
            self.expect_word("by", "`by`")?;
            order = self.separated(Token::Comma, |parser| {
                let key = parser.before_colon(Self::term)?;
                Ok((key, !parser.eat_word("asc") && parser.eat_word("desc")))
            })?;
        } else if self.token != Token::Colon || self.depths.target == Some(self.depths.brackets) {
            return self.finish(start, TermKind::User(Box::new(name), arguments));
        }
        self.expect(Token::Colon, "`:` and the body that gives the items")?;
        let streaming = Some(Streaming { name, arguments, order });
        let call = self.aggregate_over(start, Aggregate { streaming, ..fold_of(Fold::Sum, None) })?;
        if self.at_word("order") {
            let error = self.span.error("`order by` goes before the `:`");
            return self.fail(error.with_hint("as in `@f(x) order by t : { item(t, x) }`"));
        }
        Ok(call)
    }

    /// Parses a term that a `:` ends, so that none of its calls takes that for its own.
    fn before_colon(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<Term>) -> Parsed<Term> {
        let outer = self.depths.target.replace(self.depths.brackets);
        let term = parse(self);
        self.depths.target = outer;
        term
    }

    /// `@@f x : initial, { body }`.
    fn user_aggregate(&mut self) -> Parsed<Term> {
        let start = self.advance();
        let name = self.after_token().functor_name()?;
        let target = self.before_colon(Self::term)?;
        if !matches!(target.kind, TermKind::Variable(_)) {
            let error = target.span.error("the operand of an `@@` aggregate must be a variable");
            return self.fail(error.with_hint("compute it in the body, with `z = ...`"));
        }
        self.expect(Token::Colon, "`:` and an initial value")?;
        let user = Some((name, self.term()?));
        self.expect(Token::Comma, "`,` and a body")?;
        self.aggregate_over(start, Aggregate { user, ..fold_of(Fold::Sum, Some(target)) })
    }

    fn prefix(&mut self, functor: Functor) -> Parsed<Term> {
        let start = self.advance();
        let operand = self.term_above(Functor::PREFIX_PRECEDENCE)?;
        let literal = negated(functor, &operand.kind);
        self.finish(start, literal.unwrap_or_else(|| TermKind::Call(Callee::Functor(functor), vec![operand])))
    }

    fn call(&mut self, callee: Callee) -> Parsed<Term> {
        let start = self.advance();
        if self.token != Token::OpenParenthesis {
            return Err(self.reserved_word(start, "a term"));
        }
        let arguments = self.parenthesised(Self::term)?;
        self.check_arguments(start, callee, arguments.len())?;
        self.finish(start, TermKind::Call(callee, arguments))
    }

    /// Requires of the call that has just ended as many arguments as its callee takes.
    pub fn check_arguments(&mut self, name: Span, callee: Callee, count: usize) -> Parsed<()> {
        let (counts, expected) = match callee {
            Callee::Functor(Functor::Min | Functor::Max) => (2..=usize::MAX, "2 or more arguments"),
            Callee::Functor(Functor::Cat) => return Ok(()),
            Callee::Functor(Functor::Substr) => (3..=3, "3 arguments"),
            Callee::Functor(Functor::Counter | Functor::Round) => (0..=0, "no arguments"),
            Callee::Range => (2..=3, "2 or 3 arguments"),
            _ => (1..=1, "1 argument"),
        };
        let error = || name.to(self.previous).error(format!("`{}` takes {expected}, not {count}", self.word(name)));
        if counts.contains(&count) { Ok(()) } else { self.fail(error()) }
    }

    fn cast(&mut self) -> Parsed<Term> {
        let start = self.advance();
        if !self.eat(Token::OpenParenthesis) {
            return Err(self.reserved_word(start, "a term"));
        }
        let kind = TermKind::Cast(Box::new(self.term()?), Box::new(self.end_of_cast()?));
        self.finish(start, kind)
    }

    /// The `, T)` of `as(x, T)`.
    pub fn end_of_cast(&mut self) -> Parsed<Name> {
        self.expect(Token::Comma, "`,` and a type")?;
        let type_name = self.qualified_name("a type")?;
        self.expect(Token::CloseParenthesis, "`)`").map(|_| type_name)
    }

    /// One word starts three things: `min(a, b)`, the head aggregate `min(a)`, and `min (a) * 2 : { ... }`.
    fn fold(&mut self, function: Fold) -> Parsed<Term> {
        let start = self.advance();
        let open = self.span;
        let target = match self.token {
            Token::Colon => None,
            Token::Comma | Token::CloseParenthesis | Token::Dot | Token::Comparison(_) => {
                return Err(self.reserved_word(start, "a term"));
            }
            Token::OpenParenthesis => {
                let mut arguments = self.parenthesised(Self::term)?;
                if arguments.len() > 1 {
                    return self.extreme(start, function, arguments);
                }
                match arguments.pop() {
                    Some(first) if self.token == Token::Colon => Some(first),
                    Some(first) if matches!(self.token, Token::Infix(_)) => {
                        let first = Term { span: open.to(self.previous), ..first };
                        Some(self.before_colon(|parser| parser.operators_after(first, 0))?)
                    }
                    operand => {
                        self.check_target(start, function, operand.is_some())?;
                        return self.finish(start, TermKind::HeadAggregate(function, operand.map(Box::new)));
                    }
                }
            }
            _ => Some(self.before_colon(Self::term)?),
        };
        self.check_target(start, function, target.is_some())?;
        if !self.eat(Token::Colon) {
            let error = start.to(self.previous).error(format!("this `{function}` has no `:` and body"));
            let hint = format!("in a head, `{function}(x)` must be a whole argument, with no operator outside it");
            return self.fail(error.with_hint(hint));
        }
        self.aggregate_over(start, fold_of(function, target))
    }

    fn extreme(&mut self, start: Span, function: Fold, arguments: Vec<Term>) -> Parsed<Term> {
        if !function.is_extreme() {
            let message = format!("`{function}` is an aggregate, not a functor of several arguments");
            return self.fail(start.to(self.previous).error(message));
        }
        let functor = if function == Fold::Min { Functor::Min } else { Functor::Max };
        self.finish(start, TermKind::Call(Callee::Functor(functor), arguments))
    }

    fn check_target(&mut self, start: Span, function: Fold, has_target: bool) -> Parsed<()> {
        let (message, hint) = match (function, has_target) {
            (Fold::Count, true) => ("takes no operand", "write `count : { ... }`, or `count()` in a head".to_owned()),
            (Fold::Count, false) | (_, true) => return Ok(()),
            _ => ("needs an operand", format!("write `{function} x : {{ ... }}`, or `{function}(x)` in a head")),
        };
        self.fail(start.to(self.previous).error(format!("`{function}` {message}")).with_hint(hint))
    }

    /// Parses the body of an aggregate whose other parts are known.
    fn aggregate_over(&mut self, start: Span, aggregate: Aggregate) -> Parsed<Term> {
        if self.depths.aggregates == limits::AGGREGATE_NESTING {
            let error = start.error(format!("aggregates are nested more than {} deep", limits::AGGREGATE_NESTING));
            return self.fail(error.with_hint("give the inner ones rules of their own"));
        }
        self.depths.aggregates += 1;
        let outer = self.depths.target.take();
        let body = self.aggregate_body();
        self.depths.aggregates -= 1;
        self.depths.target = outer;
        self.finish(start, TermKind::Aggregate(Box::new(Aggregate { body: body?, ..aggregate })))
    }

    fn aggregate_body(&mut self) -> Parsed<Formula> {
        if self.token == Token::Identifier {
            return self.atom().map(Formula::Atom);
        }
        self.expect(Token::OpenBrace, "`{` or an atom")?;
        let body = self.body()?;
        self.expect(Token::CloseBrace, "`,` or `}`").map(|_| body)
    }
}

/// A plain aggregate whose body is yet to be parsed.
fn fold_of(function: Fold, target: Option<Term>) -> Aggregate {
    Aggregate { function, user: None, streaming: None, target, body: Formula::Truth(true) }
}

/// The literal that a minus sign and a numeric literal make together.
pub(super) fn negated(functor: Functor, operand: &TermKind) -> Option<TermKind> {
    match (functor, operand) {
        (Functor::Negate, TermKind::Integer(value)) => Some(TermKind::Integer(-value)),
        (Functor::Negate, TermKind::Float(value)) => Some(TermKind::Float(-value)),
        _ => None,
    }
}
