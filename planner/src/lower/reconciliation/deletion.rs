//! Subsumption and lattices, in which a new tuple can take the place of an older one.

use draupnir_ir::{Call, Comparison, Expr, Functor, Kind, Literal, RelationId, Rule, Subsumption};

use crate::lower::Lowering;
use crate::lower::body::apply;
use crate::lower::expand::View;
use crate::lower::sketch::{ANY, Sketch, holds, lacks};
use crate::rewrite::compared;
use crate::{Action, FlowId, Reconciliation, Stratum};

impl Lowering<'_> {
    /// Adds the steps that drop dominated candidates, and gives the rules that add the others and delete what they
    /// dominate.
    pub(super) fn subsume(
        &mut self,
        relation: RelationId,
        candidates: FlowId,
        [rows, dead]: [FlowId; 2],
        reconciliation: &mut Reconciliation,
    ) -> Vec<Rule> {
        let mut clauses: Vec<Subsumption> =
            self.subsumptions_of[relation].iter().map(|&clause| clause.clone()).collect();
        let mut sketch = Sketch::new(self.program.relations[relation].span);
        let row = sketch.row(&self.graph.flows[relation]);
        let [new, dominated, survivors] = ["new", "dominated", "survivors"].map(|name| self.add_like(relation, name));
        self.add_step(reconciliation, new, &[sketch.rule(new, &row, [holds(candidates, &row), lacks(rows, &row)])]);
        // Further atoms of the relation itself see the new tuples too.
        let mut seen = None;
        for literal in clauses.iter_mut().flat_map(|clause| &mut clause.body[2..]) {
            match literal {
                Literal::Atom(atom) if atom.relation == relation => {
                    atom.relation = *seen.get_or_insert_with(|| self.add_like(relation, "seen"));
                }
                _ => {}
            }
        }
        if let Some(seen) = seen {
            self.add_step(
                reconciliation,
                seen,
                &[new, relation].map(|part| sketch.rule(seen, &row, [holds(part, &row)])),
            );
        }
        let among_new = clauses.iter().flat_map(|clause| between_different(over(clause, dominated, [new, new])));
        let by_older = clauses.iter().map(|clause| over(clause, dominated, [new, relation]));
        self.add_step(reconciliation, dominated, &among_new.chain(by_older).collect::<Vec<_>>());
        self.add_step(
            reconciliation,
            survivors,
            &[sketch.rule(survivors, &row, [holds(new, &row), lacks(dominated, &row)])],
        );
        let deletions = clauses.iter().map(|clause| over(clause, dead, [relation, survivors]));
        deletions.chain([sketch.rule(rows, &row, [holds(survivors, &row)])]).collect()
    }

    /// Adds the rounds that delete a tuple once a subsumption's body comes to hold for it. A reconciliation sees only the pairs
    /// with a new tuple in them, but a body that reads its own recursion may hold only in a later round.
    pub(in crate::lower) fn subsume_later(&mut self, relation: RelationId, stratum: &mut Stratum) {
        let Some(&View::Live { dead, .. }) = self.views.get(&relation) else { return };
        let first = stratum.rounds.len();
        for clause in self.subsumptions_of[relation].clone() {
            let is_growing = |it: &Literal| matches!(it, Literal::Atom(atom) if self.members.contains(&atom.relation));
            let rest = self.expand(&Rule { body: clause.body[2..].to_vec(), ..clause.clone() }, None).into_owned();
            if rest.body.iter().any(is_growing) {
                for rule in between_different(Rule { head: dead, ..clause.clone() }) {
                    self.rule(&self.expand(&rule, None), dead, stratum, false);
                }
            }
        }
        stratum.rounds[first..].iter_mut().for_each(|task| task.observes = true);
    }

    /// Adds the step that joins the values of each key that has a candidate, and gives the rules that put the result in
    /// place of the older tuple.
    pub(super) fn join_lattice(
        &mut self,
        relation: RelationId,
        [rows, dead]: [FlowId; 2],
        reconciliation: &mut Reconciliation,
    ) -> Vec<Rule> {
        let declared = &self.program.relations[relation];
        let (joins, mut sketch) = (&declared.traits.lattice_joins, Sketch::new(declared.span));
        let (row, key_len) = (sketch.row(&self.graph.flows[relation]), declared.columns.len() - joins.len());
        let key = [&row[..key_len], &vec![ANY; joins.len()]].concat();
        let (items, candidates) = (self.add_like(relation, "items"), reconciliation.candidates);
        let older = sketch.rule(items, &row, [holds(candidates, &key), holds(relation, &row)]);
        self.add_step(reconciliation, items, &[sketch.rule(items, &row, [holds(candidates, &row)]), older]);
        let join = |(&functor, &value): (&usize, &usize)| {
            apply(
                Functor::User(functor),
                declared.columns[value].kind,
                [0, 1].map(Expr::Variable).into(),
                declared.span,
            )
        };
        let action = Action::Join(joins.iter().zip(&row[key_len..]).map(join).collect());
        let joined = self.add_pass(items, key_len, action, declared.columns.clone());
        let replaced = [holds(joined, &key), holds(relation, &row), lacks(joined, &row)];
        vec![sketch.rule(dead, &row, replaced), sketch.rule(rows, &row, [holds(joined, &row)])]
    }
}

/// The rule that gives `head` the rows of one flow that a row of another dominates.
fn over(clause: &Subsumption, head: FlowId, flows: [FlowId; 2]) -> Rule {
    let mut rule = Rule { head, ..clause.clone() };
    for (literal, flow) in rule.body.iter_mut().zip(flows) {
        if let Literal::Atom(atom) = literal {
            atom.relation = flow;
        }
    }
    rule
}

/// Rules that together say what such a rule does of two different rows: one for each column in which they can differ.
fn between_different(rule: Rule) -> Vec<Rule> {
    let mut columns = compared(&rule);
    columns.retain(|[one, other]| one != other);
    let is_strict = |literal: &Literal| {
        let Literal::Compare(comparison @ (Comparison::Less | Comparison::NotEqual), left, right) = literal else {
            return false;
        };
        let of_column = |pair: &[Expr; 2]| pair.contains(left) && pair.contains(right) && left != right;
        // A NaN differs from itself.
        (*comparison == Comparison::Less || left.kind(&rule.variables) != Kind::Float) && columns.iter().any(of_column)
    };
    if rule.body.iter().any(is_strict) {
        return vec![rule];
    }
    let bits = |term: Expr| match term.kind(&rule.variables) {
        operand @ Kind::Float => {
            let (functor, arguments) = (Functor::Reinterpret, vec![term]);
            Expr::Call(Box::new(Call::new(functor, [operand, Kind::Unsigned], arguments, rule.span)))
        }
        _ => term,
    };
    let differing = |[one, other]: [Expr; 2]| {
        let mut rule = rule.clone();
        rule.body.push(Literal::Compare(Comparison::NotEqual, bits(one), bits(other)));
        rule
    };
    columns.into_iter().map(differing).collect()
}
