//! The grammar of facts, rules and bodies.

use draupnir_ir::{Test, closest};

use super::parser::{Element, Parsed, Parser};
use super::token::Token;
use crate::ast::{Atom, Constraint, Formula, Plan, Program, Rule, Term, TermKind};

/// What starts a literal. A `(` may open a group or a term, and only what comes inside tells which.
enum Start {
    Formula(Formula),
    Term(Term),
}

fn is_call(term: &Term) -> bool {
    matches!(&term.kind, TermKind::User(..)) || term.aggregate().is_some_and(|it| it.streaming.is_some())
}

/// A call that stands alone holds unless it gives 0, which is `false`.
fn is_true(call: Term) -> Formula {
    let span = call.span;
    let right = Term { kind: TermKind::Integer(0), span, height: 1 };
    Formula::Constraint(Box::new(Constraint { test: Test::NotEqual, left: call, right, span }))
}

impl Parser<'_> {
    pub fn clause(&mut self, program: &mut Program) -> Parsed<()> {
        if self.token != Token::Identifier && !self.at_reserved_word() {
            return Err(self.unexpected("a clause or a directive"));
        }
        let first = self.atom()?;
        if self.eat(Token::Dot) {
            program.facts.push(first);
            return Ok(());
        }
        let start = first.span;
        let dominating = self.eat(Token::Comparison(Test::LessOrEqual)).then(|| self.atom()).transpose()?;
        let mut heads = vec![first];
        while dominating.is_none() && self.eat(Token::Comma) {
            heads.push(self.annotated().atom()?);
        }
        let expected = match heads.len() {
            _ if dominating.is_some() => "`:-` and a body, which may be `true`",
            1 => "`.` or `:-`",
            _ => "`:-` after several heads",
        };
        self.expect(Token::If, expected)?;
        let body = self.annotated_inside().body()?;
        let span = start.to(self.expect(Token::Dot, "`,`, `;` or `.`")?);
        let plans = if self.eat_word(".plan") { self.separated(Token::Comma, Self::plan)? } else { Vec::new() };
        program.rules.push(Rule { heads, dominating, body, plans, span });
        Ok(())
    }

    fn plan(&mut self) -> Parsed<Plan> {
        let start = self.span;
        let version = self.index()?;
        self.expect(Token::Colon, "`:`")?;
        let order = self.parenthesised(Self::index)?;
        Ok(Plan { version, order, span: start.to(self.previous) })
    }

    fn index(&mut self) -> Parsed<usize> {
        let span = self.expect(Token::Integer, "an integer")?;
        Ok(usize::try_from(self.integer(span)?).unwrap_or(usize::MAX))
    }

    pub fn atom(&mut self) -> Parsed<Atom> {
        let relation = self.qualified_name("the name of a relation")?;
        let arguments = self.parenthesised(Self::term)?;
        Ok(Atom { span: relation.span.to(self.previous), relation, arguments })
    }

    pub fn body(&mut self) -> Parsed<Formula> {
        self.literal().and_then(|first| self.body_after(first))
    }

    fn body_after(&mut self, first: Formula) -> Parsed<Formula> {
        let conjunction = self.joined(first, Token::Comma, Self::literal)?;
        self.joined(conjunction, Token::Semicolon, |parser| {
            parser.literal().and_then(|first| parser.joined(first, Token::Comma, Self::literal))
        })
    }

    /// The conjunction or the disjunction of a formula with those that follow it after each `by`, if any do.
    fn joined(&mut self, first: Formula, by: Token, part: Element<Self, Formula>) -> Parsed<Formula> {
        if self.token != by {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.eat(by) {
            parts.push(part(self)?);
        }
        Ok(if by == Token::Comma { Formula::All(parts) } else { Formula::Any(parts) })
    }

    fn literal(&mut self) -> Parsed<Formula> {
        let term = match self.literal_or_term()? {
            Start::Formula(formula) => return Ok(formula),
            Start::Term(term) if is_call(&term) => return Ok(is_true(term)),
            Start::Term(term) => term,
        };
        if !matches!(self.token, Token::Comma | Token::Semicolon | Token::Dot | Token::CloseBrace) {
            return Err(self.unexpected("a comparison"));
        }
        let meant = term.variable().and_then(|name| closest(name, ["true", "false"]));
        let error = term.span.error("expected an atom or a comparison, found a term");
        self.fail(error.with_hint("an atom has parentheses even with no arguments, as in `done()`").suggesting(meant))
    }

    fn literal_or_term(&mut self) -> Parsed<Start> {
        let formula = match self.token {
            Token::Bang => Formula::Not(Box::new(self.after_token().nested(Self::literal)?)),
            Token::Truth(truth) => self.take(Formula::Truth(truth)),
            Token::Predicate(test) => self.predicate(test)?,
            Token::Identifier if self.at_atom() => Formula::Atom(self.body_atom()?),
            Token::Identifier if self.current().eq_ignore_ascii_case(b"not") && self.peek() == Token::Identifier => {
                let error = self.span.error(format!("`{}` is not a keyword", self.word(self.span)));
                return self.fail(error.with_hint("negation is written `!`, as in `!p(x)`"));
            }
            Token::OpenParenthesis => match self.nested(Self::group)? {
                Start::Formula(formula) => formula,
                Start::Term(first) => return self.operators_after(first, 0).and_then(|it| self.comparison_after(it)),
            },
            Token::Dot | Token::Directive | Token::End | Token::CloseBrace | Token::Comma => {
                return Err(self.unexpected("an atom or a comparison"));
            }
            _ => return self.term().and_then(|left| self.comparison_after(left)),
        };
        Ok(Start::Formula(formula))
    }

    /// An atom, unless an operator follows, as in `abs(x) > 1`. A `%` is more likely meant as a comment.
    fn body_atom(&mut self) -> Parsed<Atom> {
        let atom = self.atom()?;
        let is_operand = matches!(self.token, Token::Comparison(_) | Token::Infix(_)) && self.current() != b"%";
        if is_operand && !self.starts_line() { Err(self.not_a_functor(atom.relation.span)) } else { Ok(atom) }
    }

    /// Whether the current identifier names a relation. A dot that ends its line ends the rule instead.
    fn at_atom(&self) -> bool {
        match self.peek() {
            Token::OpenParenthesis => true,
            Token::Dot => !matches!(self.text[self.span.end as usize..], [b'.'] | [b'.', b'\r' | b'\n', ..]),
            _ => false,
        }
    }

    fn group(&mut self) -> Parsed<Start> {
        let open = self.advance();
        match self.literal_or_term()? {
            Start::Formula(first) => {
                let formula = self.body_after(first)?;
                self.expect(Token::CloseParenthesis, "`,`, `;` or `)`").map(|_| Start::Formula(formula))
            }
            Start::Term(mut term) => {
                term.span = open.to(self.expect(Token::CloseParenthesis, "a comparison or `)`")?);
                Ok(Start::Term(term))
            }
        }
    }

    fn comparison_after(&mut self, left: Term) -> Parsed<Start> {
        let Token::Comparison(test) = self.token else {
            let is_test = is_call(&left) && self.token != Token::CloseParenthesis;
            return Ok(if is_test { Start::Formula(is_true(left)) } else { Start::Term(left) });
        };
        let right = self.after_token().term()?;
        if self.at_pair("<<") || self.at_pair(">>") {
            return self.fail(self.span.error("this is no operator").with_hint(super::parser::SHIFTS));
        }
        if matches!(self.token, Token::Comparison(_)) {
            return self.fail(self.span.error("comparisons do not chain").with_hint("write `a < b, b < c`"));
        }
        let span = left.span.to(right.span);
        Ok(Start::Formula(Formula::Constraint(Box::new(Constraint { test, left, right, span }))))
    }

    fn predicate(&mut self, test: Test) -> Parsed<Formula> {
        let start = self.advance();
        self.expect(Token::OpenParenthesis, "`(`")?;
        let left = self.term()?;
        self.expect(Token::Comma, "`,` and a second argument")?;
        let right = self.term()?;
        let span = start.to(self.expect(Token::CloseParenthesis, "`)` after two arguments")?);
        Ok(Formula::Constraint(Box::new(Constraint { test, left, right, span })))
    }
}
