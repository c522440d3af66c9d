//! Restates a rule in terms of the flows that hold its relations, with each call that reads a flow as a literal.

use std::borrow::Cow;

use draupnir_ir::{
    Aggregate, Argument, Atom, Comparison, Constant, Expr, Fold, Functor, Kind, Literal, Rule, Variable, VariableId,
};

use super::Lowering;
use super::numbering::is_numbering;
use super::sketch::holds;
use crate::FlowId;

/// How the tuples of a relation are read, where that is not from its own flow.
#[derive(Clone, Copy)]
pub(super) enum View {
    /// An equivalence: a flow of each value with the label of its class.
    Classes(FlowId),
    /// A relation that loses tuples, while it grows: the rows that it ever had, and those that it has lost.
    Live { rows: FlowId, dead: FlowId },
}

struct Expansion<'a> {
    lowering: &'a Lowering<'a>,
    variables: Vec<Variable>,
    /// Stands for the number of the round, once that was asked for.
    round: Option<VariableId>,
    changed: bool,
}

impl Lowering<'_> {
    /// Without a `clock`, the round is 0.
    pub(super) fn expand<'r>(&self, rule: &'r Rule, clock: Option<FlowId>) -> Cow<'r, Rule> {
        let mut expansion =
            Expansion { lowering: self, variables: rule.variables.clone(), round: None, changed: false };
        let (mut body, mut terms) = (expansion.conjunction(&rule.body), rule.terms.clone());
        terms.iter_mut().for_each(|term| expansion.term(term, &mut body));
        body.extend(expansion.round.map(|round| match clock {
            Some(clock) => holds(clock, &[round]),
            None => same(round, Expr::Constant(Constant::Unsigned(0))),
        }));
        match expansion.changed {
            true => Cow::Owned(Rule { terms, body, variables: expansion.variables, ..*rule }),
            false => Cow::Borrowed(rule),
        }
    }
}

fn same(variable: VariableId, term: Expr) -> Literal {
    Literal::Compare(Comparison::Same, Expr::Variable(variable), term)
}

impl Expansion<'_> {
    fn fresh(&mut self, kind: Kind) -> VariableId {
        self.changed = true;
        self.variables.push(Variable { name: format!("${}", self.variables.len()), kind });
        self.variables.len() - 1
    }

    fn conjunction(&mut self, literals: &[Literal]) -> Vec<Literal> {
        let mut body = Vec::with_capacity(literals.len());
        for literal in literals {
            let mut literal = literal.clone();
            match &mut literal {
                Literal::Atom(atom) | Literal::Negated(atom)
                    if let Some(&view) = self.lowering.views.get(&atom.relation) =>
                {
                    let (arguments, is_positive) =
                        (std::mem::take(&mut atom.arguments), matches!(literal, Literal::Atom(_)));
                    self.read(view, arguments, is_positive, &mut body);
                    continue;
                }
                Literal::Atom(_) | Literal::Negated(_) | Literal::Record(_) => {}
                Literal::Compare(_, left, right) => [left, right].into_iter().for_each(|it| self.term(it, &mut body)),
                Literal::Range(range) => range.terms.iter_mut().for_each(|term| self.term(term, &mut body)),
                Literal::Aggregate(aggregate) => self.aggregate(aggregate, &mut body),
            }
            body.push(literal);
        }
        body
    }

    fn aggregate(&mut self, aggregate: &mut Aggregate, outer: &mut Vec<Literal>) {
        let first = self.variables.len();
        aggregate.user.iter_mut().flat_map(|user| &mut user.terms).for_each(|term| self.term(term, outer));
        let mut injected: Vec<VariableId> = (first..self.variables.len()).collect();
        aggregate.body = self.conjunction(&aggregate.body);
        self.term(&mut aggregate.target, &mut aggregate.body);
        let mut note = |variable| injected.extend(self.round.filter(|&round| round == variable));
        aggregate.body.iter().for_each(|literal| literal.for_each_variable(&mut note));
        aggregate.target.for_each_variable(&mut note);
        aggregate.injected.extend(injected);
        aggregate.injected.sort_unstable();
        aggregate.injected.dedup();
    }

    /// Moves the calls that read a flow out of a term.
    fn term(&mut self, term: &mut Expr, body: &mut Vec<Literal>) {
        let Expr::Call(call) = term else { return };
        call.arguments.iter_mut().for_each(|argument| self.term(argument, body));
        if call.functor == Functor::Round {
            let round = self.round.unwrap_or_else(|| self.fresh(Kind::Unsigned));
            *term = Expr::Variable(*self.round.insert(round));
        } else if is_numbering(call.functor) {
            // An atom will bind the operand, which it must not do to the variable of a range or an aggregate.
            for operand in
                call.arguments.iter_mut().filter(|it| !(matches!(it, Expr::Variable(_)) && call.operand.is_interned()))
            {
                let copy = self.fresh(call.operand);
                body.push(same(copy, std::mem::replace(operand, Expr::Variable(copy))));
            }
            let result = self.fresh(call.result);
            body.push(same(result, std::mem::replace(term, Expr::Variable(result))));
        }
    }

    fn read(&mut self, view: View, mut arguments: Vec<Argument>, is_positive: bool, body: &mut Vec<Literal>) {
        self.changed = true;
        let atom = |relation, arguments| Atom { relation, arguments };
        match view {
            // Only complete relations are negated, and those have no such view.
            View::Live { rows, dead } => {
                for (argument, column) in arguments.iter_mut().zip(&self.lowering.graph.flows[rows].columns) {
                    if *argument == Argument::Wildcard {
                        *argument = Argument::Variable(self.fresh(column.kind));
                    }
                }
                body.extend([Literal::Atom(atom(rows, arguments.clone())), Literal::Negated(atom(dead, arguments))]);
            }
            View::Classes(classes) if arguments.contains(&Argument::Wildcard) => {
                let value = arguments.into_iter().find(|it| *it != Argument::Wildcard).unwrap_or(Argument::Wildcard);
                let member = atom(classes, vec![value, Argument::Wildcard]);
                body.push(if is_positive { Literal::Atom(member) } else { Literal::Negated(member) });
            }
            View::Classes(classes) => {
                let label = Argument::Variable(self.fresh(Kind::Number));
                let pair =
                    arguments.iter().map(|value| Literal::Atom(atom(classes, vec![value.clone(), label.clone()])));
                if is_positive {
                    return body.extend(pair);
                }
                let mut injected: Vec<VariableId> = arguments.iter().filter_map(Argument::variable).collect();
                injected.sort_unstable();
                injected.dedup();
                let (result, number) = (self.fresh(Kind::Number), |value| Expr::Constant(Constant::Number(value)));
                let (function, target) = (Fold::Count, number(1));
                let count = Aggregate { result, function, user: None, target, injected, body: pair.collect() };
                body.extend([Literal::Aggregate(count), same(result, number(0))]);
            }
        }
    }
}
