//! Replaces one atom with the clauses of its relation.

use draupnir_ir::{Argument, Atom, Comparison, Expr, Kind, Literal};

use super::Clause;
use crate::grounding::{OpenRule, Variables, never, same};

/// The alternatives that a negated atom may become, which two clauses of two literals reach.
/// Past this, the bodies are counted instead, which adds none.
const NEGATED_ALTERNATIVES: usize = 4;

/// The rule with what one clause says of an atom, unless their literals differ.
pub(super) fn substitute<'a>(mut rule: OpenRule<'a>, atom: &Atom, clause: &Clause<'a>) -> Option<OpenRule<'a>> {
    rule.body.extend(instance(atom, &clause.lowered, &mut rule.variables, 0)?);
    Some(rule)
}

/// The alternatives of the rule in which no clause holds for an atom.
pub(super) fn substitute_negated<'a>(mut rule: OpenRule<'a>, atom: &Atom, clauses: &[Clause<'a>]) -> Vec<OpenRule<'a>> {
    let mut alternatives: Vec<Vec<Literal>> = vec![Vec::new()];
    for clause in clauses {
        let first_own = rule.variables.origins.len();
        let Some(body) = instance(atom, &clause.lowered, &mut rule.variables, 1) else { continue };
        let has_own = rule.variables.origins.len() > first_own;
        let opposites: Option<Vec<Literal>> = body.iter().map(|literal| opposite(literal, &rule.variables)).collect();
        let Some(opposites) = opposites.filter(|it| !has_own && it.len() * alternatives.len() <= NEGATED_ALTERNATIVES)
        else {
            rule.body.extend(never(body, 0, rule.span, &mut rule.variables));
            continue;
        };
        let extended = |earlier: &[Literal]| Vec::from_iter(opposites.chunks(1).map(|it| [earlier, it].concat()));
        alternatives = alternatives.iter().flat_map(|earlier| extended(earlier)).collect();
    }
    let extended = |literals: Vec<Literal>| OpenRule { body: [&rule.body[..], &literals].concat(), ..rule.clone() };
    alternatives.into_iter().map(extended).collect()
}

/// The body of a clause for a scope at `depth`, with its head equated to the arguments of an atom.
fn instance<'a>(atom: &Atom, clause: &OpenRule<'a>, into: &mut Variables<'a>, depth: usize) -> Option<Vec<Literal>> {
    let mut known = vec![None; clause.variables.origins.len()];
    for (argument, term) in atom.arguments.iter().zip(&clause.terms) {
        match (argument, term) {
            (Argument::Constant(given), Expr::Constant(own)) if given != own => return None,
            (&Argument::Variable(given), &Expr::Variable(own)) if !clause.variables.is_generated(own) => {
                known[own].get_or_insert(given);
            }
            _ => {}
        }
    }
    let (terms, mut body) = clause.copy_for(into, depth, known);
    // `x = x` is how a clause says that it has no use for an argument, which may then be `_`.
    body.retain(|it| !matches!(it, Literal::Compare(Comparison::Same, x @ Expr::Variable(_), other) if x == other));
    for (argument, term) in atom.arguments.iter().zip(terms) {
        let argument = argument.term().filter(|argument| *argument != term);
        body.extend(argument.map(|argument| same(argument, term)));
    }
    Some(body)
}

/// The literal that holds just where this one does not, if there is one and it can be tested by itself.
fn opposite(literal: &Literal, variables: &Variables) -> Option<Literal> {
    let (comparison, left, right) = match literal.clone() {
        Literal::Atom(atom) => return Some(Literal::Negated(atom)),
        Literal::Negated(atom) => return Some(Literal::Atom(atom)),
        Literal::Compare(comparison, left, right) => (comparison, left, right),
        _ => return None,
    };
    Some(match comparison {
        _ if literal.can_fail() || variables.kind_of(&left) == Kind::Float => return None,
        Comparison::Same => Literal::Compare(Comparison::NotEqual, left, right),
        Comparison::NotEqual => same(left, right),
        Comparison::Less => Literal::Compare(Comparison::LessOrEqual, right, left),
        Comparison::LessOrEqual => Literal::Compare(Comparison::Less, right, left),
        Comparison::Contains => Literal::Compare(Comparison::NotContains, left, right),
        Comparison::NotContains => Literal::Compare(Comparison::Contains, left, right),
        // An invalid pattern makes both `match` and `!match` false.
        Comparison::Equal | Comparison::Matches | Comparison::NotMatches => return None,
    })
}
