//! Finds the later strata that can run beside the one whose turn it is.
//!
//! A large program is mostly small strata, each too small to keep the workers busy. Those of one *wave* are planned together,
//! and their indexes, rules and commits run side by side. No stratum of a wave can give an error, so which error a
//! run reports does not depend on the waves.

use draupnir_planner::{FlowId, Graph, Stratum, Task};

use crate::flows::Flows;

/// The strata that are looked at, from the one whose turn it is. With the usual one or two rules each, they fill a batch of
/// plans.
const WINDOW: usize = 48;

/// The rows that the strata of a wave join together. So many take some tens of milliseconds, which keeps the workers busy.
const MOST_ROWS: u64 = 2 << 20;

/// What each stratum of a graph reads.
pub(super) struct Waves<'a> {
    graph: &'a Graph,
    /// For each stratum the flows that it reads, ascending.
    reads: Vec<Vec<FlowId>>,
    /// For each stratum, whether it has been offered to a wave. One that the wave has left out then runs alone.
    was_offered: Vec<bool>,
}

impl<'a> Waves<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut reads = vec![Vec::new(); graph.strata.len()];
        for (flow, readers) in graph.readers.iter().enumerate() {
            readers.iter().for_each(|&reader| reads[reader].push(flow));
        }
        Self { graph, reads, was_offered: vec![false; graph.strata.len()] }
    }

    /// The flows that a stratum reads or fills, ascending.
    pub fn touched(&self, index: usize) -> Vec<FlowId> {
        let mut touched = [&self.reads[index][..], &self.graph.strata[index].members].concat();
        touched.sort_unstable();
        touched.dedup();
        touched
    }

    /// The strata that may form a wave with one, or none if that must run alone.
    pub fn starting_at(&mut self, flows: &Flows, first: usize) -> Vec<&'a Stratum> {
        let mut wave = Vec::new();
        let mut rows = 0;
        for index in first..self.graph.strata.len().min(first + WINDOW) {
            let stratum = &self.graph.strata[index];
            let is_ready = || self.reads[index].iter().all(|&flow| flows.states[flow].complete);
            let own = || stratum.once.iter().flat_map(|task| flows.sizes(&task.query)).sum::<u64>();
            if !self.was_offered[index] && is_ready() && self.is_plain(stratum) && rows + own() <= MOST_ROWS {
                rows += own();
                self.was_offered[index] = true;
                wave.push(stratum);
            } else if index == first {
                break;
            }
        }
        wave
    }

    /// Whether a stratum is only some queries, which give no error and whose rows can be foreseen.
    fn is_plain(&self, stratum: &Stratum) -> bool {
        let is_query = |task: &Task| {
            task.prelude.is_empty() && task.tables.is_empty() && task.fallback.is_none() && task.query.is_predictable()
        };
        !stratum.once.is_empty()
            && stratum.once.iter().all(is_query)
            && stratum.rounds.is_empty()
            && stratum.reconciliations.is_empty()
            && stratum.followers.is_empty()
            && !stratum.is_speculative
            && stratum.members.iter().all(|member| {
                !self.graph.ordered_groups.contains_key(member)
                    && !self.graph.flows[*member].merge.is_some_and(|it| it.is_exact())
            })
    }
}
