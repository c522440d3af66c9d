//! Finds the rule that counts for ever, such as `n(x + 1) :- n(x).`
//!
//! Its rows are stored as bits, so it would run for hours before any limit on memory or disk ended it.

use draupnir_ir::{Argument, Constant, Expr, Functor, Kind, Literal, Program, Rule, VariableId};

/// With a step up to this, a 64-bit counter takes at least 2^40 values before it repeats one.
const LARGEST_STEP: u64 = 1 << 24;

/// Whether the head repeats an atom of the body, but for steps added to variables that nothing else names.
pub(super) fn counts_unchecked(program: &Program, rule: &Rule) -> bool {
    let mut occurrences = vec![0; rule.variables.len()];
    rule.body.iter().for_each(|literal| literal.for_each_variable(&mut |variable| occurrences[variable] += 1));
    let repeats = |literal: &Literal| {
        let Literal::Atom(atom) = literal else { return false };
        let mut changed =
            atom.arguments.iter().zip(&rule.terms).filter(|pair| !is_unchanged(pair.0, pair.1)).peekable();
        let counts = |(argument, term): (&Argument, &Expr)| match *argument {
            Argument::Variable(counter) => occurrences[counter] == 1 && is_step(term, counter),
            _ => false,
        };
        atom.relation == rule.head && changed.peek().is_some() && changed.all(counts)
    };
    program.relations[rule.head].aggregate.is_none() && rule.body.iter().any(repeats)
}

fn is_unchanged(argument: &Argument, term: &Expr) -> bool {
    match (argument, term) {
        (Argument::Variable(from), Expr::Variable(to)) => from == to,
        (Argument::Constant(from), Expr::Constant(to)) => from == to,
        _ => false,
    }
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
