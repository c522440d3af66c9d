//! Takes a term of the rule out of the target of an extreme, as `a` in `min z : { q(x), x > a, z = x - a }`.
//!
//! A sum that is checked is monotone in each operand. So it is least and greatest at the two ends of the items, and it
//! overflows at one of those if it does anywhere. A sum that wraps has neither property.

use draupnir_ir::{Aggregate, Argument, Comparison, Expr, Fold, Functor, Kind, Literal};

use super::aggregate::fold_can_fail;
use crate::inspect::atoms;
use crate::lower::task::{Eagerness, TaskBuilder};
use crate::rules::apply;

/// The aggregates of the two ends, and the term that makes the result of theirs.
pub(super) fn by_ends(task: &mut TaskBuilder, whole: &Aggregate) -> Option<([Aggregate; 2], Expr)> {
    let is_plain = whole.function.is_extreme() && whole.user.is_none() && !fold_can_fail(whole);
    let Expr::Variable(target) = whole.target else { return None };
    let (definitions, rest): (Vec<Literal>, Vec<Literal>) = whole.body.iter().cloned().partition(|it| it.names(target));
    let [
        Literal::Compare(Comparison::Same, Expr::Variable(defined), Expr::Call(sum))
        | Literal::Compare(Comparison::Same, Expr::Call(sum), Expr::Variable(defined)),
    ] = &definitions[..]
    else {
        return None;
    };
    let [Expr::Variable(one), Expr::Variable(other)] = sum.arguments[..] else { return None };
    let is_sum =
        matches!(sum.functor, Functor::Add | Functor::Subtract) && sum.result == Kind::Number && sum.is_checked;
    let own_place = usize::from(whole.injected.contains(&one));
    let [own, outer] = if own_place == 0 { [one, other] } else { [other, one] };
    let is_held = |variable| atoms(&rest).any(|atom| atom.arguments.contains(&Argument::Variable(variable)));
    let is_split = !whole.injected.contains(&own) && is_held(own) && whole.injected.contains(&outer) && !is_held(outer);
    if !(is_plain && is_sum && is_split && *defined == target && task.eagerness == Eagerness::Cheapest) {
        return None;
    }
    let injected: Vec<_> = whole.injected.iter().copied().filter(|&it| rest.iter().any(|at| at.names(it))).collect();
    let ends = [Fold::Min, Fold::Max].map(|function| Aggregate {
        result: task.fresh(Kind::Number),
        function,
        user: None,
        target: Expr::Variable(own),
        injected: injected.clone(),
        body: rest.clone(),
    });
    let sum_at = |end: &Aggregate| {
        let mut sum = sum.clone();
        sum.arguments[own_place] = Expr::Variable(end.result);
        Expr::Call(sum)
    };
    let functor = if whole.function == Fold::Min { Functor::Min } else { Functor::Max };
    let result = apply(functor, Kind::Number, ends.iter().map(sum_at).collect(), task.span);
    Some((ends, result))
}
