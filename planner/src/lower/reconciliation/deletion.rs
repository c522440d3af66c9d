//! Subsumption and lattices, in which a new tuple can take the place of an older one.

use draupnir_cursors::{End, Merge};
use draupnir_ir::{Comparison, Expr, Functor, Kind, Literal, Rule, Subsumption};

use super::Reconciler;
use crate::inspect::{as_variable, joins_any};
use crate::lower::expand::View;
use crate::rewrite::{compared, extreme_of};
use crate::rules::{apply, as_terms, call, holds};
use crate::{FlowId, GroupAction, Stratum};

impl Reconciler<'_, '_> {
    pub(super) fn clauses(&self) -> Vec<Subsumption> {
        self.subsumptions.iter().map(|&place| self.rules.program.subsumptions[place].clone()).collect()
    }

    /// Adds the steps that drop dominated candidates, and gives the rules that add the others and delete what they
    /// dominate.
    pub(super) fn subsume(&mut self, candidates: FlowId, rows: FlowId, dead: FlowId) -> Vec<Rule> {
        let relation = self.relation;
        let only_best = self.keep_best_symbols(candidates);
        let candidates = only_best.unwrap_or(candidates);
        let [new, dominated, survivors] = ["new", "dominated", "survivors"].map(|name| self.add_like(name));
        self.add_step(new, &[self.rule(new, [self.holds(candidates), self.lacks(rows)])]);
        // Further atoms of the relation itself see the new tuples too.
        let mut clauses = self.clauses();
        if clauses.iter().any(|clause| joins_any(&clause.body[2..], &[relation])) {
            let seen = self.add_like("seen");
            for literal in clauses.iter_mut().flat_map(|clause| &mut clause.body[2..]) {
                match literal {
                    Literal::Atom(atom) if atom.relation == relation => atom.relation = seen,
                    _ => {}
                }
            }
            self.add_step(seen, &[new, relation].map(|part| self.rule(seen, [self.holds(part)])));
        }
        let rest = only_best.is_none().then(|| self.drop_by_pivots(&clauses, new)).flatten().unwrap_or(new);
        let among_new = clauses.iter().flat_map(|clause| between_different(over(clause, dominated, [rest, new])));
        let by_older = clauses.iter().map(|clause| over(clause, dominated, [rest, relation]));
        self.add_step(dominated, &Vec::from_iter(among_new.chain(by_older)));
        self.add_step(survivors, &[self.rule(survivors, [self.holds(rest), self.lacks(dominated)])]);
        let deletions = clauses.iter().map(|clause| over(clause, dead, [relation, survivors]));
        deletions.chain([self.rule(rows, [self.holds(survivors)])]).collect()
    }

    /// If all that the relation does is to keep the least or the greatest symbol of each key, adds the steps that find those
    /// among the candidates, and gives their flow.
    fn keep_best_symbols(&mut self, candidates: FlowId) -> Option<FlowId> {
        let [clause] = &self.clauses()[..] else { return None };
        let (ranked, end) = extreme_of(clause).and(best_symbol(clause))?;
        let best = self.best_of(clause, ranked, end, candidates);
        let kept = self.add_like("best");
        self.add_step(kept, &[self.rule(kept, [best])]);
        Some(kept)
    }

    /// Adds the steps that find the best symbol in the `ranked` column of a flow, for each key that a clause keeps equal. It
    /// gives the atom of those keys and symbols.
    fn best_of(&mut self, clause: &Subsumption, ranked: usize, end: End, rows: FlowId) -> Literal {
        let pairs = compared(clause);
        let mut order: Vec<usize> = self.row.iter().copied().filter(|&at| pairs[at][0] == pairs[at][1]).collect();
        order.push(ranked);
        let columns: Vec<_> = order.iter().map(|&at| self.declared.columns[at].clone()).collect();
        let rivals = self.add_scratch("rivals", columns.clone(), Merge::Distinct);
        self.add_step(rivals, &[Rule { terms: as_terms(&order), ..self.rule(rivals, [self.holds(rows)]) }]);
        holds(self.rules.builder.add_ordered(rivals, order.len() - 1, GroupAction::BestSymbol(end), columns), &order)
    }

