//! Makes one of recursive rules that differ only in one complete atom: `p, a` and `p, b` become `p, (a or b)`.
//!
//! Each row of a delta is then sought once, in the union, and not once for each rule.

use std::collections::HashMap;

use draupnir_ir::Expr;

use super::rule::RuleLowering;
use super::task::Body;
use crate::flow::columns_of;
use crate::rules::as_terms;
use crate::sets::sorted_set;
use crate::sort::sort_by_key;
use crate::{Atom, Condition, Flow, Query, Task};

/// The union is a copy, which takes a few rules to pay for.
const LEAST_RULES: usize = 3;

/// Longer bodies are left as they are, because a text of the body is made for each atom, which is quadratic.
const MOST_ATOMS: usize = 8;

/// Factors the tasks of the rounds of one stratum.
pub(super) fn factor(rules: &mut RuleLowering, tasks: &mut Vec<Task>) {
    // A group has the place of each task, and the place of the atom in which that task differs from the others.
    let mut groups: HashMap<String, Vec<(usize, usize)>> = HashMap::new();
    for (index, task) in tasks.iter().enumerate().filter(|(_, it)| it.prelude.is_empty() && it.fallback.is_none()) {
        for (at, _) in task.query.atoms.iter().enumerate().filter(|(_, atom)| rules.builder.is_complete(atom)) {
            let Some(rest) = rest_as_text(&task.query, at) else { break };
            groups.entry(rest).or_default().push((index, at));
        }
    }
    let mut groups = Vec::from_iter(groups.into_values());
    sort_by_key(&mut groups, |group| (std::cmp::Reverse(group.len()), group[0]));
    // For each task that is in a union, the task that reads the union.
    let mut readers = vec![None; tasks.len()];
    for mut group in groups {
        group.retain(|&(index, _)| readers[index].is_none());
        group.dedup_by_key(|&mut (index, _)| index);
        if group.len() >= LEAST_RULES {
            let (first, at) = group[0];
            tasks[first].query.atoms[at] = add_union(rules, tasks, &group);
            group.iter().for_each(|&(index, _)| readers[index] = Some(first));
        }
    }
    let mut readers = readers.into_iter().enumerate();
    tasks.retain(|_| readers.next().is_some_and(|(index, reader)| reader.is_none_or(|reader| reader == index)));
}

/// Adds a stratum for the bindings of the atoms of a group, and gives the atom that reads them.
fn add_union(rules: &mut RuleLowering, tasks: &[Task], group: &[(usize, usize)]) -> Atom {
    let first = &tasks[group[0].0].query;
    let variables = sorted_set(first.atoms[group[0].1].variables());
    let name = rules.builder.next_name("union");
    let flow = rules.builder.add_flow(Flow::set(name, columns_of(&first.variables, &variables)));
    let fill = |&(index, at): &(usize, usize)| {
        let Task { query, span, .. } = &tasks[index];
        let body = Body::of(query.atoms[at].clone());
        Task::once(*span, rules.start_task(&query.variables, *span).query(body, flow, &as_terms(&variables)))
    };
    let once = group.iter().map(fill).collect();
    rules.builder.add_stratum(flow, once);
    Atom::over(flow, &variables)
}

/// All of a query but one atom, of which only the variables count. A query that computes has no such text, since its
/// messages point at its own rule.
fn rest_as_text(query: &Query, without: usize) -> Option<String> {
    let is_plain = |condition: &Condition| match condition {
        Condition::Compare(_, left, right) => ![left, right].iter().any(|term| matches!(term, Expr::Call(_))),
        other => matches!(other, Condition::Member { .. }),
    };
    (query.atoms.len() <= MOST_ATOMS && query.conditions.iter().all(is_plain)).then(|| {
        let others: Vec<&Atom> = query.atoms[..without].iter().chain(&query.atoms[without + 1..]).collect();
        let own = sorted_set(query.atoms[without].variables());
        let kinds = Vec::from_iter(query.variables.iter().map(|it| it.kind));
        format!("{:?}", (query.target, &query.output, others, &query.conditions, own, kinds))
    })
}
