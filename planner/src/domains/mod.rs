//! Finds the columns whose values can be replaced by dense numbers, which are far cheaper than sparse ones.
//!
//! A *domain* is a set of columns that values flow between, and that only loads and constants give values to. If rules
//! only test those for equality with each other, any one-to-one renumbering gives the same result. If rules compare
//! them, it must keep their order. For any other use, the graph is [translated](Graph::translated).

mod translation;
mod uses;

use std::collections::HashMap;

use draupnir_cursors::Merge;
use draupnir_ir::Kind;

pub use self::translation::Renumbered;
use self::uses::Uses;
use crate::sort::sort_by_key;
use crate::{Graph, GroupAction, Kernel, NameDomain, Stratum};

impl NameDomain {
    /// Whether the graph has to be [translated](Graph::translated) if it is renumbered.
    pub fn needs_translation(&self) -> bool {
        self.is_decoded || !self.constants.is_empty()
    }

    /// Whether a stratum is like a transitive closure in it, so that its sets may outweigh all that it costs to keep an
    /// order or to translate.
    fn has_closure(&self, graph: &Graph, stratum: &Stratum) -> bool {
        stratum.members.iter().any(|&member| {
            let flow = &graph.flows[member];
            let key = &flow.order[..flow.merge.unwrap_or(Merge::Distinct).key_len(flow.order.len())];
            let is_own = |column: &&usize| self.columns.binary_search(&(member, **column)).is_ok();
            key.iter().filter(is_own).count() > 1
                || stratum.sliced && key.len() > 1 && key.last().filter(is_own).is_some()
        })
    }
}

impl Graph {
    /// The domains that may be renumbered, and that are worth it if their values are sparse.
    pub(crate) fn find_domains(&self) -> Vec<NameDomain> {
        let mut recursion_of = HashMap::new();
        for stratum in self.strata.iter().filter(|stratum| !stratum.rounds.is_empty()) {
            recursion_of.extend(stratum.members.iter().map(|&member| (member, stratum)));
        }
        let mut domains = self.uses().into_domains();
        domains.retain(|domain| {
            let is_free = !domain.is_ordered && !domain.needs_translation();
            let mut recursions: Vec<&Stratum> =
                domain.columns.iter().filter_map(|(flow, _)| recursion_of.get(flow).copied()).collect();
            sort_by_key(&mut recursions, |stratum| stratum.members[0]);
            recursions.dedup_by_key(|stratum| stratum.members[0]);
            recursions.into_iter().any(|stratum| is_free || domain.has_closure(self, stratum))
        });
        sort_by_key(&mut domains, |domain| domain.columns[0]);
        domains
    }

    fn uses(&self) -> Uses<'_> {
        let mut uses = Uses::new(&self.flows);
        for (id, flow) in self.flows.iter().enumerate() {
            match (flow.merge, flow.order.last()) {
                (Some(Merge::Min | Merge::Max), Some(&folded)) => uses.keep_order(id, folded),
                (Some(Merge::Sum { .. } | Merge::By { .. }), Some(&folded)) => uses.keep_values(id, [folded]),
                _ => {}
            }
            uses.keep_values(id, (0..flow.columns.len()).filter(|&at| flow.columns[at].kind == Kind::Float));
        }
        let mut by_value = Vec::from_iter(self.strata.iter().filter_map(|stratum| stratum.clock));
        // A kernel hands the words of its candidates straight to its members.
        for reconciliation in self.strata.iter().flat_map(|stratum| &stratum.reconciliations) {
            match reconciliation.kernel {
                Some(Kernel::Choice { member, .. }) => uses.keep_alike(reconciliation.candidates, member),
                Some(Kernel::Equivalence { classes, .. }) => by_value.extend([reconciliation.candidates, classes]),
                None => {}
            }
        }
        for (&source, operator) in &self.ordered_groups {
            by_value.extend([source, operator.target]);
            if let GroupAction::Apply(call) = &operator.action {
                by_value.extend(call.reads().map(|read| read.flow));
            }
        }
        by_value.into_iter().for_each(|flow| uses.keep_values(flow, 0..self.flows[flow].columns.len()));
        self.strata.iter().flat_map(Stratum::queries).for_each(|query| uses.add_query(query));
        uses
    }
}
