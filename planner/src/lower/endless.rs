//! Finds the rule that counts for ever, such as `n(x + 1) :- n(x).`
//!
//! Its rows are stored as bits, so it would run for hours before any limit on memory or disk ended it.

use draupnir_ir::{Argument, Atom, Constant, Expr, Functor, Kind, Program, Rule, VariableId};

use crate::inspect::{atoms, tally, variables_in};

/// With a step up to this, a 64-bit counter takes at least 2^40 values before it repeats one.
const LARGEST_STEP: u64 = 1 << 24;

/// Whether the head repeats an atom of the body, but for steps added to variables that nothing else names.
pub(super) fn counts_unchecked(program: &Program, rule: &Rule) -> bool {
    let occurrences = tally(rule.variables.len(), variables_in(&rule.body));
    let counts = |(argument, term): (&Argument, &Expr)| {
        argument.variable().is_some_and(|it| occurrences[it] == 1 && is_step(term, it))
    };
    let repeats = |atom: &Atom| {
        let mut changed =
            atom.arguments.iter().zip(&rule.terms).filter(|it| it.0.term().as_ref() != Some(it.1)).peekable();
        atom.relation == rule.head && changed.peek().is_some() && changed.all(counts)
    };
    program.relations[rule.head].aggregate.is_none() && atoms(&rule.body).any(repeats)
}

fn is_step(term: &Expr, counter: VariableId) -> bool {
    let Expr::Call(call) = term else { return false };
    let step = match (call.functor, &call.arguments[..]) {
        (Functor::Add | Functor::Subtract, [Expr::Variable(own), Expr::Constant(step)])
        | (Functor::Add, [Expr::Constant(step), Expr::Variable(own)])
            if *own == counter && call.operand != Kind::Float =>
        {
            step
        }
        _ => return false,
    };
    match *step {
        Constant::Number(step) => (1..=LARGEST_STEP).contains(&step.unsigned_abs()),
        Constant::Unsigned(step) => (1..=LARGEST_STEP).contains(&step),
        _ => false,
    }
}
