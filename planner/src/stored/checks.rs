//! The order in which a rule is checked against a row: its head, and then its literals as they are written, but each after
//! those that bind its inputs. What the front end has split off a literal is put back beside it.

use draupnir_ir::{Aggregate, Argument, Comparison, Expr, Fold, Kind, Literal, Rule, VariableId};

use super::job::terms_of;
use crate::inspect::{as_variable, is_bound, is_generated, is_volatile, variables_in};

/// One literal as it is written.
pub struct Check {
    /// What the literal stands for.
    pub subject: Subject,
    /// The literal, and then those that match the records among its arguments.
    pub literals: Vec<Literal>,
    /// The variables that have no value before it.
    pub binds: Vec<VariableId>,
}

/// Which part of a rule a [`Check`] is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// That a column of the head has the value that is asked for.
    Head(usize),
    /// A literal of the body.
    Literal,
    /// A term or a record that is an argument of another literal.
    Argument,
}

/// The variable that the front end has made for an argument, if a literal says which record or term that stands for.
pub fn argument_of(rule: &Rule, literal: &Literal) -> Option<VariableId> {
    let variable = match literal {
        Literal::Record(record) => record.variable,
        &Literal::Compare(Comparison::Same | Comparison::Equal, Expr::Variable(variable), _) => variable,
        _ => return None,
    };
    (rule.variables[variable].name.starts_with('$') && !is_generated(&rule.body, variable)).then_some(variable)
}

/// Puts the literals of a rule in the order of their checks.
pub(super) struct Ordering<'r> {
    rule: &'r Rule,
    is_bound: Vec<bool>,
    /// The literals that are yet to be checked, as they are written.
    waiting: Vec<(Subject, Literal)>,
    /// The literals that define arguments of those, each with its variable.
    arguments: Vec<(VariableId, Literal)>,
}

/// What checking one literal next would take.
struct Choice {
    /// Its place among those that wait.
    place: usize,
    /// The arguments that can be computed before it, those that it must match, and those that lack inputs even then.
    arguments: [Vec<VariableId>; 3],
    is_test: bool,
    can_fail: bool,
}

impl<'r> Ordering<'r> {
    /// `waiting` matches the head, and `known` have their values from the start.
    pub fn new(rule: &'r Rule, mut waiting: Vec<(Subject, Literal)>, known: &[VariableId]) -> Self {
        let mut arguments: Vec<(VariableId, Literal)> = Vec::new();
        for literal in &rule.body {
            match argument_of(rule, literal).filter(|variable| arguments.iter().all(|it| it.0 != *variable)) {
                Some(variable) => arguments.push((variable, literal.clone())),
                None => waiting.push((Subject::Literal, literal.clone())),
            }
        }
        let is_bound = (0..rule.variables.len()).map(|variable| known.contains(&variable)).collect();
        Self { rule, is_bound, waiting, arguments }
    }

    /// The checks, and one of the literals that are left, a volatile one if there is any.
    pub fn finish(mut self) -> (Vec<Check>, Option<Literal>) {
        let mut checks = Vec::new();
        loop {
            let Some(Choice { place, arguments: [before, matched, later], .. }) = self.choose() else {
                if self.arguments.is_empty() {
                    break;
                }
                self.waiting.extend(self.arguments.drain(..).map(|(_, literal)| (Subject::Argument, literal)));
                continue;
            };
            for literal in self.take(&before) {
                checks.push(self.check(Subject::Argument, vec![literal]));
            }
            let (subject, literal) = self.waiting.remove(place);
            let literals = [vec![literal], self.take(&matched)].concat();
            checks.push(self.check(subject, literals));
            let later = self.take(&later).into_iter().map(|literal| (Subject::Argument, literal));
            self.waiting.splice(..0, later);
        }
        let left = self.waiting.into_iter().map(|(_, literal)| literal);
        (checks, left.min_by_key(|literal| !calls_volatile(literal)))
    }

    /// The first literal that can be checked whole, or else in part. A test comes before what it may guard.
    fn choose(&self) -> Option<Choice> {
        let choices = || (0..self.waiting.len()).filter_map(|place| self.choice(place));
        let first = choices().find(|choice| choice.arguments[2].is_empty()).or_else(|| choices().next())?;
        let guard = first.can_fail.then(|| choices().find(|choice| choice.is_test && !choice.can_fail)).flatten();
        Some(guard.unwrap_or(first))
    }

