//! The join orders that a program proposes, which the search for a plan looks up by the flows of its query.

use std::collections::HashMap;

use draupnir_ir::RelationId;
use serde::{Deserialize, Serialize};

use crate::FlowId;

/// The orders, by their ascending flows.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(crate) struct JoinHints(HashMap<Vec<FlowId>, Vec<Vec<FlowId>>>);

impl JoinHints {
    pub fn new(orders: &[Vec<RelationId>]) -> Self {
        let mut hints = HashMap::<_, Vec<_>>::new();
        for order in orders.iter().filter(|order| !order.is_empty()) {
            let known = hints.entry(Self::key(order.iter().copied())).or_default();
            known.extend((!known.contains(order)).then(|| order.clone()));
        }
        Self(hints)
    }

    /// The orders of exactly these flows.
    pub fn of(&self, flows: impl Iterator<Item = FlowId>) -> &[Vec<FlowId>] {
        self.0.get(&Self::key(flows)).map_or(&[], |orders| orders)
    }

    fn key(flows: impl Iterator<Item = FlowId>) -> Vec<FlowId> {
        let mut key = Vec::from_iter(flows);
        key.sort_unstable();
        key
    }
}
