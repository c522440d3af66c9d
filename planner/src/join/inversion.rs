//! Solves `y = x + 1` for `x`, so that an atom can be sought by `x` where `y` comes first.
//!
//! That is exact for integers that wrap. For those that are checked, the solution overflows only where the equation has
//! none or overflows itself.

use draupnir_ir::{Comparison, Expr, Functor, Kind, VariableId};

use crate::inspect::{Bound, is_bound};
use crate::query::{Condition, Query, ground};
use crate::rules;

/// For each variable, whether solving for it changes no error: an atom binds it anyway, or else nothing does, as in a
/// part of a query that was cut after it had been solved for.
pub(super) fn solvable(query: &Query) -> Vec<bool> {
    let (bound, _) = ground(&query.atoms, &query.conditions, query.variables.len());
    let mut solvable: Vec<bool> = bound.into_iter().map(|is_bound| !is_bound).collect();
    query.atoms.iter().flat_map(|atom| atom.variables()).for_each(|variable| solvable[variable] = true);
    solvable
}

/// The unbound, [`solvable`] variable that an equation of sums determines, and the term that gives its value.
pub(super) fn solution(condition: &Condition, solvable: &[bool], bound: Bound) -> Option<(VariableId, Expr)> {
    let Condition::Compare(Comparison::Same, left, right) = condition else { return None };
    let is_open = |&(value, open): &(&Expr, &Expr)| matches!(open, Expr::Call(_)) && is_bound(value, bound);
    let (value, open) = [(left, right), (right, left)].into_iter().find(is_open)?;
    solve(open, value.clone(), bound).filter(|(variable, term)| solvable[*variable] && !term.can_fail())
}

fn solve(open: &Expr, value: Expr, bound: Bound) -> Option<(VariableId, Expr)> {
    let call = match open {
        Expr::Variable(variable) => return Some((*variable, value)),
        Expr::Call(call) if matches!(call.result, Kind::Number | Kind::Unsigned) => call,
        _ => return None,
    };
    let [first, second] = &call.arguments[..] else { return None };
    let (open, functor, arguments) = match (call.functor, is_bound(first, bound), is_bound(second, bound)) {
        (Functor::Add, false, true) => (first, Functor::Subtract, [value, second.clone()]),
        (Functor::Add, true, false) => (second, Functor::Subtract, [value, first.clone()]),
        (Functor::Subtract, false, true) => (first, Functor::Add, [value, second.clone()]),
        (Functor::Subtract, true, false) => (second, Functor::Subtract, [first.clone(), value]),
        _ => return None,
    };
    let inverse = rules::call(functor, [call.operand, call.result], arguments.into(), call.span, call.is_checked);
    solve(open, inverse, bound)
}
