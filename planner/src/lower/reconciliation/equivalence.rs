//! `eqrel`, stored as one row for each value: the value, and the label of its class.
//!
//! Values are numbered as they arrive, and a class has the least number among them as its label. So a class that grows
//! keeps its label, and only its new pairs are joined again.

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Constant, Expr, Fold, Functor, Kind, Literal, RelationId, Rule};

use crate::lower::Lowering;
use crate::lower::body::apply;
use crate::lower::expand::View;
use crate::lower::numbering::number_column;
use crate::lower::sketch::{ANY, Sketch, holds, lacks};
use crate::{Action, FlowId, OrderedGroups, Reconciliation, Task};

impl Lowering<'_> {
    /// Adds the flow of the labels, and after it that of the numbers.
    pub(super) fn add_classes(&mut self, relation: RelationId) -> [FlowId; 2] {
        let columns = vec![self.graph.flows[relation].columns[0].clone(), number_column()];
        let classes = self.add_scratch(relation, "classes", columns.clone(), Merge::Min);
        self.views.insert(relation, View::Classes(classes));
        [classes, self.add_scratch(relation, "numbers", columns, Merge::Distinct)]
    }

    /// Adds the steps that find which classes the candidates unite, and gives the rules that label them anew.
    pub(super) fn unite(
        &mut self,
        relation: RelationId,
        classes: FlowId,
        reconciliation: &mut Reconciliation,
    ) -> Vec<Rule> {
        let (declared, pairs, numbers) = (&self.program.relations[relation], reconciliation.candidates, classes + 1);
        let (value, mut sketch) = (declared.columns[0].clone(), Sketch::new(declared.span));
        let [x, y] = ["x", "y"].map(|name| sketch.variable(name, value.kind));
        let [a, b, l, m] = ["a", "b", "l", "m"].map(|name| sketch.variable(name, Kind::Number));
        let ends = || [holds(pairs, &[x, ANY]), holds(pairs, &[ANY, x])];

        let new = self.add_scratch(relation, "new", vec![value.clone()], Merge::Distinct);
        self.add_step(reconciliation, new, &ends().map(|end| sketch.rule(new, &[x], [end, lacks(numbers, &[x, ANY])])));
        // Which class is labelled anew shows only to a rule that reads the round, and then the numbers must be fixed.
        let key_len = usize::from(self.clock.is_none());
        self.graph.ordered_groups.insert(new, OrderedGroups { key_len, action: Action::Append, target: numbers });

        let labels = self.add_scratch(relation, "labels", vec![value, number_column()], Merge::Min);
        let mut rules = ends().map(|end| sketch.rule(labels, &[x, l], [end, holds(classes, &[x, l])])).to_vec();
        rules.push(sketch.rule(labels, &[x, l], [holds(new, &[x]), holds(numbers, &[x, l])]));
        self.add_step(reconciliation, labels, &rules);

        let links = self.add_scratch(relation, "links", vec![number_column(); 2], Merge::Distinct);
        let apart = Literal::Compare(Comparison::NotEqual, Expr::Variable(a), Expr::Variable(b));
        let linked = [holds(pairs, &[x, y]), holds(labels, &[x, a]), holds(labels, &[y, b]), apart];
        self.add_step(reconciliation, links, &[[a, b], [b, a]].map(|link| sketch.rule(links, &link, linked.clone())));

        // Hooking a label to that of a neighbour, and skipping to a label's label, take logarithmically many rounds.
        let least = self.add_scratch(relation, "least", vec![number_column(); 2], Merge::Min);
        let rules = [
            sketch.rule(least, &[a, a], [holds(links, &[a, ANY])]),
            sketch.rule(least, &[a, b], [holds(links, &[a, b])]),
            sketch.rule(least, &[a, m], [holds(least, &[a, l]), holds(least, &[l, m])]),
            sketch.rule(least, &[l, m], [holds(least, &[a, l]), holds(links, &[a, b]), holds(least, &[b, m])]),
        ];
        self.add_step(reconciliation, least, &rules);

        let relabelled =
            |from| sketch.rule(classes, &[x, m], [holds(from, &[x, l]), holds(least, &[l, m]), less(m, l)]);
        vec![sketch.rule(classes, &[x, l], [holds(labels, &[x, l])]), relabelled(labels), relabelled(classes)]
    }

    /// The task that adds the square of the size of each class to `count`.
    pub(super) fn count_pairs(&mut self, relation: RelationId, classes: FlowId, count: FlowId) -> Task {
        let declared = &self.program.relations[relation];
        let sizes = self.add_fold(format!("{}:sizes", declared.name), vec![number_column()], Fold::Count, Kind::Number);
        self.growing.insert(sizes);
        let mut sketch = Sketch::new(declared.span);
        let x = sketch.variable("x", declared.columns[0].kind);
        let [l, n] = ["l", "n"].map(|name| sketch.variable(name, Kind::Number));
        let terms = vec![Expr::Variable(l), Expr::Constant(Constant::Number(1))];
        let members = self.task_at_barrier(&Rule { terms, ..sketch.rule(sizes, &[], [holds(classes, &[x, l])]) });
        let terms = vec![apply(Functor::Multiply, Kind::Number, vec![Expr::Variable(n); 2], declared.span)];
        let squares = self.task_at_barrier(&Rule { terms, ..sketch.rule(count, &[], [holds(sizes, &[l, n])]) });
        Task { prelude: vec![members.query], ..squares }
    }
}

fn less(one: usize, other: usize) -> Literal {
    Literal::Compare(Comparison::Less, Expr::Variable(one), Expr::Variable(other))
}
