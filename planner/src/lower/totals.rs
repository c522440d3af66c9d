//! Relations whose head sums, counts or takes a mean.

use draupnir_ir::{self as ir, Fold, Kind, RelationId, Rule, Span, WordSize};

use super::aggregate::merge_of;
use super::body::{self, Draft};
use super::{Lowering, layout};
use crate::Task;
use crate::query::{Atom, Condition, Finish};

impl Lowering<'_> {
    /// The tasks of a relation whose head sums, counts or takes a mean.
    pub(super) fn total(&mut self, relation: RelationId, aggregate: ir::HeadAggregate, rules: &[&Rule]) -> Vec<Task> {
        let (plain, mut items): (Vec<&Rule>, Vec<&Rule>) = rules.iter().partition(|rule| !rule.aggregated);
        let declared = &self.program.relations[relation];
        let copy;
        if !(plain.is_empty() && declared.inputs.is_empty() && declared.facts.is_empty()) {
            // These form one set first, so that a tuple that is given twice is one item.
            let set = self.plain_rows(relation, &plain);
            copy = self.copy_rule(relation, set);
            items.push(&copy);
        }
        let kind = declared.columns[aggregate.column].kind;
        if kind == Kind::Float || self.program.word_size == WordSize::Bits32 {
            return vec![self.rounded_total(relation, aggregate, &items, declared.span)];
        }
        layout::fold_last(&mut self.graph.flows[relation], aggregate.column, merge_of(aggregate.function, kind));
        items.iter().map(|rule| self.task(rule, relation, &[])).collect()
    }

    /// Sums in a flow of its own, floats exactly and in buckets, and gives the task that rounds or wraps each group.
    fn rounded_total(&mut self, relation: RelationId, fold: ir::HeadAggregate, items: &[&Rule], span: Span) -> Task {
        let declared = &self.program.relations[relation];
        let mut key = declared.columns.clone();
        let kind = key.remove(fold.column).kind;
        let buckets = self.add_fold(format!("{}:buckets", declared.name), key, fold.function, kind);
        let lower = |this: &mut Self, rule: &Rule| {
            let mut draft = Draft::new(rule.variables.clone(), rule.span);
            let body = this.items(&mut draft, &rule.body, Vec::new());
            let mut key = rule.terms.clone();
            let value = key.remove(fold.column);
            let query = this.fold_query(&mut draft, body, buckets, key, fold.function, value);
            draft.task(query)
        };
        let tasks = items.iter().map(|rule| self.with_fallback(|this| lower(this, rule))).collect();
        self.add_stratum(buckets, tasks);

        let Rule { variables, terms, .. } = self.copy_rule(relation, buckets);
        let groups = Atom::over(buckets, (0..terms.len()).filter(|&column| column != fold.column));
        let finish = match (fold.function, kind) {
            (Fold::Mean, _) => Finish::Mean,
            (_, Kind::Float) => Finish::FloatSum,
            _ => Finish::or_zero(kind),
        };
        let (mut draft, mut body) = (Draft::new(variables, span), body::Body::default());
        let result = self.before_narrowing(&mut draft, &mut body, fold.column);
        body.conditions.push(Condition::Lookup { atom: groups.clone(), result, finish });
        body.atoms.push(groups);
        let query = draft.query(body, relation, &self.graph.flows[relation], terms);
        draft.task(query)
    }
}
