//! Splits `max(a, x) < min(b, y)` into an inequality for each pair of operands, by which probes can seek.

use std::borrow::Cow;

use draupnir_ir::{Comparison, Expr, Functor, Kind, Literal, Program};

/// An inequality is left whole if it would become more than this many, which is four operands on each side.
const MOST_PAIRS: usize = 16;

pub(super) fn split_inequalities(program: &mut Cow<Program>) {
    for index in 0..program.rules.len() {
        if has_any(&program.rules[index].body) {
            split_all(&mut program.to_mut().rules[index].body);
        }
    }
}

fn has_any(body: &[Literal]) -> bool {
    body.iter().any(|it| if let Literal::Aggregate(inner) = it { has_any(&inner.body) } else { split(it).is_some() })
}

fn split_all(body: &mut Vec<Literal>) {
    for mut literal in std::mem::take(body) {
        if let Literal::Aggregate(inner) = &mut literal {
            split_all(&mut inner.body);
        }
        body.extend(split(&literal).unwrap_or_else(|| vec![literal]));
    }
}

/// The inequalities that together say what a literal does, if they are several.
///
/// Their terms are sums that cannot overflow, since one inequality would hide the overflow of another, and a term may be
/// computed several times.
fn split(literal: &Literal) -> Option<Vec<Literal>> {
    let Literal::Compare(comparison @ (Comparison::Less | Comparison::LessOrEqual), left, right) = literal else {
        return None;
    };
    let [lesser, greater] = [operands(left, Functor::Max), operands(right, Functor::Min)];
    let mut suits = (2..=MOST_PAIRS).contains(&(lesser.len() * greater.len())) && !literal.may_overflow();
    for term in lesser.iter().chain(&greater) {
        term.for_each_call(&mut |call| suits &= matches!(call.functor, Functor::Add | Functor::Subtract));
    }
    let pairs = lesser.iter().flat_map(|less| greater.iter().map(move |greater| (less, greater)));
    suits.then(|| pairs.map(|(&less, &greater)| Literal::Compare(*comparison, less.clone(), greater.clone())).collect())
}

/// The operands of nested calls of an extreme of integers, or else the term itself.
fn operands(term: &Expr, extreme: Functor) -> Vec<&Expr> {
    match term {
        Expr::Call(call) if call.functor == extreme && matches!(call.result, Kind::Number | Kind::Unsigned) => {
            call.arguments.iter().flat_map(|argument| operands(argument, extreme)).collect()
        }
        _ => vec![term],
    }
}
