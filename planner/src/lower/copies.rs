//! Copies of an atom with computed columns beside its own, by which a join can then search it.
//!
//! The copy of a complete flow is a stratum ahead of the rule. That of a growing member is a
//! [follower](crate::Stratum::followers). Equal copies are shared.

use draupnir_cursors::{Merge, Version};
use draupnir_ir::{Argument, Expr, VariableId};

use super::task::{Body, Eagerness, TaskBuilder};
use crate::Task;
use crate::query::{Atom, Condition, Query};
use crate::sets::without_repeats;

/// Whether the flow of an atom is a member of a recursion that starts empty, so that its deltas are all its rows.
pub(super) fn can_follow(task: &TaskBuilder, atom: &Atom) -> bool {
    let is_external = task.program.relations.get(atom.flow).is_some_and(|it| it.traits.is_external);
    let is_member = task.builder.followers.is_some() && task.builder.members.binary_search(&atom.flow).is_ok();
    task.eagerness == Eagerness::Cheapest && is_member && !is_external
}

/// Whether to copy an atom that inequalities join. A growing one is not worth that if it drives the rule, or has a key that it
/// can be sought by.
pub(super) fn pays_to_copy(task: &TaskBuilder, query: &Query, atom: &Atom) -> bool {
    let is_keyed = || atom.variables().any(|it| query.atoms.iter().filter(|other| other.has(it)).count() > 1);
    task.builder.is_complete(atom) || can_follow(task, atom) && atom.version != Version::New && !is_keyed()
}

/// Gives the atom of a flow of some variables of a body, in the version of the one atom of that body.
///
/// If that atom is not complete, it [can be followed](can_follow), and no condition can fail or overflow.
pub(super) fn copy_of(task: &mut TaskBuilder, stem: &str, mut body: Body, row: &[VariableId], merge: Merge) -> Atom {
    let source = body.atoms[0].clone();
    let is_complete = task.builder.is_complete(&source);
    let text = format!("{merge:?} {is_complete} {}", text_of(&body, row));
    let flow = task.builder.shared_flows.get(&text).copied().unwrap_or_else(|| {
        if is_complete {
            let part = task.part(stem, body, row, merge);
            return task.add_stratum_ahead(part);
        }
        body.atoms[0].version = Version::New;
        let follower = Task { delta: Some(source.flow), ..task.part(stem, body, row, merge) };
        task.builder.add_follower(follower)
    });
    task.builder.shared_flows.insert(text, flow);
    Atom { version: source.version, ..Atom::over(flow, row) }
}

/// A text that is the same for bodies which differ only in the names of their variables and in their places.
fn text_of(Body { atoms, conditions }: &Body, row: &[VariableId]) -> String {
    let order = without_repeats(atoms[0].variables().chain(conditions.iter().flat_map(Condition::variables)));
    let name = |variable: VariableId| format!("{:?}", order.iter().position(|&other| other == variable));
    let term = |term: &Expr| if let Expr::Constant(it) = term { format!("{it:?}") } else { term.display(&name) };
    let condition = |condition: &Condition| match condition {
        Condition::Compare(comparison, left, right) => comparison.display(left, right, &name),
        Condition::Record(record) => {
            let fields = record.fields.iter().map(Argument::term).map(|field| field.as_ref().map(term));
            format!("{} {} {:?}", name(record.variable), record.tag, Vec::from_iter(fields))
        }
        other => format!("{other:?}"),
    };
    let terms = Vec::from_iter(atoms[0].terms.iter().map(|(column, it)| (column, term(it))));
    let conditions = Vec::from_iter(conditions.iter().map(condition));
    format!("{} {terms:?} {conditions:?} {:?}", atoms[0].flow, Vec::from_iter(row.iter().map(|&it| name(it))))
}
