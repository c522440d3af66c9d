//! Finds the columns whose values are mere names.
//!
//! A *domain* is a set of columns that values flow between. If rules only ever test its values for equality with each
//! other, any one-to-one renumbering of them gives the same result, and dense numbers are far cheaper than sparse ones.

use draupnir_cursors::Merge;
use draupnir_ir::{Comparison, Expr, Kind};
use petgraph::unionfind::UnionFind;

use crate::inspect::as_variable;
use crate::sort::sort_by_key;
use crate::{Condition, FlowId, Graph, GroupAction, Query};

/// Columns of names, among which are some of a recursion. Each is a flow and one of its columns.
pub type NameDomain = Vec<(FlowId, usize)>;

/// The element whose set holds all columns and variables whose values mean something.
const MEANINGFUL: usize = 0;

/// Adds some elements, each in a set of its own, and gives them.
fn add_elements(sets: &mut UnionFind<usize>, count: usize) -> Vec<usize> {
    (0..count).map(|_| sets.new_set()).collect()
}

impl Graph {
    /// The domains that may be renumbered, and that are worth it if their values are sparse.
    pub fn domains(&self) -> Vec<NameDomain> {
        let mut sets = UnionFind::new(MEANINGFUL + 1);
        let columns: Vec<_> = self.flows.iter().map(|flow| add_elements(&mut sets, flow.columns.len())).collect();
        let mut meaningful: Vec<usize> = Vec::new();
        for (flow, own) in self.flows.iter().zip(&columns) {
            let folded = flow.order.last().filter(|_| flow.merge.is_some_and(|merge| merge != Merge::Distinct));
            meaningful.extend(folded.map(|&at| own[at]));
            meaningful.extend((0..own.len()).filter(|&at| flow.columns[at].kind == Kind::Float).map(|at| own[at]));
        }
        for (&source, operator) in &self.ordered_groups {
            meaningful.extend(columns[source].iter().chain(&columns[operator.target]));
            if let GroupAction::Apply(call) = &operator.action {
                call.reads().for_each(|read| meaningful.extend(&columns[read.flow]));
            }
        }
        let mut is_recursive = vec![false; self.flows.len()];
        for stratum in &self.strata {
            stratum.clock.inspect(|&clock| meaningful.extend(&columns[clock]));
            stratum.members.iter().for_each(|&member| is_recursive[member] |= !stratum.rounds.is_empty());
            stratum.queries().into_iter().for_each(|query| self.follow_values(query, &columns, &mut sets));
        }
        meaningful.into_iter().for_each(|element| _ = sets.union(element, MEANINGFUL));
        let stored = self.flows.iter().enumerate().flat_map(|(id, flow)| flow.order.iter().map(move |&at| (id, at)));
        let root = |&(id, at): &(FlowId, usize)| sets.find(columns[id][at]);
        let mut names: NameDomain = stored.filter(|column| root(column) != sets.find(MEANINGFUL)).collect();
        sort_by_key(&mut names, |column| (root(column), *column));
        let domains = names.chunk_by(|one, other| root(one) == root(other));
        let mut domains: Vec<NameDomain> =
            domains.filter(|it| it.iter().any(|it| is_recursive[it.0])).map(Vec::from).collect();
        sort_by_key(&mut domains, |domain| domain[0]);
        domains
    }

    /// Unites the variables of a query with the columns that they match. `columns` has the elements of each flow.
    fn follow_values(&self, query: &Query, columns: &[Vec<usize>], sets: &mut UnionFind<usize>) {
        let variables = add_elements(sets, query.variables.len());
        let element = |term: &Expr| as_variable(term).map_or(MEANINGFUL, |variable| variables[variable]);
        for atom in query.all_atoms() {
            atom.terms.iter().for_each(|(at, term)| _ = sets.union(columns[atom.flow][*at], element(term)));
        }
        for (&at, term) in self.flows[query.target].order.iter().zip(&query.output) {
            sets.union(columns[query.target][at], element(term));
        }
        for condition in &query.conditions {
            let meaningful = match condition {
                Condition::Compare(Comparison::Same | Comparison::NotEqual, left, right)
                    if as_variable(left).and(as_variable(right)).is_some() =>
                {
                    sets.union(element(left), element(right));
                    continue;
                }
                Condition::Member { .. } => continue,
                Condition::Lookup { result, finish, .. } => finish.limits().chain([*result]).collect(),
                _ => condition.variables(),
            };
            meaningful.into_iter().for_each(|variable| _ = sets.union(variables[variable], MEANINGFUL));
        }
    }
}
