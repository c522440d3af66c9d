//! Runs a [`OrderedGroups`]: all workers sort the rows of a flow by group and value, and then each takes a range of groups.

mod actions;
mod apply;
mod keys;
mod order;

use std::sync::atomic::AtomicU64;

use draupnir_cursors::{Access, Result, Version};
use draupnir_ir::Kind;
use draupnir_planner::{Action, FlowId, Graph, OrderedGroups};
use draupnir_storage::TextSort;

use self::actions::Walk;
use self::keys::TakenKeys;
use self::order::Encoder;
use super::Scheduler;
use super::stages::morsels;

/// The nanoseconds that sorting a row takes, roughly.
const SORT_COST: f64 = 100.0;

/// Whether a pass puts records in order, for which they need digests.
pub(super) fn orders_records(graph: &Graph) -> bool {
    let ordered = graph.ordered_groups.iter().filter(|(_, pass)| !matches!(pass.action, Action::Apply(_)));
    let ordered = ordered.flat_map(|(&source, pass)| &graph.flows[source].columns[pass.key_len..]);
    ordered.into_iter().any(|column| column.kind == Kind::Record)
}

impl Scheduler<'_> {
    /// Says that a flow has had its last commit, and runs the pass that reads it, if there is one.
    pub(super) fn complete(&mut self, flow: FlowId) -> Result<()> {
        self.flows.complete(flow, self.graph.flows[flow].merge)?;
        self.check_sums(flow)?;
        let Some(pass) = self.graph.ordered_groups.get(&flow) else { return Ok(()) };
        let appends = matches!(pass.action, Action::Append);
        if !appends {
            self.flows.open(pass.target);
        }
        let rows = self.flows.states[flow].rows(Version::All);
        if rows > 0 {
            let is_counted = matches!(pass.action, Action::Count(_));
            let first = if is_counted { self.counter } else { self.flows.states[pass.target].rows(Version::All) };
            self.note_pass(flow, pass);
            if let Action::Apply(call) = &pass.action {
                self.apply(flow, pass, call)?;
            } else {
                self.walk(self.sort_rows(flow, pass)?, flow, pass, &AtomicU64::new(first))?;
                self.flows.commit(pass.target)?;
            }
        }
        if let Action::Count(step) = pass.action {
            self.counter += step * rows;
        }
        if appends { Ok(()) } else { self.flows.complete(pass.target, self.graph.flows[pass.target].merge) }
    }

    /// Frees a flow that lived for one task or reconciliation, with what a pass made of it.
    pub(super) fn discard(&mut self, flow: FlowId) {
        let made = self.graph.ordered_groups.get(&flow).filter(|pass| !matches!(pass.action, Action::Append));
        made.map(|pass| pass.target)
            .into_iter()
            .chain([flow])
            .for_each(|flow| self.flows.states[flow] = Default::default());
    }

    fn sort_rows(&self, flow: FlowId, pass: &OrderedGroups) -> Result<TextSort> {
        let (backing, columns) = (&self.flows.states[flow].receiver().backing, &self.graph.flows[flow].columns);
        let (shares, sort) =
            (morsels(self.workspace, backing.rows(Version::All), SORT_COST), TextSort::new(self.workspace));
        self.workspace.share(shares.len(), |tasks| {
            let (mut cursor, mut sink) = (backing.cursor(Version::All, Access::Paged)?, sort.sink());
            let mut encoder = Encoder::new(self.environment, columns, pass.key_len)?;
            let mut batches = self.environment.batches.take(&[columns.len()])?;
            for task in tasks {
                cursor.scan(shares.get(task), columns.len(), &mut batches[0], &mut |it| encoder.push(it, &mut sink))?;
            }
            self.environment.batches.give_back(batches);
            sink.finish()
        })?;
        Ok(sort)
    }

    fn walk(&self, sort: TextSort, flow: FlowId, pass: &OrderedGroups, counter: &AtomicU64) -> Result<()> {
        let ranges = sort.into_ranges(if pass.key_len == 0 { 1 } else { self.workspace.workers() })?;
        let (source, target) = (&self.graph.flows[flow], &self.flows.states[pass.target].receiver().backing);
        self.workspace.share(ranges.len(), |tasks| {
            let taken = if let Action::Choose(keys) = &pass.action { &keys[..] } else { &[] };
            let (taken, arity) =
                (TakenKeys::new(&self.flows, source, taken), self.graph.flows[pass.target].columns.len());
            let mut walk = Walk::new(self.environment, pass, counter, taken, arity, target.sink()?)?;
            let mut row = vec![0; source.columns.len()];
            for task in tasks {
                ranges[task].drain(|bytes| {
                    order::decode(bytes, &mut row);
                    walk.take(&row)
                })?;
            }
            walk.finish()
        })
    }
}
