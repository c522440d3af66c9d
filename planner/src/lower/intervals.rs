//! Indexes the intervals of a join such as `span(lo, hi), lo <= x, y < hi`, where each inequality alone leaves half of
//! all rows.
//!
//! The intervals are put in classes by their length. One that reaches `y` starts no earlier than `y` less the greatest
//! length of its class, so a probe of each class has two limits on `lo`. What it finds in vain is near `y`, and no more
//! than eight times shorter than it might have been. The inequalities themselves stay as they are.

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Constant, Expr, Functor, Kind, VariableId};

use super::copies::{copy_of, pays_to_copy};
use super::task::{Body, TaskBuilder};
use crate::inspect::{as_variable, variables_of};
use crate::query::{Atom, Condition, Query};
use crate::rules::{apply, call, integer, integer_range};

/// The lowest bit of each octal digit. Classes that are a factor of eight apart keep the seeks of a probe few.
const DIGITS: u64 = 0o1111111111111111111111;

/// An inequality between a term of one atom and a term of the rest of the body.
struct Side {
    /// The place of the condition.
    place: usize,
    /// The term over the variables of the atom.
    own: Expr,
    other: Expr,
}

/// Rewrites the first join of a query that has such a form.
pub(super) fn index_intervals(task: &mut TaskBuilder, query: &mut Query) {
    let is_inequality =
        |it: &&Condition| matches!(it, Condition::Compare(Comparison::Less | Comparison::LessOrEqual, ..));
    if query.conditions.iter().filter(is_inequality).count() < 2 {
        return;
    }
    let atoms = query.atoms.iter().enumerate().filter(|(_, atom)| pays_to_copy(task, query, atom));
    let mut joins = Vec::new();
    for (at, atom) in atoms {
        let [starts, ends] = [true, false].map(|is_start| sides(task, query, atom, is_start));
        let pairs = starts.iter().flat_map(|start| ends.iter().map(move |end| (start, end)));
        for (start, end) in
            pairs.filter(|(start, end)| start.own.kind(&task.variables) == end.own.kind(&task.variables))
        {
            // A column between two limits is one seek, which is all it takes unless a delta drives the rule.
            let is_sought = start.own == end.own && as_variable(&start.own).is_some();
            if is_sought && query.atoms.iter().all(|atom| task.builder.is_complete(atom)) {
                return;
            }
            let may_overflow = start.own.may_overflow() || end.own.may_overflow();
            if start.own != end.own && (task.builder.is_complete(atom) || !may_overflow) {
                joins.push((at, start.place, start.own.clone(), end.own.clone(), end.other.clone()));
            }
        }
    }
    let Some((at, place, start, end, reached)) = joins.into_iter().next() else { return };
    let kind = start.kind(&task.variables);
    let (classed, longest, [start, length]) = classify(task, &query.atoms[at], start, end);
    query.atoms[at] = classed;
    query.atoms.push(longest);
    // A probe takes the first limits that it finds.
    let mut upper = query.conditions.remove(place);
    if let Condition::Compare(_, own, _) = &mut upper {
        *own = Expr::Variable(start);
    }
    let length = call(Functor::Reinterpret, [Kind::Unsigned, kind], vec![Expr::Variable(length)], task.span, false);
    let earliest = saturating_difference(task, reached, length);
    query.conditions.splice(..0, [Condition::Compare(Comparison::LessOrEqual, earliest, Expr::Variable(start)), upper]);
}

