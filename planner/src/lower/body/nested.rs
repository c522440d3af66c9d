//! Under a count or an extreme, folds an atom that inequalities join to the others by an aggregate of its own.
//!
//! `r(a, count()) :- p(a), q(x), x < a.` becomes the sum of `n` over `p(a), n = count : { q(x), x < a }, n != 0`, and
//! that aggregate is a [`RangedAggregate`], so no pair is visited.

use draupnir_ir::{Aggregate, Comparison, Expr, Fold, Kind, Literal, VariableId};

use super::atom_of;
use super::ranged::RangedAggregate;
use crate::inspect::{atoms, is_volatile, variables_in, variables_of};
use crate::lower::task::TaskBuilder;
use crate::rules::integer;
use crate::sets::sorted_set;

/// The items of a fold: a body, and the value of each of its bindings.
pub(in crate::lower) struct Items {
    pub body: Vec<Literal>,
    pub value: Expr,
}

/// Gives items that fold to the same for each value of the variables in `key`, if one atom can be folded ahead.
pub(in crate::lower) fn nest_range(
    task: &mut TaskBuilder,
    function: Fold,
    key: &[VariableId],
    body: &[Literal],
    value: &Expr,
) -> Option<Items> {
    let counts = matches!(function, Fold::Count | Fold::Sum) && *value == integer(Kind::Number, 1);
    let is_inequality = |it: &Literal| matches!(it, Literal::Compare(Comparison::Less | Comparison::LessOrEqual, ..));
    let has_form = (counts || function.is_extreme()) && atoms(body).count() > 1 && body.iter().any(is_inequality);
    if !has_form || !body.iter().all(|literal| is_simple(task, literal)) {
        return None;
    }
    let function = if counts { Fold::Count } else { function };
    let result = task.fresh(value.kind(&task.variables));
    let nest = |place: usize| {
        let others = body.iter().enumerate().filter(|&(at, it)| at != place && it.atom().is_some());
        let outer = sorted_set(others.flat_map(|(at, _)| variables_in(&body[at..=at])));
        let mut own = variables_in(&body[place..=place]);
        own.retain(|it| !outer.contains(it));
        let (inner, rest): (Vec<_>, Vec<_>) = body.iter().cloned().partition(|it| own.iter().any(|&own| it.names(own)));
        let injected = sorted_set(variables_in(&inner).into_iter().filter(|it| !own.contains(it)));
        let operands = variables_of([value]);
        let has_value = counts || !operands.is_empty() && operands.iter().all(|it| own.contains(it));
        let is_apart = injected.iter().all(|it| outer.contains(it)) && !key.iter().any(|it| own.contains(it));
        let aggregate = Aggregate { result, function, user: None, target: value.clone(), injected, body: inner };
        (has_value && is_apart && RangedAggregate::of(task, &aggregate).is_some()).then_some((aggregate, rest))
    };
    let (aggregate, mut body) = (0..body.len()).filter(|&place| body[place].atom().is_some()).find_map(nest)?;
    let value = Expr::Variable(result);
    body.push(Literal::Aggregate(aggregate));
    body.extend(counts.then(|| Literal::Compare(Comparison::NotEqual, value.clone(), integer(Kind::Number, 0))));
    Some(Items { body, value })
}

/// Whether a literal reads a complete flow, or is a comparison that does not depend on what else is derived.
fn is_simple(task: &TaskBuilder, literal: &Literal) -> bool {
    match literal {
        Literal::Atom(atom) | Literal::Negated(atom) => task.builder.is_complete(&atom_of(atom)),
        Literal::Compare(..) => {
            let mut is_pure = true;
            literal.for_each_call(&mut |call| is_pure &= !is_volatile(call.functor));
            is_pure
        }
        Literal::Range(_) | Literal::Aggregate(_) | Literal::Record(_) => false,
    }
}
