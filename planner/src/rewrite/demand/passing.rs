//! Sideways information passing: carries what is known of a rule's variables from atom to atom, and has each read a
//! copy for the columns that it is given.
//!
//! Inside a copy no value is computed on the way, so the demanded keys are finite wherever the relations are.

use std::cmp::Reverse;

use draupnir_ir::{Argument, Atom, Comparison, Expr, Literal, Rule, VariableId};

use super::attempt::{Attempt, demanded};
use crate::inspect::{is_bound, relations_in};
use crate::rules::for_each_atom_mut;

pub(super) struct Passing<'a, 'r> {
    attempt: &'r mut Attempt<'a>,
    rule: Rule,
    is_asked: bool,
    /// The stratum of a rule that is not in a copy.
    caller: Option<usize>,
    /// The literals that have been passed, and the variables that they bind.
    passed: Vec<Literal>,
    known: Vec<bool>,
    /// The places of the literals that are yet to be passed.
    waiting: Vec<usize>,
}

impl<'a, 'r> Passing<'a, 'r> {
    /// A rule of a stratum that is evaluated in full.
    pub fn in_caller(attempt: &'r mut Attempt<'a>, rule: &Rule) -> Rule {
        let is_asked = attempt.originals[rule.head].traits.magic == Some(true)
            || relations_in(&rule.body).into_iter().any(|read| attempt.mode(read, false) == Some(true));
        let stratum = attempt.stratum_of[rule.head];
        let mut passing = Passing::new(attempt, rule, is_asked, Some(stratum));
        passing.pass_all();
        let mut body = std::mem::take(&mut passing.rule.body);
        for literal in body.chunks_mut(1).filter(|literal| !matches!(literal, [Literal::Atom(_)])) {
            for_each_atom_mut(literal, &mut |atom| _ = passing.restrict(atom));
        }
        Rule { body, ..passing.rule }
    }

    /// A rule of a copy, under its guard.
    pub fn in_copy(attempt: &'r mut Attempt<'a>, rule: &Rule, guard: Atom, is_asked: bool) -> Rule {
        let mut passing = Passing::new(attempt, rule, is_asked, None);
        passing.accept(Literal::Atom(guard.clone()));
        let implied = passing.pass_all().contains(&guard) && !guard.arguments.contains(&Argument::Wildcard);
        passing.rule.body.extend((!implied).then_some(Literal::Atom(guard)));
        passing.rule
    }

    fn new(attempt: &'r mut Attempt<'a>, rule: &Rule, is_asked: bool, caller: Option<usize>) -> Self {
        let known = vec![false; rule.variables.len()];
        let waiting = (0..rule.body.len()).collect();
        Passing { attempt, rule: rule.clone(), is_asked, caller, passed: Vec::new(), known, waiting }
    }

    fn accept(&mut self, literal: Literal) {
        literal.for_each_variable(&mut |variable| self.known[variable] = true);
        self.passed.push(literal);
    }

    /// Restricts the positive atoms, and gives what each demands.
    fn pass_all(&mut self) -> Vec<Atom> {
        let mut demands = Vec::new();
        loop {
            if let Some(at) = self.waiting.iter().position(|&place| self.follows(&self.rule.body[place])) {
                let literal = wrapping(self.rule.body[self.waiting.remove(at)].clone());
                self.accept(literal);
                continue;
            }
            let Some((at, mut atom)) = self.next_atom() else { return demands };
            let place = self.waiting.remove(at);
            demands.extend(self.restrict(&mut atom));
            self.rule.body[place] = Literal::Atom(atom);
            if self.is_asked || self.caller.is_none() {
                self.accept(self.rule.body[place].clone());
            }
        }
    }

