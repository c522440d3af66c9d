//! Finds the recursion that doubles, `p(x, z) :- p(x, y), p(y, z).`
//!
//! If that is the only recursive rule of `p`, then `p` is the transitive closure of what its other rules give, and the
//! second atom may read just those rows. The recursion is then linear: it derives each row a few times and not once
//! for each node on the way, and it runs in slices.

use draupnir_ir::{Argument, Expr, Literal, Rule};

/// Whether a rule composes its head's relation with itself, and passes any other columns through both atoms.
pub(crate) fn composes(rule: &Rule) -> bool {
    let [Literal::Atom(one), Literal::Atom(other)] = &rule.body[..] else { return false };
    let variable =
        |argument: &Argument| if let Argument::Variable(variable) = argument { Some(*variable) } else { None };
    let column = |at: usize| match rule.terms[at] {
        Expr::Variable(head) => Some([head, variable(&one.arguments[at])?, variable(&other.arguments[at])?]),
        _ => None,
    };
    if one.relation != rule.head || other.relation != rule.head || rule.aggregated {
        return false;
    }
    let Some(columns) = (0..rule.terms.len()).map(column).collect::<Option<Vec<_>>>() else { return false };
    let mut variables = columns.concat();
    variables.sort_unstable();
    variables.dedup();
    let chains = |from: &[usize; 3], to: &[usize; 3]| from[0] == from[1] && to[0] == to[2] && from[2] == to[1];
    let changing: Vec<_> = columns.iter().filter(|it| it[0] != it[1] || it[0] != it[2]).collect();
    variables.len() == columns.len() + 1
        && matches!(changing[..], [one, other] if chains(one, other) || chains(other, one))
}
