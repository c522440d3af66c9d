//! Queries that start from the rows of their own round, so that their pipelines can stay open from round to round.

use draupnir_cursors::Version;

use crate::{FlowId, Graph, Query};

impl Query {
    /// The query with a delta that a [sliced](crate::PlanShape::Sliced) plan can scan, if it has one. Some flows `change` from
    /// round to round. Those that live for less than a round are transient, and all their rows are their delta.
    ///
    /// There is none for sums that have to be checked, or that would need a flow which changes to be projected.
    pub fn driven(
        &self,
        graph: &Graph,
        changes: impl Fn(FlowId) -> bool,
        is_transient: impl Fn(FlowId) -> bool,
    ) -> Option<Self> {
        if self.is_exact() {
            let changing: Vec<_> = self.all_atoms().filter(|atom| changes(atom.flow)).collect();
            let is_whole = matches!(changing[..], [only] if only.terms.len() == graph.flows[only.flow].columns.len());
            if !is_whole || self.may_overflow() || self.splits_floats() {
                return None;
            }
        }
        let has_delta = |query: &Self| query.atoms.iter().any(|atom| atom.version == Version::New);
        let mut driven = self.clone();
        if !has_delta(self) {
            driven.atoms.iter_mut().filter(|atom| is_transient(atom.flow)).for_each(|atom| atom.version = Version::New);
        }
        Some(driven).filter(has_delta)
    }
}
