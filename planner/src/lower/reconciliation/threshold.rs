//! A subsumption that compares one column of integers, and otherwise only asks something of the dominating tuple.
//!
//! The best value among the tuples of a key that can dominate is then a [`Threshold`], and a tuple of that key is dominated
//! exactly if it is worse. So no two tuples are joined, and the dead ones need no list. Any candidate may count towards a
//! threshold, since one that does not live is worse than one that does.

use std::collections::HashSet;

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Expr, Kind, Literal, Rule, Subsumption, VariableId};

use super::Reconciler;
use crate::inspect::{as_variable, calls_volatile, relations_in, variables_in};
use crate::lower::liveness::Threshold;
use crate::lower::task::Body;
use crate::rewrite::compared;
use crate::rules::{as_terms, holds, rule_over};
use crate::{Atom, FlowId, Task};

/// The parts of a clause that has a threshold.
struct Ranking {
    /// The columns in which the two tuples agree.
    key: Vec<usize>,
    /// The column that is compared, and which of its values is the best.
    column: usize,
    merge: Merge,
    /// The variables of the dominating tuple, and what the clause asks of them.
    dominating: Vec<VariableId>,
    conditions: Vec<Literal>,
}

impl Ranking {
    fn of(clause: &Subsumption, arity: usize) -> Option<Self> {
        let variables = |[one, other]: &[Expr; 2]| Some([as_variable(one)?, as_variable(other)?]);
        let pairs: Vec<[VariableId; 2]> = compared(clause).iter().map(variables).collect::<Option<_>>()?;
        let (key, others): (Vec<usize>, Vec<usize>) = (0..pairs.len()).partition(|&at| pairs[at][0] == pairs[at][1]);
        if pairs.len() != arity || HashSet::<_>::from_iter(pairs.iter().flatten()).len() != arity + others.len() {
            return None;
        }
        let names_dominated = |literal: &Literal| {
            variables_in(std::slice::from_ref(literal)).iter().any(|&it| others.iter().any(|&at| pairs[at][0] == it))
        };
        let (comparisons, conditions): (Vec<_>, Vec<_>) = clause.body[2..].iter().cloned().partition(names_dominated);
        let [Literal::Compare(comparison, less, greater)] = &comparisons[..] else { return None };
        let sides = [as_variable(less)?, as_variable(greater)?];
        let column = pairs.iter().position(|&[one, other]| sides == [one, other] || sides == [other, one])?;
        // Two different tuples have different values, if those are all that they can differ in.
        let is_strict =
            *comparison == Comparison::Less || (*comparison == Comparison::LessOrEqual && others.len() == 1);
        let is_integer = matches!(clause.variables[sides[0]].kind, Kind::Number | Kind::Unsigned);
        // Asking of other tuples than the clause does must neither hide an error nor make one.
        let is_sure = !calls_volatile(clause) && conditions.iter().all(|it| !it.can_fail() && !it.may_overflow());
        let merge = if sides[0] == pairs[column][1] { Merge::Min } else { Merge::Max };
        let dominating = pairs.iter().map(|pair| pair[1]).collect();
        (is_strict && is_integer && is_sure).then_some(Self { key, column, merge, dominating, conditions })
    }
}

impl Reconciler<'_, '_> {
    /// Adds the flow of the relation's threshold, if it has one clause, and that asks nothing of its own recursion.
    pub(super) fn add_threshold(&mut self) -> Option<Threshold> {
        let [clause] = &self.clauses()[..] else { return None };
        let Ranking { key, column, merge, conditions, .. } = Ranking::of(clause, self.row.len())?;
        let own = || self.rules.program.strata.iter().find(|stratum| stratum.relations.contains(&self.relation));
        if relations_in(&conditions).iter().any(|read| own().is_none_or(|own| own.relations.contains(read))) {
            return None;
        }
        let columns = key.iter().chain([&column]).map(|&at| self.declared.columns[at].clone()).collect();
        Some(Threshold { flow: self.add_scratch("threshold", columns, merge), key, column })
    }

    /// Adds the step that finds the threshold among the candidates alone, and to `tasks` the one that adds the candidates which
    /// neither threshold excludes. It gives the rule that moves the relation's threshold.
    pub(super) fn subsume_by_threshold(
        &mut self,
        candidates: FlowId,
        rows: FlowId,
        threshold: &Threshold,
        tasks: &mut Vec<Task>,
    ) -> Vec<Rule> {
        let clause = self.clauses().remove(0);
        let Ranking { merge, dominating, conditions, .. } =
            Ranking::of(&clause, self.row.len()).expect("the clause that the threshold was made for");
        let columns = self.rules.builder.columns(threshold.flow).to_vec();
        let best = Threshold { flow: self.add_scratch("best", columns.clone(), merge), ..threshold.clone() };
        let terms = best.key.iter().chain([&best.column]).map(|&at| Expr::Variable(dominating[at])).collect();
        let body = [holds(candidates, &dominating)].into_iter().chain(conditions).collect();
        self.add_step(best.flow, &[Rule { head: best.flow, terms, body, ..clause }]);

        let Rule { variables, terms, span, .. } = self.rule(rows, []);
        let mut task = self.rules.start_task(&variables, span);
        let candidate = Atom::over(candidates, &self.row);
        let conditions = [&best, threshold].into_iter().flat_map(|it| it.admits(&mut task, &candidate)).collect();
        let query = task.query(Body { atoms: vec![candidate], conditions }, rows, &terms);
        tasks.push(task.finish(query));

        let row = Vec::from_iter(0..columns.len());
        vec![rule_over(&columns, span, threshold.flow, as_terms(&row), vec![holds(best.flow, &row)])]
    }
}
