//! Orders the relations into strata, and refuses a recursion through something that needs a complete relation.

mod components;
mod recursion;

use std::collections::{HashMap, VecDeque};

pub(crate) use components::Components;
pub(crate) use recursion::{Sensitive, check_recursion};

use crate::diagnostic::Report;
use crate::program::{Fold, Program, Relation, RelationId, Stratum};
use crate::{Diagnostic, Span};

/// The relations that are shown at each end of a long cycle.
const CYCLE_END: usize = 6;

/// An atom in the body of a rule.
#[derive(Clone, Copy)]
pub(crate) struct Dependency {
    pub head: RelationId,
    pub read: RelationId,
    pub usage: Usage,
    pub span: Span,
}

/// How a rule reads a relation.
#[derive(Clone, Copy)]
pub(crate) enum Usage {
    Positive,
    Negated,
    Aggregated,
    /// By a `debug_delta`.
    Observed,
}

impl Program {
    /// The strata of some ascending relations, by the rules as they now are. What else they read does not count.
    pub fn strata_of(&self, relations: &[RelationId]) -> Vec<Stratum> {
        let reads = self.reads();
        let places =
            |&id: &RelationId| reads[id].iter().filter_map(|read| relations.binary_search(read).ok()).collect();
        let edges: Vec<Vec<usize>> = relations.iter().map(places).collect();
        let stratum = |members: Vec<usize>| Stratum {
            recursive: members.len() > 1 || edges[members[0]].contains(&members[0]),
            relations: members.into_iter().map(|place| relations[place]).collect(),
        };
        Components::of(&edges).members.into_iter().map(stratum).collect()
    }
}

/// The strata, with one error for each that cannot be evaluated.
pub(crate) fn stratify(relations: &[Relation], dependencies: &[Dependency], report: &mut Report) -> Vec<Stratum> {
    let mut edges = vec![Vec::new(); relations.len()];
    for dependency in dependencies {
        edges[dependency.head].push(dependency.read);
    }
    let Components { members, index } = Components::of(&edges);
    let mut strata: Vec<_> = members.into_iter().map(|relations| Stratum { relations, recursive: false }).collect();
    let mut refused = vec![false; strata.len()];
    for dependency in dependencies.iter().filter(|dependency| index[dependency.head] == index[dependency.read]) {
        let stratum = index[dependency.head];
        strata[stratum].recursive = true;
        if !refused[stratum]
            && let Some(obstacle) = obstacle(dependency, &relations[dependency.head])
        {
            refused[stratum] = true;
            let name = &relations[dependency.head].name;
            let cycle = describe(&cycle(dependency, &edges, &index), relations);
            let error = Diagnostic::error(dependency.span, format!("`{name}` depends on itself through {obstacle}"));
            report.add(error.with_hint(format!("this needs a complete relation, so break the cycle {cycle}")));
        }
    }
    strata
}

/// Why this dependency cannot be part of a recursion.
fn obstacle(dependency: &Dependency, head: &Relation) -> Option<String> {
    match (dependency.usage, head.aggregate.map(|aggregate| aggregate.function)) {
        (Usage::Negated, _) => Some("a negation".to_owned()),
        (Usage::Aggregated, _) => Some("an aggregate".to_owned()),
        (Usage::Observed, _) => Some("`debug_delta`".to_owned()),
        (Usage::Positive, None | Some(Fold::Min | Fold::Max)) => None,
        (Usage::Positive, Some(function)) => Some(format!("the `{function}` in its head")),
    }
}

/// A shortest cycle that starts with this dependency, with the head at both ends.
fn cycle(dependency: &Dependency, edges: &[Vec<usize>], component: &[usize]) -> Vec<RelationId> {
    let Dependency { head, read, .. } = *dependency;
    let mut reached_from = HashMap::from([(read, read)]);
    let mut queue = VecDeque::from([read]);
    while let Some(node) = queue.pop_front() {
        for &next in edges[node].iter().filter(|&&next| component[next] == component[head]) {
            reached_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    let backwards = std::iter::successors(Some(head), |&node| (node != read).then(|| reached_from[&node]));
    let mut cycle: Vec<_> = backwards.chain([head]).collect();
    cycle.reverse();
    cycle
}

fn describe(cycle: &[RelationId], relations: &[Relation]) -> String {
    let join =
        |part: &[RelationId]| part.iter().map(|&id| relations[id].name.as_str()).collect::<Vec<_>>().join(" -> ");
    match cycle.len().saturating_sub(2 * CYCLE_END) {
        0 | 1 => join(cycle),
        hidden => format!("{} -> ({hidden} more) -> {}", join(&cycle[..CYCLE_END]), join(&cycle[CYCLE_END + hidden..])),
    }
}
