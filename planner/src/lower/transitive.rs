//! Finds the recursion that doubles, `p(x, z) :- p(x, y), p(y, z).`
//!
//! If that is the only recursive rule of `p`, then `p` is the transitive closure of what its other rules give, and the
//! second atom may read just those rows. The recursion is then linear: it derives each row a few times and not once
//! for each node on the way, and it runs in slices.

use std::borrow::Cow;

use draupnir_ir::{Literal, RelationId, Rule};

use super::rule::RuleLowering;
use crate::inspect::{as_variable, joins_any};
use crate::rules::copy_rule;
use crate::sets::sorted_set;

/// For a recursion that only doubles, adds a stratum for its first rows and gives the two rules that close them.
pub(super) fn linearise(lowering: &mut RuleLowering, members: &[RelationId], rules: &[Cow<Rule>]) -> Option<[Rule; 2]> {
    let &[member] = members else { return None };
    let declared = &lowering.program.relations[member];
    let (recursive, others): (Vec<_>, Vec<_>) =
        rules.iter().map(|it| Cow::Borrowed(&**it)).partition(|it| joins_any(&it.body, members));
    let [doubling] = &recursive[..] else { return None };
    let mut linear = (declared.aggregate.is_none() && composes(doubling)).then(|| Rule::clone(doubling))?;
    let first_rows = lowering.plain_rows(member, &others);
    if let Literal::Atom(atom) = &mut linear.body[1] {
        atom.relation = first_rows;
    }
    Some([copy_rule(declared, member, first_rows), linear])
}

/// Whether a rule composes its head's relation with itself, and passes any other columns through both atoms.
pub(crate) fn composes(rule: &Rule) -> bool {
    let [Literal::Atom(one), Literal::Atom(other)] = &rule.body[..] else { return false };
    let column = |at: usize| {
        Some([as_variable(&rule.terms[at])?, one.arguments[at].variable()?, other.arguments[at].variable()?])
    };
    if one.relation != rule.head || other.relation != rule.head || rule.aggregated {
        return false;
    }
    let Some(columns) = (0..rule.terms.len()).map(column).collect::<Option<Vec<_>>>() else { return false };
    let chains = |from: &[usize; 3], to: &[usize; 3]| from[0] == from[1] && to[0] == to[2] && from[2] == to[1];
    let changing: Vec<_> = columns.iter().filter(|it| it[0] != it[1] || it[0] != it[2]).collect();
    sorted_set(columns.concat()).len() == columns.len() + 1
        && matches!(changing[..], [one, other] if chains(one, other) || chains(other, one))
}
