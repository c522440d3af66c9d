//! Restates a rule in terms of the flows that hold its relations, with each call that reads a flow as a literal.

use std::borrow::Cow;
use std::collections::HashMap;

use draupnir_ir::{
    Aggregate, Argument, Atom, Expr, Fold, Functor, Kind, Literal, RelationId, Rule, Variable, VariableId,
};

use crate::inspect::{NUMBERINGS, variables_in, variables_of};
use crate::rules::{fresh, holds, integer, negated, positive, same};
use crate::sets::{sorted_set, union};
use crate::{Flow, FlowId};

/// How the tuples of a relation are read, where that is not from its own flow.
#[derive(Clone, Copy)]
pub(super) enum View {
    /// An equivalence: a flow of each value with the label of its class, and one of each value with its own number.
    Classes { classes: FlowId, numbers: FlowId },
    /// A relation that loses tuples, while it grows: the rows that it ever had, and those that it has lost.
    Live { rows: FlowId, dead: FlowId },
}

/// The view of each relation that has one.
pub(super) type Views = HashMap<RelationId, View>;

struct ViewExpansion<'a> {
    views: &'a Views,
    flows: &'a [Flow],
    variables: Vec<Variable>,
    /// The variable that stands for the number of the round, once that was asked for.
    round: Option<VariableId>,
    changed: bool,
}

/// Restates a rule. Without a `clock`, the round is 0.
pub(super) fn expand<'r>(rule: &'r Rule, views: &Views, flows: &[Flow], clock: Option<FlowId>) -> Cow<'r, Rule> {
    let mut expansion = ViewExpansion { views, flows, variables: rule.variables.clone(), round: None, changed: false };
    let mut body = expansion.conjunction(&rule.body);
    let mut terms = rule.terms.clone();
    terms.iter_mut().for_each(|term| expansion.term(term, &mut body));
    body.extend(expansion.round.map(|round| match clock {
        Some(clock) => holds(clock, &[round]),
        None => same(round, integer(Kind::Unsigned, 0)),
    }));
    match expansion.changed {
        true => Cow::Owned(Rule { terms, body, variables: expansion.variables, ..*rule }),
        false => Cow::Borrowed(rule),
    }
}

impl ViewExpansion<'_> {
    fn fresh(&mut self, kind: Kind) -> VariableId {
        self.changed = true;
        fresh(&mut self.variables, kind)
    }

    fn conjunction(&mut self, literals: &[Literal]) -> Vec<Literal> {
        let mut body = Vec::with_capacity(literals.len());
        for source in literals {
            let mut literal = source.clone();
            match &mut literal {
                Literal::Atom(atom) | Literal::Negated(atom) if let Some(&view) = self.views.get(&atom.relation) => {
                    body.extend(self.read(view, atom, matches!(source, Literal::Atom(_))));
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
        let named = [variables_in(&aggregate.body), variables_of([&aggregate.target])].concat();
        injected.extend(self.round.filter(|round| named.contains(round)));
        aggregate.injected = union(&aggregate.injected, &injected);
    }

    /// Moves the calls that read a flow out of a term.
    fn term(&mut self, term: &mut Expr, body: &mut Vec<Literal>) {
        let Expr::Call(call) = term else { return };
        call.arguments.iter_mut().for_each(|argument| self.term(argument, body));
        if call.functor == Functor::Round {
            let round = self.round.unwrap_or_else(|| self.fresh(Kind::Unsigned));
            *term = Expr::Variable(*self.round.insert(round));
        } else if NUMBERINGS.contains(&call.functor) {
            // An atom will bind the operand, which it must not do to the variable of a range or an aggregate.
            let needs_copy = |it: &&mut Expr| !(matches!(it, Expr::Variable(_)) && call.operand.is_interned());
            for operand in call.arguments.iter_mut().filter(needs_copy) {
                let copy = self.fresh(call.operand);
                body.push(same(copy, std::mem::replace(operand, Expr::Variable(copy))));
            }
            let result = self.fresh(call.result);
            body.push(same(result, std::mem::replace(term, Expr::Variable(result))));
        }
    }

    /// The literals that stand for an atom of a relation with a view.
    fn read(&mut self, view: View, atom: &Atom, is_positive: bool) -> Vec<Literal> {
        self.changed = true;
        let mut arguments = atom.arguments.clone();
        match view {
            // Only complete relations are negated, and those have no such view.
            View::Live { rows, dead } => {
                for (argument, column) in arguments.iter_mut().zip(&self.flows[rows].columns) {
                    if *argument == Argument::Wildcard {
                        *argument = Argument::Variable(self.fresh(column.kind));
                    }
                }
                vec![positive(rows, arguments.clone()), negated(dead, arguments)]
            }
            View::Classes { classes, .. } if arguments.contains(&Argument::Wildcard) => {
                let value = arguments.into_iter().find(|it| *it != Argument::Wildcard).unwrap_or(Argument::Wildcard);
                let arguments = vec![value, Argument::Wildcard];
                vec![if is_positive { positive(classes, arguments) } else { negated(classes, arguments) }]
            }
            View::Classes { classes, .. } => {
                let label = Argument::Variable(self.fresh(Kind::Number));
                let body = arguments.into_iter().map(|value| positive(classes, vec![value, label.clone()])).collect();
                if is_positive {
                    return body;
                }
                let injected = sorted_set(atom.arguments.iter().filter_map(Argument::variable));
                let result = self.fresh(Kind::Number);
                let target = integer(Kind::Number, 1);
                let count = Aggregate { result, function: Fold::Count, user: None, target, injected, body };
                vec![Literal::Aggregate(count), same(result, integer(Kind::Number, 0))]
            }
        }
    }
}