    fn choice(&self, place: usize) -> Option<Choice> {
        let literal = &self.waiting[place].1;
        let mut arguments: Vec<&(VariableId, Literal)> = Vec::new();
        let mut named = variables_in(std::slice::from_ref(literal));
        while let Some(variable) = named.pop() {
            let is_new = arguments.iter().all(|it| it.0 != variable);
            if let Some(argument) = self.arguments.iter().find(|it| it.0 == variable && is_new) {
                named.extend(variables_in(std::slice::from_ref(&argument.1)));
                arguments.push(argument);
            }
        }
        let can_fail = arguments.iter().map(|it| &it.1).chain([literal]).any(|it| self.can_fail(it));
        let mut is_bound = self.is_bound.clone();
        let mut take_ready = |is_bound: &mut Vec<bool>| {
            let mut taken = Vec::new();
            while let Some(at) = arguments.iter().position(|it| self.is_ready(&it.1, is_bound)) {
                let (variable, literal) = arguments.remove(at);
                bind_all(literal, is_bound);
                taken.push(*variable);
            }
            taken
        };
        let before = take_ready(&mut is_bound);
        let is_test = self.is_ready(literal, &is_bound).then(|| bind_all(literal, &mut is_bound).is_empty())?;
        let matched = take_ready(&mut is_bound);
        let later = arguments.iter().map(|it| it.0).collect();
        Some(Choice { place, arguments: [before, matched, later], is_test, can_fail })
    }

    fn can_fail(&self, literal: &Literal) -> bool {
        let may_overflow = |it: &Aggregate| {
            it.function == Fold::Sum && self.rule.variables[it.result].kind == Kind::Number || literal.may_overflow()
        };
        literal.can_fail() || matches!(literal, Literal::Aggregate(aggregate) if may_overflow(aggregate))
    }

    fn is_ready(&self, literal: &Literal, bound: &[bool]) -> bool {
        let has = |term: &Expr| is_bound(term, &|variable| bound[variable]);
        let takes = |term: &Expr| as_variable(term).is_some_and(|it| !is_generated(&self.rule.body, it));
        let has_field = |field: &Argument| field.term().is_some_and(|term| has(&term));
        !calls_volatile(literal)
            && match literal {
                Literal::Atom(_) => true,
                Literal::Negated(atom) => terms_of(&atom.arguments).iter().all(has),
                Literal::Compare(Comparison::Same, left, right) => {
                    has(left) && (has(right) || takes(right)) || has(right) && takes(left)
                }
                Literal::Compare(_, left, right) => has(left) && has(right),
                Literal::Range(range) => range.terms.iter().all(has),
                Literal::Aggregate(aggregate) => aggregate.injected.iter().all(|&variable| bound[variable]),
                Literal::Record(record) => bound[record.variable] || record.fields.iter().all(has_field),
            }
    }

    fn take(&mut self, variables: &[VariableId]) -> Vec<Literal> {
        let take = |variable: &VariableId| {
            let place = self.arguments.iter().position(|it| it.0 == *variable)?;
            Some(self.arguments.remove(place).1)
        };
        variables.iter().filter_map(take).collect()
    }

    fn check(&mut self, subject: Subject, literals: Vec<Literal>) -> Check {
        let binds = literals.iter().flat_map(|literal| bind_all(literal, &mut self.is_bound)).collect();
        Check { subject, literals, binds }
    }
}

fn calls_volatile(literal: &Literal) -> bool {
    let mut found = false;
    literal.for_each_call(&mut |call| found |= is_volatile(call.functor));
    found
}

/// Marks the variables that have values after a literal, and gives those that had none.
fn bind_all(literal: &Literal, is_bound: &mut [bool]) -> Vec<VariableId> {
    let mut variables = match literal {
        Literal::Aggregate(aggregate) => vec![aggregate.result],
        _ => variables_in(std::slice::from_ref(literal)),
    };
    variables.retain(|&variable| !std::mem::replace(&mut is_bound[variable], true));
    variables
}
