//! Makes one of recursive rules that differ only in one complete atom: `p, a` and `p, b` become `p, (a or b)`.
//!
//! Each row of a delta is then sought once, in the union, and not once for each rule.

use std::collections::HashMap;

use draupnir_ir::{Expr, VariableId};

use super::Lowering;
use super::body::{Body, Draft};
use crate::query::{Atom, Condition, Query};
use crate::stage::temporary;
use crate::{FlowId, Task};

/// The union is a copy, which takes a few rules to pay for.
const LEAST_RULES: usize = 3;

impl Lowering<'_> {
    pub(super) fn factor(&mut self, tasks: &mut Vec<Task>) {
        let (mut groups, mut by_rest) = (Vec::<Vec<(usize, usize)>>::new(), HashMap::new());
        for (index, task) in
            tasks.iter().enumerate().filter(|(_, task)| task.prelude.is_empty() && task.fallback.is_none())
        {
            for (at, _) in task.query.atoms.iter().enumerate().filter(|(_, atom)| self.is_complete(atom)) {
                let Some(rest) = rest_as_text(&task.query, at) else { break };
                let group = *by_rest.entry(rest).or_insert(groups.len());
                groups.resize_with(groups.len().max(group + 1), Vec::new);
                groups[group].push((index, at));
            }
        }
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let (mut taken, mut kept) = (vec![false; tasks.len()], vec![true; tasks.len()]);
        for mut group in groups {
            group.retain(|&(index, _)| !taken[index]);
            group.dedup_by_key(|&mut (index, _)| index);
            if group.len() >= LEAST_RULES {
                let union = self.union(group.iter().map(|&(index, at)| (&tasks[index], at)).collect());
                let (first, at) = group[0];
                let atom = &mut tasks[first].query.atoms[at];
                *atom = Atom::over(union, sorted_variables(atom));
                group.iter().for_each(|&(index, _)| (taken[index], kept[index]) = (true, index == first));
            }
        }
        let mut kept = kept.into_iter();
        tasks.retain(|_| kept.next() == Some(true));
    }

    /// Adds a stratum for the bindings of one atom of each task.
    fn union(&mut self, parts: Vec<(&Task, usize)>) -> FlowId {
        let (first, name) = (&parts[0].0.query, format!("union:{}", self.graph.flows.len()));
        let variables = sorted_variables(&first.atoms[parts[0].1]);
        let flow = self.add_flow(temporary(&first.variables, &variables, name));
        let fill = |(task, at): (&Task, usize)| {
            let mut draft = Draft::new(task.query.variables.to_vec(), task.span);
            let body = Body { atoms: vec![task.query.atoms[at].clone()], conditions: Vec::new() };
            let query = draft.query(
                body,
                flow,
                &self.graph.flows[flow],
                variables.iter().copied().map(Expr::Variable).collect(),
            );
            draft.task(query)
        };
        self.add_stratum(flow, parts.into_iter().map(fill).collect());
        flow
    }
}

fn sorted_variables(atom: &Atom) -> Vec<VariableId> {
    let mut variables: Vec<VariableId> = atom.variables().collect();
    variables.sort_unstable();
    variables
}

/// All of a query but one atom, of which only the variables count. One that computes has no such text, since its
/// messages point at its own rule.
fn rest_as_text(query: &Query, without: usize) -> Option<String> {
    let is_plain = |condition: &Condition| match condition {
        Condition::Compare(_, left, right) => ![left, right].iter().any(|term| matches!(term, Expr::Call(_))),
        other => matches!(other, Condition::Member { .. }),
    };
    // The text is made once for each atom, which is quadratic.
    (query.atoms.len() <= 8 && query.conditions.iter().all(is_plain)).then(|| {
        let others: Vec<&Atom> = query.atoms.iter().enumerate().filter(|it| it.0 != without).map(|it| it.1).collect();
        let (own, kinds) = (sorted_variables(&query.atoms[without]), query.variables.iter().map(|it| it.kind));
        format!("{:?}", (query.target, &query.output, others, &query.conditions, own, kinds.collect::<Vec<_>>()))
    })
}
