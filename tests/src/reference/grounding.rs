//! The two places where meaning depends on what grounds a variable: witnesses, and `=` between floats.

use draupnir_datalog::ast::Fold;
use draupnir_ir::Test;

use super::clause::{Aggregate, Argument, Expr, Literal, Variables, definition};
use crate::value::Kind;

/// Finds the witnesses of each aggregate, and makes an IEEE test of each `=` whose floats are grounded without it.
pub fn settle(body: &mut Vec<Literal>, given: &Variables, kinds: &[Kind]) {
    find_witnesses(body, given);
    lift_witnesses(body, given);
    let known = grounded(body, given);
    for index in 0..body.len() {
        body[index] = match std::mem::replace(&mut body[index], Literal::False) {
            Literal::Same { sides, written: Some(class) } if kinds[class] == Kind::Float => {
                let without = grounded(body, given);
                if sides.iter().all(|side| side.is_bound(&|variable| without.contains(&variable))) {
                    Literal::Test { test: Test::Equal, sides, negated: false }
                } else {
                    Literal::Same { sides, written: Some(class) }
                }
            }
            Literal::Aggregate(mut aggregate) => {
                let given =
                    known.iter().copied().filter(|variable| !aggregate.witnesses.contains_key(variable)).collect();
                keep_grouping(&mut aggregate, &given);
                settle(&mut aggregate.body, &given, kinds);
                Literal::Aggregate(aggregate)
            }
            Literal::Call(mut call) => {
                for argument in &mut call.arguments {
                    if let Argument::Stream(stream) = argument {
                        settle(&mut stream.body, &known, kinds);
                    }
                }
                Literal::Call(call)
            }
            other => other,
        };
    }
}

/// Only a local that has its values without the target makes groups, and only if no equation defines the target.
fn keep_grouping(aggregate: &mut Aggregate, given: &Variables) {
    let (Expr::Variable(target), false) = (&aggregate.target, aggregate.witnesses.is_empty()) else {
        return aggregate.grouping.clear();
    };
    let lacks_target = |terms: &[Expr]| terms.iter().all(|term| term.is_bound(&|variable| variable != *target));
    let is_apart = |literal: &&Literal| match literal {
        Literal::Same { sides, .. } => lacks_target(sides),
        Literal::Range(_, limits) => lacks_target(limits),
        Literal::Call(call) => call.streams().next().is_none() && !call.injected.contains(target),
        other => !matches!(other, Literal::Aggregate(_)),
    };
    let known = grounded(&Vec::from_iter(aggregate.body.iter().filter(is_apart).cloned()), given);
    aggregate.grouping.retain(|local| known.contains(local) && known.contains(target) && !given.contains(target));
}

/// A witness is a variable of an enclosing scope that a `min` or `max` grounds, and that nothing outside does.
fn find_witnesses(body: &mut [Literal], given: &Variables) {
    for literal in body.iter_mut() {
        if let Literal::Aggregate(aggregate) = literal {
            aggregate.witnesses.clear();
        }
    }
    let outside = grounded(body, given);
    for literal in body {
        if let Literal::Aggregate(aggregate) = literal
            && matches!(aggregate.function, Fold::Min | Fold::Max)
        {
            find_witnesses(&mut aggregate.body, &outside);
            let inside = grounded(&aggregate.body, &outside);
            let shared = aggregate.shared.iter().map(|&variable| (variable, variable));
            let pairs = shared.chain(aggregate.shadowed.clone());
            aggregate.witnesses =
                pairs.filter(|(outer, inner)| !outside.contains(outer) && inside.contains(inner)).collect();
        }
    }
}

/// A `count`, `sum` or `mean` passes no witness on, so an aggregate in it that has one for this scope is repeated here.
fn lift_witnesses(body: &mut Vec<Literal>, given: &Variables) {
    let known = grounded(body, given);
    let mut lifted = Vec::new();
    for literal in body.iter_mut() {
        if let Literal::Aggregate(around) = literal
            && !matches!(around.function, Fold::Min | Fold::Max)
        {
            find_witnesses(&mut around.body, &known);
            for literal in &mut around.body {
                if let Literal::Aggregate(inner) = literal
                    && inner.witnesses.keys().any(|witness| around.shared.contains(witness))
                {
                    lifted.push(Literal::Aggregate(inner.clone()));
                    around.shared.retain(|variable| !inner.witnesses.contains_key(variable));
                    inner.shared.retain(|variable| !inner.witnesses.contains_key(variable));
                }
            }
        }
    }
    body.extend(lifted);
}

fn grounded(body: &[Literal], given: &Variables) -> Variables {
    let mut known = given.clone();
    loop {
        let before = known.len();
        for literal in body {
            let bound = |variable| known.contains(&variable);
            let found = match literal {
                Literal::Atom(atom) => atom.arguments.iter().flatten().copied().collect(),
                Literal::Same { sides, .. } => Vec::from_iter(definition(sides, &bound).map(|(variable, _)| variable)),
                Literal::Range(variable, limits) if limits.iter().all(|limit| limit.is_bound(&bound)) => {
                    vec![*variable]
                }
                Literal::Record(whole, _, fields) if bound(*whole) || fields.iter().copied().all(bound) => {
                    [&fields[..], &[*whole]].concat()
                }
                Literal::Aggregate(aggregate) => {
                    aggregate.witnesses.keys().copied().chain([aggregate.result]).collect()
                }
                Literal::Call(call) if call.injected.iter().copied().all(bound) => vec![call.result],
                _ => Vec::new(),
            };
            known.extend(found);
        }
        if known.len() == before {
            return known;
        }
    }
}
