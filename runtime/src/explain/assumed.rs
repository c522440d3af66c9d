//! Sizes for a run that has not happened: from the lengths of the input files where they exist, and else a guess.

use draupnir_cursors::Version;
use draupnir_planner::{FlowId, Graph, Index, Promise, Spread, Statistics};

use crate::choice;
use crate::resources::{Resources, data_limit};

/// The part of a growing flow that is taken to be its delta, as in a recursion of twenty equal rounds.
const DELTA_SHARE: f64 = 0.05;

pub(super) struct AssumedStatistics<'a> {
    graph: &'a Graph,
    pub room: usize,
    pub rows: Vec<f64>,
    /// For each flow its data operators, each with its node.
    pub operators: Vec<Vec<(Index, Promise, usize)>>,
}

impl<'a> AssumedStatistics<'a> {
    pub fn new(graph: &'a Graph, resources: &Resources) -> Self {
        let rows = vec![1.0; graph.flows.len()];
        let operators = vec![Vec::new(); graph.flows.len()];
        Self { graph, room: choice::room(data_limit(resources), 0), rows, operators }
    }

    /// The node of the data operator that receives a flow.
    pub fn receiver(&self, flow: FlowId) -> usize {
        self.operators[flow][0].2
    }
}

impl Statistics for AssumedStatistics<'_> {
    fn flows(&self) -> usize {
        self.graph.flows.len()
    }

    fn rows(&self, flow: FlowId, version: Version) -> f64 {
        self.rows[flow] * if version == Version::New { DELTA_SHARE } else { 1.0 }
    }

    /// Each key is taken to have three rows, unless all columns are given.
    fn spread(&self, flow: FlowId, version: Version, columns: &[usize]) -> Spread {
        let crowd = if columns.len() == self.graph.flows[flow].order.len() { 1.0 } else { 3.0 };
        Spread { distinct: self.rows(flow, version) / crowd, crowd }
    }

    fn indexes(&self, flow: FlowId) -> Vec<(Index, Promise)> {
        let lasting = self.operators[flow].iter().filter(|(index, ..)| !index.delta_only);
        lasting.map(|(index, promise, _)| (index.clone(), *promise)).collect()
    }

    fn fits(&self, flow: FlowId, version: Version) -> bool {
        choice::likely_fits(self.rows(flow, version), self.graph.flows[flow].order.len(), self.room)
    }
}
