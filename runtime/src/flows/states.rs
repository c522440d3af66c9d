//! The state of each flow, as the scheduler has it or as a rule that runs beside others sees it.

use std::ops::{Index, IndexMut};

use draupnir_planner::FlowId;

use super::FlowState;

/// The flows of the graph, and then the temporaries of the plan that is running.
pub(crate) struct FlowStates<'a> {
    /// In a [fork](super::Flows::fork), the flows of its parent, which no rule changes meanwhile.
    shared: &'a [FlowState],
    own: Vec<FlowState>,
}

impl FlowStates<'_> {
    /// So many flows that are not open.
    pub fn new(count: usize) -> Self {
        Self { shared: &[], own: (0..count).map(|_| FlowState::default()).collect() }
    }

    /// These flows to read, before temporaries of its own.
    pub fn fork(&self) -> FlowStates<'_> {
        assert!(self.shared.is_empty(), "a fork runs one rule");
        FlowStates { shared: &self.own, own: Vec::new() }
    }

    /// The same states, which are not those of a fork.
    pub fn into_own(self) -> FlowStates<'static> {
        assert!(self.shared.is_empty(), "a fork ends with its rule");
        FlowStates { shared: &[], own: self.own }
    }

    /// Whether a flow may only be read.
    pub fn is_shared(&self, flow: FlowId) -> bool {
        flow < self.shared.len()
    }

    pub fn len(&self) -> usize {
        self.shared.len() + self.own.len()
    }

    pub fn push(&mut self, temporary: FlowState) {
        self.own.push(temporary);
    }

    /// Frees the temporaries from one on.
    pub fn truncate(&mut self, first: FlowId) {
        self.own.truncate(first - self.shared.len());
    }
}

impl Index<FlowId> for FlowStates<'_> {
    type Output = FlowState;

    #[inline]
    fn index(&self, flow: FlowId) -> &FlowState {
        self.shared.get(flow).unwrap_or_else(|| &self.own[flow - self.shared.len()])
    }
}

impl IndexMut<FlowId> for FlowStates<'_> {
    #[inline]
    fn index_mut(&mut self, flow: FlowId) -> &mut FlowState {
        &mut self.own[flow.checked_sub(self.shared.len()).expect("a fork changes only its temporaries")]
    }
}
