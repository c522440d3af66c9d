//! Solves the inequalities of a band, such as `x - y < 3, y - x < 3`, for each of their variables, so that a probe
//! can seek the range of either.
//!
//! What it adds follows from the inequalities as they are written, which stay. Its own arithmetic saturates.

use draupnir_ir::{Comparison, Constant, Expr, Functor, Kind, VariableId};

use super::task::TaskBuilder;
use crate::query::{Condition, Query};
use crate::rules::{apply, integer_range};

/// Says that `less <= greater + gap` in exact arithmetic.
#[derive(Clone, Copy)]
struct Difference {
    less: VariableId,
    greater: VariableId,
    gap: i128,
    /// Whether each of the two variables is alone on its side as it is written, so that a probe has that limit anyway.
    is_alone: [bool; 2],
}

/// Adds the limits that the bands of a query lack, and says whether it has any bands.
pub(super) fn solve_bands(task: &TaskBuilder, query: &mut Query) -> bool {
    let mut differences = Vec::new();
    for condition in &query.conditions {
        if let Condition::Compare(Comparison::Less | Comparison::LessOrEqual, left, right) = condition {
            add_differences(task, left, right, &mut differences);
        }
    }
    let is_joined = |it: &Difference| {
        let is_held = |variable| query.atoms.iter().any(|atom| atom.has(variable));
        is_held(it.less) && is_held(it.greater) && !query.atoms.iter().any(|at| at.has(it.less) && at.has(it.greater))
    };
    differences.retain(is_joined);
    // A delta has to drive its rule. Any other query can start from whichever atom suits its limits.
    let has_choice = query.atoms.iter().all(|atom| task.builder.is_complete(atom));
    let mut has_bands = false;
    for one in &differences {
        let Some(other) = differences.iter().find(|it| (it.less, it.greater) == (one.greater, one.less)) else {
            continue;
        };
        has_bands = true;
        if has_choice && (one.is_alone[0] && other.is_alone[1] || one.is_alone[1] && other.is_alone[0]) {
            continue;
        }
        let upper = shifted(task, one.greater, one.gap).map(|limit| (Expr::Variable(one.less), limit));
        let lower = shifted(task, one.less, -one.gap).map(|limit| (limit, Expr::Variable(one.greater)));
        let lacking =
            [upper, lower].into_iter().zip(one.is_alone).filter_map(|(it, is_alone)| it.filter(|_| !is_alone));
        query.conditions.extend(lacking.map(|(left, right)| Condition::Compare(Comparison::LessOrEqual, left, right)));
    }
    has_bands
}

/// Adds what `left <= right` says of two integer variables.
///
/// Where arithmetic wraps, a side must not be able to pass by wrapping: the lesser may only subtract, and the greater
/// only add. A difference of two signed variables can wrap either way, which makes a [circular](super::circular) band.
fn add_differences(task: &TaskBuilder, left: &Expr, right: &Expr, differences: &mut Vec<Difference>) {
    let kind = left.kind(&task.variables);
    if !matches!(kind, Kind::Number | Kind::Unsigned) {
        return;
    }
    if let Expr::Call(call) = left
        && call.functor == Functor::Max
    {
        return call.arguments.iter().for_each(|argument| add_differences(task, argument, right, differences));
    }
    let is_exact = |term: &Expr| matches!(term, Expr::Variable(_)) || term.may_overflow();
    let far = |(less, greater), gap| Difference { less, greater, gap, is_alone: [false; 2] };
    if let (Some(pair), Some(gap)) = (subtraction(left), constant(right)) {
        differences.extend((is_exact(left) || kind == Kind::Unsigned).then(|| far(pair, gap)));
    } else if let (Some(gap), Some((greater, less))) = (constant(left), subtraction(right)) {
        differences.extend(is_exact(right).then(|| far((less, greater), -gap)));
    } else if let (Some((less, before)), Some((greater, after))) = (offset(left), offset(right))
        && (is_exact(left) || before <= 0)
        && (is_exact(right) || after >= 0)
        && (before == 0 || after == 0)
    {
        let is_alone = [left, right].map(|side| matches!(side, Expr::Variable(_)));
        differences.push(Difference { less, greater, gap: after - before, is_alone });
    }
}

pub(super) fn constant(term: &Expr) -> Option<i128> {
    match *term {
        Expr::Constant(Constant::Number(value)) => Some(value.into()),
        Expr::Constant(Constant::Unsigned(value)) => Some(value.into()),
        _ => None,
    }
}

/// The two variables of `a - b`.
pub(super) fn subtraction(term: &Expr) -> Option<(VariableId, VariableId)> {
    let Expr::Call(call) = term else { return None };
    let [Expr::Variable(one), Expr::Variable(other)] = call.arguments[..] else { return None };
    (call.functor == Functor::Subtract).then_some((one, other))
}

/// The variable of a term, and the constant that the term adds to it.
fn offset(term: &Expr) -> Option<(VariableId, i128)> {
    match term {
        Expr::Variable(variable) => Some((*variable, 0)),
        Expr::Constant(_) => None,
        Expr::Call(call) => match (call.functor, &call.arguments[..]) {
            (Functor::Add, [Expr::Variable(it), by] | [by, Expr::Variable(it)]) => Some((*it, constant(by)?)),
            (Functor::Subtract, [Expr::Variable(it), by]) => Some((*it, -constant(by)?)),
            _ => None,
        },
    }
}

/// `variable + gap`, or the nearest integer that its kind has. A gap that is no such integer itself gives none.
fn shifted(task: &TaskBuilder, variable: VariableId, gap: i128) -> Option<Expr> {
    let kind = task.variables[variable].kind;
    let (least, greatest) = integer_range(kind, task.program.word_size).into_inner();
    let of = |functor, left, right: i128| {
        let right =
            if kind == Kind::Number { Constant::Number(right as i64) } else { Constant::Unsigned(right as u64) };
        apply(functor, kind, vec![left, Expr::Constant(right)], task.span)
    };
    let value = Expr::Variable(variable);
    match gap {
        _ if gap.abs() > greatest => None,
        0.. => Some(of(Functor::Add, of(Functor::Min, value, greatest - gap), gap)),
        _ => Some(of(Functor::Subtract, of(Functor::Max, value, least - gap), -gap)),
    }
}
