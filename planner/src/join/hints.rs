//! The join orders that a program proposes. Each is one more candidate, which is costed like those that the search finds.

use super::model::CostModel;
use super::prefix::{Prefix, Scan};
use crate::FlowId;

/// The complete state of each order that is proposed for the flows of a query.
pub(super) fn hinted(model: &CostModel) -> impl Iterator<Item = Prefix> {
    let atoms = &model.query.atoms;
    let orders = model.estimates.graph.join_hints.of(atoms.iter().map(|atom| atom.flow));
    orders.iter().flat_map(|order| {
        let drivers = (0..atoms.len()).filter(|&atom| atoms[atom].flow == order[0]);
        drivers.filter_map(|driver| follow(model, driver, &order[1..]))
    })
}

/// Joins some flows in order. Of several atoms of one flow it takes the cheapest.
fn follow(model: &CostModel, driver: usize, flows: &[FlowId]) -> Option<Prefix> {
    let next = |state: Prefix, &flow: &FlowId| {
        let atoms = state.open_atoms().filter(|&atom| model.query.atoms[atom].flow == flow);
        let joined = atoms.filter_map(|atom| model.join(&state, atom, f64::INFINITY));
        joined.min_by(|one, other| one.cost.total_cmp(&other.cost))
    };
    flows.iter().try_fold(model.scan(driver, Scan::Any), next).map(|state| model.finish(state))
}
