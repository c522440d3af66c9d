//! Finds the columns whose values are mere names.
//!
//! A *domain* is a set of columns that values flow between. If rules only ever test its values for equality with each
//! other, any one-to-one renumbering of them gives the same result, and dense numbers are far cheaper than sparse ones.

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Expr, Kind};

use crate::query::{Condition, as_variable};
use crate::{Action, FlowId, Graph, Query, Task};

/// Columns of names, among which are some of a recursion. Each is a flow and one of its columns.
pub type Domain = Vec<(FlowId, usize)>;

/// Disjoint sets of columns and variables. The set of element zero holds all whose values mean something.
struct Sets {
    parents: Vec<usize>,
    /// For each flow, the element of its first column.
    firsts: Vec<usize>,
}

const MEANINGFUL: usize = 0;

impl Sets {
    fn add(&mut self, count: usize) -> usize {
        let first = self.parents.len();
        self.parents.extend(first..first + count);
        first
    }

    fn root(&mut self, mut element: usize) -> usize {
        while self.parents[element] != element {
            self.parents[element] = self.parents[self.parents[element]];
            element = self.parents[element];
        }
        element
    }

    fn unite(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.parents[one.max(other)] = one.min(other);
    }

    fn follow(&mut self, graph: &Graph, query: &Query) {
        let first = self.add(query.variables.len());
        let element = |term: &Expr| as_variable(term).map_or(MEANINGFUL, |variable| first + variable);
        let read =
            query.all_atoms().flat_map(|atom| atom.terms.iter().map(|(column, term)| (atom.flow, *column, term)));
        let written = graph.flows[query.target].order.iter().zip(&query.output);
        for (flow, column, term) in read.chain(written.map(|(&column, term)| (query.target, column, term))) {
            self.unite(self.firsts[flow] + column, element(term));
        }
        for condition in &query.conditions {
            let meaningful = match condition {
                Condition::Compare(
                    Comparison::Same | Comparison::NotEqual,
                    left @ Expr::Variable(_),
                    right @ Expr::Variable(_),
                ) => {
                    self.unite(element(left), element(right));
                    continue;
                }
                Condition::Member { .. } | Condition::Lookup { .. } => condition.generated(),
                _ => condition.variables(),
            };
            meaningful.into_iter().for_each(|variable| self.unite(first + variable, MEANINGFUL));
        }
    }
}

impl Graph {
    /// The domains that may be renumbered, and that are worth it if their values are sparse.
    pub fn domains(&self) -> Vec<Domain> {
        let mut sets = Sets { parents: vec![MEANINGFUL], firsts: Vec::new() };
        for flow in &self.flows {
            let first = sets.add(flow.columns.len());
            sets.firsts.push(first);
            let folded = flow.order.last().filter(|_| flow.merge.is_some_and(|merge| merge != Merge::Distinct));
            let floats = (0..flow.columns.len()).filter(|&column| flow.columns[column].kind == Kind::Float);
            floats.chain(folded.copied()).for_each(|column| sets.unite(first + column, MEANINGFUL));
        }
        let ordered = self.ordered_groups.iter().flat_map(|(&source, pass)| [source, pass.target]);
        let applied = self
            .ordered_groups
            .values()
            .filter_map(|it| if let Action::Apply(call) = &it.action { Some(call) } else { None });
        let ordered = ordered.chain(applied.flat_map(|call| call.reads().map(|read| read.flow)));
        for flow in ordered.chain(self.strata.iter().filter_map(|stratum| stratum.clock)) {
            (0..self.flows[flow].columns.len()).for_each(|column| sets.unite(sets.firsts[flow] + column, MEANINGFUL));
        }
        self.strata
            .iter()
            .flat_map(|stratum| stratum.tasks())
            .flat_map(Task::variants)
            .flat_map(Task::queries)
            .for_each(|it| sets.follow(self, it));
        let mut recursive = vec![false; self.flows.len()];
        let recursions = self.strata.iter().filter(|stratum| !stratum.rounds.is_empty());
        recursions.flat_map(|stratum| &stratum.members).for_each(|&member| recursive[member] = true);
        let columns = self.flows.iter().enumerate().flat_map(|(id, flow)| flow.order.iter().map(move |&at| (id, at)));
        let mut columns: Vec<_> = columns.map(|(id, at)| (sets.root(sets.firsts[id] + at), (id, at))).collect();
        columns.sort_unstable();
        let wanted =
            |same: &&[(usize, (FlowId, usize))]| same[0].0 != MEANINGFUL && same.iter().any(|it| recursive[it.1.0]);
        let domains = columns.chunk_by(|one, other| one.0 == other.0).filter(wanted);
        domains.map(|same| same.iter().map(|&(_, column)| column).collect()).collect()
    }
}
