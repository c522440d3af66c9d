//! Turns `r(k, a) <= r(k, b) :- b < a.` into the `min` in the head that means the same, and likewise `max`.

use std::borrow::Cow;
use std::collections::HashSet;

use draupnir_ir::{Comparison, Expr, Fold, HeadAggregate, Kind, Literal, Program, Subsumption};

use crate::inspect::{as_variable, tally};

pub(super) fn fold_subsumptions(program: &mut Cow<Program>) {
    let clauses = tally(program.relations.len(), program.subsumptions.iter().map(|clause| clause.head));
    for index in (0..program.subsumptions.len()).rev() {
        let clause = &program.subsumptions[index];
        let relation = clause.head;
        if clauses[relation] == 1
            && program.relations[relation].traits.choice_keys.is_empty()
            && let Some(aggregate) = extreme_of(clause)
            && program.relations[relation].columns[aggregate.column].kind != Kind::Symbol
        {
            program.to_mut().relations[relation].aggregate = Some(aggregate);
            program.to_mut().subsumptions.remove(index);
        }
    }
}

/// For each column, what the dominated and the dominating atom have there.
pub(crate) fn compared(clause: &Subsumption) -> Vec<[Expr; 2]> {
    let [Literal::Atom(dominated), Literal::Atom(dominating), ..] = &clause.body[..] else { return Vec::new() };
    let pairs = dominated.arguments.iter().zip(&dominating.arguments);
    pairs.filter_map(|(one, other)| Some([one.term()?, other.term()?])).collect()
}

/// The extreme that a clause keeps of each key, if that is all it does.
pub(crate) fn extreme_of(clause: &Subsumption) -> Option<HeadAggregate> {
    let [_, _, Literal::Compare(Comparison::Less | Comparison::LessOrEqual, less, greater)] = &clause.body[..] else {
        return None;
    };
    let columns = compared(clause);
    let variables: HashSet<_> = columns.iter().flatten().map(as_variable).collect::<Option<_>>()?;
    let column = columns.iter().position(|[one, other]| one != other)?;
    let has_plain_key =
        columns[column + 1..].iter().all(|[one, other]| one == other) && variables.len() == columns.len() + 1;
    // Floats have zeros that are equal and NaNs that are in no order, all of which a subsumption treats its own way.
    if !has_plain_key || !matches!(less.kind(&clause.variables), Kind::Number | Kind::Unsigned | Kind::Symbol) {
        return None;
    }
    let function = match &columns[column] {
        [dominated, dominating] if (dominating, dominated) == (less, greater) => Fold::Min,
        [dominated, dominating] if (dominated, dominating) == (less, greater) => Fold::Max,
        _ => return None,
    };
    Some(HeadAggregate { column, function })
}