    /// Whether a literal that reads no relation binds or tests known variables, and cannot fail.
    fn follows(&self, literal: &Literal) -> bool {
        let is_known = |term: &Expr| is_bound(term, &|variable| self.known[variable]);
        let may_compute = self.caller.is_some();
        match literal {
            Literal::Compare(_, left, right) if left.can_fail() || right.can_fail() => false,
            Literal::Compare(comparison, left, right) => {
                [(left, right), (right, left)].into_iter().any(|(side, term)| {
                    let defines = *comparison == Comparison::Same && matches!(side, Expr::Variable(_));
                    // An overflow here has fewer guards than in the rule, so it must be harmless or of constants.
                    let is_safe = |term: &Expr| !term.may_overflow() || is_bound(term, &|_| false);
                    is_safe(side)
                        && (is_safe(term) || defines && term.is_one_operation())
                        && is_known(term)
                        && (is_known(side) || defines && (may_compute || !matches!(term, Expr::Call(_))))
                })
            }
            Literal::Record(record) => {
                self.known[record.variable] || may_compute && record.fields.iter().all(|field| self.is_given(field))
            }
            _ => false,
        }
    }

    fn is_given(&self, argument: &Argument) -> bool {
        argument.variable().map_or(*argument != Argument::Wildcard, |variable| self.known[variable])
    }

    /// The atom to take next. An atom that is given a column comes before one that is not. Then one that is read in
    /// full anyway, or else the one that is derived first, which is likelier to be the small one.
    fn next_atom(&self) -> Option<(usize, Atom)> {
        let stratum_of = self.attempt.stratum_of;
        let atoms = self.waiting.iter().enumerate().filter_map(|(at, &place)| match &self.rule.body[place] {
            Literal::Atom(atom) if Some(stratum_of[atom.relation]) != self.caller => Some((at, atom)),
            _ => None,
        });
        let rank = |atom: &Atom| {
            let given = atom.arguments.iter().filter(|argument| self.is_given(argument)).count();
            let may_copy = self.attempt.mode(atom.relation, self.is_asked).is_some();
            let stratum = stratum_of[atom.relation];
            (given == 0, may_copy, Reverse(given), self.attempt.strata[stratum].recursive, stratum)
        };
        atoms.min_by_key(|&(_, atom)| rank(atom)).map(|(at, atom)| (at, atom.clone()))
    }

    /// Has an atom read a copy, if it can, and gives what it demands of that.
    fn restrict(&mut self, atom: &mut Atom) -> Option<Atom> {
        let is_asked = self.attempt.mode(atom.relation, self.is_asked)?;
        let given: Vec<usize> =
            (0..atom.arguments.len()).filter(|&column| self.is_given(&atom.arguments[column])).collect();
        let arguments: Vec<Argument> = given.iter().map(|&column| atom.arguments[column].clone()).collect();
        atom.relation = self.attempt.copy(Some((atom.relation, is_asked, given)).filter(|_| !arguments.is_empty())?)?;
        let demand = Atom { relation: demanded(atom.relation), arguments };
        if !self.passed.contains(&Literal::Atom(demand.clone())) {
            let terms = demand.arguments.iter().filter_map(Argument::term).collect();
            let body = self.reasons(&demand);
            let variables = self.rule.variables.clone();
            let rule = Rule { head: demand.relation, terms, aggregated: false, body, variables, ..self.rule };
            self.attempt.demand(rule, is_asked);
        }
        Some(demand)
    }

    /// The passed literals that have to do with the variables of a demand.
    fn reasons(&self, demand: &Atom) -> Vec<Literal> {
        let mut wanted: Vec<VariableId> = demand.arguments.iter().filter_map(Argument::variable).collect();
        let mut reasons = Vec::new();
        let mut others = self.passed.clone();
        while let Some(variable) = wanted.pop() {
            for literal in others.extract_if(.., |literal| literal.names(variable)) {
                literal.for_each_variable(&mut |other| wanted.push(other));
                reasons.push(literal);
            }
        }
        reasons
    }
}

/// An equation with one operation that wraps. At worst that demands a key which the rule has no use for.
fn wrapping(mut literal: Literal) -> Literal {
    if let Literal::Compare(Comparison::Same, left, right) = &mut literal {
        for term in [left, right].into_iter().filter(|term| term.is_one_operation()) {
            if let Expr::Call(call) = term {
                call.is_checked = false;
            }
        }
    }
    literal
}
