//! Keeps a text out of the dictionary if its stage only looks into it, by computing it in each term that does.

use draupnir_ir::{Expr, Functor, Kind, VariableId};

use crate::Step;
use crate::inspect::variables_of;

/// Interning a text and reading it once cost about as much as computing it so many times.
const MOST_USES: usize = 4;

/// A term of more calls is computed once.
const MOST_CALLS: usize = 4;

/// Puts the term of each such text in the place of its variable.
pub(super) fn inline_texts(steps: &mut Vec<Step>, output: &[Expr]) {
    for at in (0..steps.len()).rev() {
        let (earlier, later) = steps.split_at_mut(at + 1);
        if let Step::Define(variable, term) = &earlier[at]
            && is_plain_text(term)
            && !variables_of(output).contains(variable)
            && only_looks_into(later, *variable)
        {
            for step in later {
                match step {
                    Step::Filter(_, left, right) => {
                        [left, right].into_iter().for_each(|it| replace(it, *variable, term))
                    }
                    Step::Define(_, own) => replace(own, *variable, term),
                    _ => {}
                }
            }
            steps.remove(at);
        }
    }
}

/// Whether a term makes a text by a few built-in functors, none of which takes long.
fn is_plain_text(term: &Expr) -> bool {
    let (mut calls, mut is_built_in) = (0, true);
    term.for_each_call(&mut |call| {
        calls += 1;
        is_built_in &= call.functor.callee().is_none();
    });
    let makes_text = |functor| matches!(functor, Functor::Cat | Functor::Substr | Functor::Convert);
    matches!(term, Expr::Call(call) if call.result == Kind::Symbol && makes_text(call.functor))
        && is_built_in
        && calls <= MOST_CALLS
}

/// Whether a few terms are all that need a variable, each of them for every row, and before any step makes more rows.
fn only_looks_into(steps: &[Step], variable: VariableId) -> bool {
    let (mut uses, mut has_expanded) = (0, false);
    for step in steps {
        let own = step.variables().into_iter().filter(|&other| other == variable).count();
        let suits = || match step {
            Step::Filter(_, left, right) => may_take_a_text(left) && may_take_a_text(right),
            Step::Define(_, term) => matches!(term, Expr::Call(_)) && may_take_a_text(term),
            _ => false,
        };
        if own > 0 && (has_expanded || !suits()) {
            return false;
        }
        uses += own;
        has_expanded |= matches!(step, Step::Probe(..) | Step::Intersect(..) | Step::Range(_) | Step::Split(_));
    }
    (1..=MOST_USES).contains(&uses)
}

/// Whether a term is small, and computes all its operands. The failure of one that is skipped would go unseen.
fn may_take_a_text(term: &Expr) -> bool {
    let (mut calls, mut skips) = (0, false);
    term.for_each_call(&mut |call| {
        calls += 1;
        skips |= matches!(call.functor, Functor::LogicalAnd | Functor::LogicalOr);
    });
    calls <= MOST_USES * MOST_CALLS && !skips
}

fn replace(term: &mut Expr, variable: VariableId, by: &Expr) {
    match term {
        Expr::Variable(own) if *own == variable => *term = by.clone(),
        Expr::Call(call) => call.arguments.iter_mut().for_each(|argument| replace(argument, variable, by)),
        _ => {}
    }
}
