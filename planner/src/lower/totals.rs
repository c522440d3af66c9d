//! Relations whose head sums, counts or takes a mean.

use std::borrow::Cow;

use draupnir_ir::{HeadAggregate, Kind, RelationId, Rule, WordSize};

use super::body::lower_items;
use super::builder::{finish_of, merge_of};
use super::layout;
use super::rule::{RuleLowering, with_nested_range};
use super::task::{Body, TaskBuilder};
use crate::inspect::has_given_rows;
use crate::rules::copy_rule;
use crate::{Atom, Task};

/// The tasks of such a relation.
pub(super) fn lower(
    lowering: &mut RuleLowering,
    relation: RelationId,
    fold: HeadAggregate,
    rules: &[&Rule],
) -> Vec<Task> {
    let declared = &lowering.program.relations[relation];
    let (mut items, plain): (Vec<_>, Vec<_>) =
        rules.iter().map(|it| lowering.expand(it, None)).partition(|it| it.aggregated);
    if !plain.is_empty() || has_given_rows(declared) {
        // The plain rows form one set first, so that a tuple that is given twice is one item.
        items.push(Cow::Owned(copy_rule(declared, relation, lowering.plain_rows(relation, &plain))));
    }
    let kind = declared.columns[fold.column].kind;
    if kind != Kind::Float && lowering.program.word_size == WordSize::Bits64 {
        layout::fold_last(&mut lowering.builder.graph.flows[relation], fold.column, merge_of(fold.function, kind));
        return items.iter().map(|rule| lowering.task(rule, relation, &[])).collect();
    }

    // Any other total is taken in a flow of its own, and the relation's one task rounds or wraps each group.
    let mut key = declared.columns.clone();
    key.remove(fold.column);
    let buckets = lowering.builder.add_fold(format!("{}:buckets", declared.name), key, fold.function, kind);
    let add_items = |task: &mut TaskBuilder, rule: &Rule| {
        let rule = with_nested_range(task, rule);
        let body = lower_items(task, &rule.body, None);
        let mut key = rule.terms.clone();
        let value = key.remove(fold.column);
        task.fold_query(body, buckets, key, fold.function, value)
    };
    let tasks = items.iter().map(|rule| lowering.with_fallback(rule, &|task| add_items(task, rule))).collect();
    lowering.builder.add_stratum(buckets, tasks);

    let Rule { variables, terms, .. } = copy_rule(declared, relation, buckets);
    let groups = Atom::over(buckets, &Vec::from_iter((0..terms.len()).filter(|&column| column != fold.column)));
    let mut task = lowering.start_task(&variables, declared.span);
    let mut body = Body::of(groups.clone());
    task.read_total(&mut body, groups, fold.column, finish_of(fold.function, kind));
    vec![Task::once(declared.span, task.query(body, relation, &terms))]
}
