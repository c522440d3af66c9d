//! Orders the relations into strata, and refuses a recursion through something that needs a complete relation.

mod advice;
mod cycle;
mod monotone;
mod recursion;
mod rewrite;

use std::collections::BTreeMap;

use draupnir_ir::{Components, Fold, Relation, RelationId, Span, Stratum};

use crate::limits;
use crate::report::Reporter;

pub(crate) use advice::Advisor;
pub(crate) use recursion::{RuleCheck, check_recursion};

/// The refused strata for which a rewrite is sought. Trying one costs as much as checking the program.
const REWRITES: usize = 4;

/// An atom in the body of a rule.
#[derive(Clone, Copy)]
pub(crate) struct Dependency {
    pub head: RelationId,
    pub read: RelationId,
    pub usage: ReadKind,
    pub span: Span,
}

/// How a rule reads a relation.
#[derive(Clone, Copy)]
pub(crate) enum ReadKind {
    Positive,
    Negated,
    Aggregated,
    /// In a function that it calls.
    Called,
    /// By a `debug_delta`.
    Observed,
}

/// The strata, with one error for each that cannot be evaluated.
pub(crate) fn stratify(dependencies: &[Dependency], advisor: &Advisor, report: &mut Reporter) -> Vec<Stratum> {
    let relations = advisor.relations;
    let mut edges = vec![Vec::new(); relations.len()];
    dependencies.iter().for_each(|dependency| edges[dependency.head].push(dependency.read));
    let Components { members, index } = Components::of(&edges);
    let mut strata: Vec<_> = members.into_iter().map(|relations| Stratum { relations, recursive: false }).collect();
    let mut within: BTreeMap<usize, Vec<&Dependency>> = BTreeMap::new();
    for dependency in dependencies.iter().filter(|dependency| index[dependency.head] == index[dependency.read]) {
        strata[index[dependency.head]].recursive = true;
        within.entry(index[dependency.head]).or_default().push(dependency);
    }
    let fault = |dependency: &Dependency| {
        let head = &relations[dependency.head];
        Some(format!("`{}` depends on itself through {}", head.name, obstacle(dependency, head)?))
    };
    let refusals = within.values().filter_map(|steps| steps.iter().find_map(|&it| Some((steps, it, fault(it)?))));
    let refusals: Vec<_> = refusals.take(limits::DIAGNOSTICS + 1).collect();
    // After another error, some rules of a recursion may be missing.
    let rewrites = if report.failures() == 0 { REWRITES } else { 0 };
    for (place, &(steps, first, ref message)) in refusals.iter().enumerate() {
        let rewritten = advisor.errors_of.filter(|_| place < rewrites).and_then(|errors_of| {
            let obstacles: Vec<_> = steps.iter().copied().filter(|step| fault(step).is_some()).collect();
            let is_unrelated = |error: &String| error != message && refusals.iter().any(|other| other.2 == *error);
            let passes = &|text| errors_of(text).iter().all(is_unrelated);
            advisor.rewritten(&strata[index[first.head]].relations, &obstacles, passes)
        });
        let advice = rewritten.unwrap_or_else(|| advisor.general(first, &relations[first.head]));
        report.add(cycle::error(&cycle::shortest(first, steps), message, &advice, relations));
    }
    strata
}

/// Why this dependency cannot be part of a recursion.
fn obstacle(dependency: &Dependency, head: &Relation) -> Option<String> {
    match (dependency.usage, head.aggregate.map(|aggregate| aggregate.function)) {
        (ReadKind::Negated, _) => Some("a negation".to_owned()),
        (ReadKind::Aggregated, _) => Some("an aggregate".to_owned()),
        (ReadKind::Called, _) => Some("a function".to_owned()),
        (ReadKind::Observed, _) => Some("`debug_delta`".to_owned()),
        (ReadKind::Positive, None | Some(Fold::Min | Fold::Max)) => None,
        (ReadKind::Positive, Some(function)) => Some(format!("the `{function}` in its head")),
    }
}
