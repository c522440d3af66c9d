//! Indexes a band of `number`s whose differences wrap, such as `x - y < 3, y - x < 3` in Soufflé's arithmetic.
//!
//! Such a band holds for values that are near each other on the circle of all words. It also holds for opposite ones, whose
//! difference is its own negation. So one atom is stored by its *place*, which is its value modulo half of that circle, and a
//! probe seeks the places around its own. The few probes that reach across the end of the places read them all. The inequalities
//! themselves stay as they are.

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Constant, Expr, Functor, Kind, VariableId};

use super::bands::{constant, subtraction};
use super::copies::{copy_of, pays_to_copy};
use super::task::{Body, TaskBuilder};
use crate::query::{Atom, Condition, Query};
use crate::rules::apply;

/// Says that `less - greater` wraps to at most `gap`, or that `greater - less` wraps to at least its negation.
struct Difference {
    less: VariableId,
    greater: VariableId,
    gap: i64,
}

/// Rewrites the first join of a query that has such a form, and says whether there is one.
pub(super) fn index_circular_band(task: &mut TaskBuilder, query: &mut Query) -> bool {
    let differences: Vec<Difference> = query.conditions.iter().filter_map(|it| difference(task, it)).collect();
    let band = |above: &Difference| {
        let Difference { less: own, greater: other, .. } = *above;
        let below = differences.iter().find(|it| (it.less, it.greater) == (other, own))?;
        let is_joined =
            query.atoms.iter().any(|it| it.has(other)) && !query.atoms.iter().any(|it| it.has(own) && it.has(other));
        let suits = |atom: &Atom| atom.has(own) && pays_to_copy(task, query, atom);
        // Opposite values have the same place, so the range includes that.
        Some((
            query.atoms.iter().position(suits).filter(|_| is_joined)?,
            own,
            other,
            [below.gap.max(0), above.gap.max(0)],
        ))
    };
    let Some((at, own, other, [below, above])) = differences.iter().find_map(band) else { return false };

    let span = task.span;
    let bits = task.program.word_size.bits();
    let number = |value: i64| Expr::Constant(Constant::Number(value));
    let of = |functor, left, right| apply(functor, Kind::Number, vec![left, right], span);
    let last_place = || number(i64::MAX >> (i64::BITS - bits));
    // Small values of either sign lie in the middle of the places.
    let place_of =
        |it| of(Functor::BitAnd, of(Functor::Add, Expr::Variable(it), number(1 << (bits - 2))), last_place());
    let atom = query.atoms[at].clone();
    let mut body = Body::of(atom.clone());
    let place = task.copy(&mut body, place_of(own));
    let row: Vec<_> = [place].into_iter().chain(atom.variables()).collect();
    query.atoms[at] = Atom { inputs: atom.inputs, ..copy_of(task, "places", body, &row, Merge::Distinct) };

    let lower = of(Functor::Subtract, place_of(other), number(below));
    let upper = of(Functor::Add, place_of(other), number(above));
    // A limit beyond either end of the places is negative, and all bits of this are then set.
    let crosses =
        of(Functor::ShiftRight, of(Functor::BitOr, lower.clone(), upper.clone()), number(i64::from(bits) - 1));
    let lower = of(Functor::BitOr, lower, crosses.clone());
    let upper = of(Functor::BitAnd, of(Functor::BitOr, upper, crosses), last_place());
    let limits = [(lower, Expr::Variable(place)), (Expr::Variable(place), upper)];
    // A probe takes the first limits that it finds.
    query
        .conditions
        .splice(..0, limits.map(|(less, greater)| Condition::Compare(Comparison::LessOrEqual, less, greater)));
    true
}

/// What a condition says of a difference of two `number`s that wraps, if its gap is far less than the places are.
fn difference(task: &TaskBuilder, condition: &Condition) -> Option<Difference> {
    let Condition::Compare(Comparison::Less | Comparison::LessOrEqual, left, right) = condition else { return None };
    if left.kind(&task.variables) != Kind::Number || left.may_overflow() || right.may_overflow() {
        return None;
    }
    let at_most = subtraction(left).zip(constant(right));
    let at_least = subtraction(right).zip(constant(left)).map(|((greater, less), gap)| ((less, greater), -gap));
    let ((less, greater), gap) = at_most.or(at_least)?;
    (gap.abs() < 1 << (task.program.word_size.bits() - 3)).then_some(Difference { less, greater, gap: gap as i64 })
}