/// The inequalities on integers that have a term of an atom as their lesser side if `is_start`, and else as their
/// greater, and whose other side depends on other variables.
fn sides(task: &TaskBuilder, query: &Query, atom: &Atom, is_start: bool) -> Vec<Side> {
    let is_over_atom = |term: &Expr| {
        let variables = variables_of([term]);
        !variables.is_empty() && variables.into_iter().all(|it| atom.has(it))
    };
    let is_arithmetic = |term: &Expr| {
        let mut is_sum = true;
        term.for_each_call(&mut |it| {
            is_sum &= matches!(it.functor, Functor::Add | Functor::Subtract | Functor::Multiply)
        });
        is_sum
    };
    let own_term = |term: &Expr| {
        let definitions = query.conditions.iter().filter_map(|condition| match condition {
            Condition::Compare(Comparison::Same, defined, definition) if defined == term => Some(definition),
            _ => None,
        });
        [term].into_iter().chain(definitions).find(|it| is_over_atom(it) && is_arithmetic(it)).cloned()
    };
    let side = |(place, condition): (usize, &Condition)| {
        let Condition::Compare(Comparison::Less | Comparison::LessOrEqual, less, greater) = condition else {
            return None;
        };
        let (own, other) = if is_start { (less, greater) } else { (greater, less) };
        let outside = variables_of([other]);
        let is_outside =
            !outside.is_empty() && !outside.into_iter().any(|it| atom.has(it)) && own_term(other).is_none();
        let suits = is_outside && matches!(own.kind(&task.variables), Kind::Number | Kind::Unsigned);
        Some(Side { place, own: own_term(own).filter(|_| suits)?, other: other.clone() })
    };
    query.conditions.iter().enumerate().filter_map(side).collect()
}

/// Adds flows of the rows of an atom by class and start, and of the greatest length of each class. It gives their
/// atoms, and the variables of the start and of that length.
fn classify(task: &mut TaskBuilder, atom: &Atom, start: Expr, end: Expr) -> (Atom, Atom, [VariableId; 2]) {
    let span = task.span;
    let kind = start.kind(&task.variables);
    let unsigned = |functor, left, right| apply(functor, Kind::Unsigned, vec![left, right], span);
    let mut body = Body::of(atom.clone());
    let start = task.name(&mut body, start);
    let end = apply(Functor::Max, kind, vec![end, Expr::Variable(start)], span);
    let length = apply(Functor::Subtract, kind, vec![end, Expr::Variable(start)], span);
    let length = task.copy(&mut body, call(Functor::Reinterpret, [kind, Kind::Unsigned], vec![length], span, false));
    // The class has a bit for each octal digit of the length, and the first for any length.
    let mut class = unsigned(Functor::BitOr, Expr::Variable(length), integer(Kind::Unsigned, 1));
    for shift in (0..task.program.word_size.bits().ilog2()).map(|step| 1 << step) {
        let so_far = Expr::Variable(task.copy(&mut body, class));
        let shifted = unsigned(Functor::ShiftRightUnsigned, so_far.clone(), integer(Kind::Unsigned, shift));
        class = unsigned(Functor::BitOr, so_far, shifted);
    }
    let class = task.copy(&mut body, unsigned(Functor::BitAnd, class, Expr::Constant(Constant::Unsigned(DIGITS))));
    let row: Vec<_> = [class, start].into_iter().chain(atom.variables().filter(|&it| it != start)).collect();
    let classed = copy_of(task, "intervals", body.clone(), &row, Merge::Distinct);
    let classed = Atom { inputs: atom.inputs.clone(), ..classed };
    if task.builder.is_complete(atom) {
        return (classed, copy_of(task, "longest", body, &[class, length], Merge::Max), [start, length]);
    }
    // A growing class has the greatest length that it could have, since each new maximum would be one more row.
    let length = task.copy(&mut body, unsigned(Functor::Multiply, Expr::Variable(class), integer(Kind::Unsigned, 7)));
    (classed, copy_of(task, "longest", body, &[class, length], Merge::Distinct), [start, length])
}

/// `value - length`, or the least integer if that is less. The length has the bits of an `unsigned`.
fn saturating_difference(task: &TaskBuilder, value: Expr, length: Expr) -> Expr {
    let kind = value.kind(&task.variables);
    let least = *integer_range(kind, task.program.word_size).start();
    let least = if kind == Kind::Unsigned { Constant::Unsigned(0) } else { Constant::Number(least as i64) };
    let of = |functor, left, right| apply(functor, kind, vec![left, right], task.span);
    of(Functor::Subtract, of(Functor::Max, value, of(Functor::Add, Expr::Constant(least), length.clone())), length)
}
