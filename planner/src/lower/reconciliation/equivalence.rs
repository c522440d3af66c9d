//! `eqrel`, stored as one row for each value: the value, and the label of its class.
//!
//! Values are numbered as they arrive, and a class has the least number among them as its label. So a class that grows
//! keeps its label, and only its new pairs are joined again.

use draupnir_cursors::Merge;
use draupnir_ir::{Column, Comparison, Expr, Fold, Functor, Kind, Literal, Rule, VariableId};

use super::Reconciler;
use crate::rules::{ANY, apply, as_terms, column, holds, integer, lacks, less, rule_over};
use crate::{FlowId, Task};

impl Reconciler<'_, '_> {
    /// Names some variables: first those that stand for values, and then those that stand for numbers.
    fn variables(&self, values: &[&str], numbers: &[&str]) -> Vec<Column> {
        let values = values.iter().map(|name| column(name, self.declared.columns[0].kind));
        values.chain(numbers.iter().map(|name| column(name, Kind::Number))).collect()
    }

    /// Adds the steps that find which classes the candidate `pairs` unite, and gives the rules that label them anew.
    /// The stratum `is_timed` if one of its rules reads the round.
    pub(super) fn unite(&mut self, pairs: FlowId, classes: FlowId, numbers: FlowId, is_timed: bool) -> Vec<Rule> {
        let variables = self.variables(&["x", "y"], &["a", "b", "l", "m"]);
        let [x, y, a, b, l, m] = [0, 1, 2, 3, 4, 5];
        let rule = |head, terms: &[VariableId], body: &[Literal]| {
            rule_over(&variables, self.declared.span, head, as_terms(terms), body.to_vec())
        };
        let ends = || [holds(pairs, &[x, ANY]), holds(pairs, &[ANY, x])];

        let new = self.add_scratch("new", self.declared.columns[..1].to_vec(), Merge::Distinct);
        self.add_step(new, &ends().map(|end| rule(new, &[x], &[end, lacks(numbers, &[x, ANY])])));
        // Which class is labelled anew shows only to a rule that reads the round, and then the numbers must be fixed.
        self.rules.builder.append_numbered(new, usize::from(!is_timed), numbers);

        let labels = self.add_scratch("labels", self.rules.builder.columns(classes).to_vec(), Merge::Min);
        let [left, right] = ends().map(|end| rule(labels, &[x, l], &[end, holds(classes, &[x, l])]));
        self.add_step(labels, &[left, right, rule(labels, &[x, l], &[holds(new, &[x]), holds(numbers, &[x, l])])]);

        let links = self.add_scratch("links", vec![column("number", Kind::Number); 2], Merge::Distinct);
        let apart = Literal::Compare(Comparison::NotEqual, Expr::Variable(a), Expr::Variable(b));
        let linked = [holds(pairs, &[x, y]), holds(labels, &[x, a]), holds(labels, &[y, b]), apart];
        self.add_step(links, &[[a, b], [b, a]].map(|link| rule(links, &link, &linked)));

        // Hooking a label to that of a neighbour, and skipping to a label's label, take logarithmically many rounds.
        let least = self.add_scratch("least", vec![column("number", Kind::Number); 2], Merge::Min);
        let rules = [
            rule(least, &[a, a], &[holds(links, &[a, ANY])]),
            rule(least, &[a, b], &[holds(links, &[a, b])]),
            rule(least, &[a, m], &[holds(least, &[a, l]), holds(least, &[l, m])]),
            rule(least, &[l, m], &[holds(least, &[a, l]), holds(links, &[a, b]), holds(least, &[b, m])]),
        ];
        self.add_step(least, &rules);

        let relabelled = |from| rule(classes, &[x, m], &[holds(from, &[x, l]), holds(least, &[l, m]), less(m, l)]);
        vec![rule(classes, &[x, l], &[holds(labels, &[x, l])]), relabelled(labels), relabelled(classes)]
    }

    /// The task that adds the square of the size of each class to `count`.
    pub(super) fn count_pairs(&mut self, classes: FlowId, count: FlowId) -> Task {
        let name = format!("{}:sizes", self.declared.name);
        let sizes = self.rules.builder.add_fold(name, vec![column("number", Kind::Number)], Fold::Count, Kind::Number);
        self.rules.builder.growing.insert(sizes);
        let variables = self.variables(&["x"], &["l", "n"]);
        let [x, l, n] = [0, 1, 2];
        let span = self.declared.span;
        let mut task =
            |head, terms, atom| self.rules.task_at_barrier(&rule_over(&variables, span, head, terms, vec![atom]));
        let members = task(sizes, vec![Expr::Variable(l), integer(Kind::Number, 1)], holds(classes, &[x, l]));
        let square = apply(Functor::Multiply, Kind::Number, as_terms(&[n, n]), span);
        Task { prelude: vec![members.query], ..task(count, vec![square], holds(sizes, &[l, n])) }
    }
}