    /// If a clause compares a column of symbols, which no index has in order, adds the steps that drop the new rows
    /// that one with the best symbol of their key dominates. It gives the flow of the rest, which alone have to be
    /// compared with all others.
    fn drop_by_pivots(&mut self, clauses: &[Subsumption], new: FlowId) -> Option<FlowId> {
        // Comparing fewer pairs must not hide an error.
        let is_sure = |literal: &Literal| !literal.can_fail() && !literal.may_overflow();
        let clauses = Some(clauses).filter(|all| all.iter().flat_map(|clause| &clause.body).all(is_sure))?;
        let (clause, (ranked, end)) = clauses.iter().find_map(|clause| Some((clause, best_symbol(clause)?)))?;
        let best = self.best_of(clause, ranked, end, new);
        let [pivots, beaten, rest] = ["pivots", "beaten", "rest"].map(|name| self.add_like(name));
        self.add_step(pivots, &[self.rule(pivots, [best, self.holds(new)])]);
        self.add_step(beaten, &between_different(over(clause, beaten, [new, pivots])));
        self.add_step(rest, &[self.rule(rest, [self.holds(new), self.lacks(beaten)])]);
        Some(rest)
    }

    /// Adds the rounds that delete a tuple once a subsumption's body comes to hold for it. A reconciliation sees only
    /// the pairs with a new tuple in them, but a body that reads its own recursion may hold only in a later round.
    pub fn subsume_later(self, stratum: &mut Stratum) {
        let Some(View::Live { dead, .. }) = self.view() else { return };
        for clause in self.clauses() {
            let rest = Rule { body: clause.body[2..].to_vec(), ..clause.clone() };
            if joins_any(&self.rules.expand(&rest, None).body, &stratum.members) {
                let rules = between_different(Rule { head: dead, ..clause });
                rules.iter().for_each(|rule| self.rules.add_observer(rule, None, stratum));
            }
        }
    }

    /// Adds the step that joins the values of each key that has a candidate, and gives the rules that put the result in
    /// place of the older tuple.
    pub(super) fn join_lattice(&mut self, candidates: FlowId, rows: FlowId, dead: FlowId) -> Vec<Rule> {
        let Self { declared, relation, .. } = *self;
        let joins = &declared.traits.lattice_joins;
        let key_len = declared.columns.len() - joins.len();
        let key = self.masked(&|column| column < key_len);
        let items = self.add_like("items");
        let older = self.rule(items, [holds(candidates, &key), self.holds(relation)]);
        self.add_step(items, &[self.rule(items, [self.holds(candidates)]), older]);
        let values = joins.iter().zip(&declared.columns[key_len..]);
        let terms =
            values.map(|(&join, value)| apply(Functor::User(join), value.kind, as_terms(&[0, 1]), declared.span));
        let action = GroupAction::Join(terms.collect());
        let joined = self.rules.builder.add_ordered(items, key_len, action, declared.columns.clone());
        let replaced = [holds(joined, &key), self.holds(relation), self.lacks(joined)];
        vec![self.rule(dead, replaced), self.rule(rows, [self.holds(joined)])]
    }
}

/// The column of symbols that a clause compares, and the end of their order at which one dominates the others.
fn best_symbol(clause: &Subsumption) -> Option<(usize, End)> {
    let pairs = compared(clause);
    clause.body.iter().find_map(|literal| {
        let Literal::Compare(Comparison::Less | Comparison::LessOrEqual, less, greater) = literal else { return None };
        let is_symbol = as_variable(less).is_some_and(|it| clause.variables[it].kind == Kind::Symbol);
        let column =
            pairs.iter().position(|it| is_symbol && less != greater && it.contains(less) && it.contains(greater))?;
        Some((column, if pairs[column][1] == *less { End::Least } else { End::Greatest }))
    })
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
        Kind::Float => call(Functor::Reinterpret, [Kind::Float, Kind::Unsigned], vec![term], rule.span, false),
        _ => term,
    };
    let differing = |[one, other]: [Expr; 2]| {
        let mut rule = rule.clone();
        rule.body.push(Literal::Compare(Comparison::NotEqual, bits(one), bits(other)));
        rule
    };
    columns.into_iter().map(differing).collect()
}
