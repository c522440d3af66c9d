//! Makes the records of input rows with no look-up in a dictionary on disk.
//!
//! Such rows wait in a spool, taken apart. A pass over it gives the symbols or records of one level their final ids, and makes
//! those of the next with provisional ones. Between two passes the dictionary settles, shard by shard.

use draupnir_compute::{Forest, Workbench};
use draupnir_cursors::{Columns, Error, Result, Sink, Word};
use draupnir_planner::FlowId;
use draupnir_storage::{Budget, Patcher, Settled, Spool};
use parking_lot::Mutex;

use crate::flows::Flows;

/// Each pass rewrites all that waits, so the levels above so many are made with look-ups. Only a list is likely to have them.
const MOST_PASSES: usize = 8;

/// A forest takes up to so many times the bytes in memory that it takes in a spool.
const EXPANSION: usize = 8;

/// The rows of one loaded flow whose records are yet to make.
pub(super) struct DeferredRows {
    flow: FlowId,
    /// The number of its load in the profile.
    noted: usize,
    budget: Budget,
    forests: Mutex<Spool>,
}

impl DeferredRows {
    pub fn new(budget: &Budget, flow: FlowId, noted: usize) -> Self {
        let page_group = budget.page_group();
        page_group.set_next_use(u32::MAX);
        Self { flow, noted, budget: budget.clone(), forests: Mutex::new(Spool::new(&page_group)) }
    }

    pub fn is_empty(&self) -> bool {
        self.forests.lock().len() == 0
    }

    /// Takes a forest whose values are those of row after row.
    pub fn push(&self, forest: &Forest) -> Result<()> {
        let size =
            postcard::serialize_with_flavor(forest, postcard::ser_flavors::Size::default()).map_err(unreadable)?;
        let mut chunk = self.budget.allocate(size)?;
        postcard::to_slice(forest, &mut chunk).map_err(unreadable)?;
        self.forests.lock().push(&mut chunk)
    }

    /// Makes one more level of the records, or all if this pass `is_last`. It adds the rows that are then whole to their flow, and
    /// gives the others.
    fn advance(self, flows: &Flows, settled: Option<&Settled>, is_last: bool) -> Result<Self> {
        let later = Self::new(&self.budget, self.flow, self.noted);
        let symbols = &flows.environment.symbols;
        let arity = flows.graph.flows[self.flow].order.len();
        let forests = self.forests.into_inner();
        flows.workspace.share(forests.len(), |tasks| {
            let mut patcher = settled.map(Settled::patcher);
            let mut sink = flows.recorder.count_loaded(self.noted, flows.receiver(self.flow).sink()?);
            let mut bench = Workbench::default();
            for number in tasks {
                forests.read_ahead(number + 2 * flows.workspace.workers());
                let chunk = forests.read(number)?;
                let _memory = self.budget.reserve(EXPANSION * chunk.len())?;
                let mut forest: Forest = postcard::from_bytes(&chunk).map_err(unreadable)?;
                drop(chunk);
                patcher.iter_mut().try_for_each(|patcher| patch(&mut forest, patcher))?;
                while is_last && !forest.records.is_empty() {
                    forest.make_level(symbols, &mut bench, |records, ids| symbols.intern_now(records, ids))?;
                }
                if forest.records.is_empty() {
                    push_rows(&forest, arity, sink.as_mut())?;
                } else {
                    forest.make_level(symbols, &mut bench, |records, ids| symbols.intern_deferred(records, ids))?;
                    later.push(&forest)?;
                }
            }
            sink.finish()
        })?;
        Ok(later)
    }
}

/// Adds the deferred rows to their flows. `settled` has the final ids of their symbols.
pub(super) fn make_records(
    flows: &mut Flows,
    mut waiting: Vec<DeferredRows>,
    mut settled: Option<Settled>,
) -> Result<()> {
    let mut targets: Vec<FlowId> = waiting.iter().map(|rows| rows.flow).collect();
    for pass in 0..=MOST_PASSES {
        let advance = |rows: DeferredRows| rows.advance(flows, settled.as_ref(), pass == MOST_PASSES);
        waiting = waiting.into_iter().map(advance).collect::<Result<_>>()?;
        waiting.retain(|rows| !rows.is_empty());
        if waiting.is_empty() {
            break;
        }
        drop(settled);
        settled = flows.environment.symbols.settle(flows.workspace.workers())?;
    }
    targets.sort_unstable();
    targets.dedup();
    targets.into_iter().try_for_each(|flow| flows.commit(flow))
}

fn patch(forest: &mut Forest, patcher: &mut Patcher) -> Result<()> {
    let Forest { slots, newest, .. } = forest;
    newest.iter().try_for_each(|&slot| patcher.patch(std::slice::from_mut(&mut slots[slot as usize])))
}

fn push_rows(forest: &Forest, arity: usize, sink: &mut dyn Sink) -> Result<()> {
    let columns: Vec<Vec<Word>> = (0..arity).map(|at| forest.values().skip(at).step_by(arity).collect()).collect();
    sink.push(&columns.iter().map(Vec::as_slice).collect::<Columns>(), forest.wholes.len() / arity)
}

fn unreadable(cause: postcard::Error) -> Error {
    Error::Limit(format!("internal error: some deferred records have no encoding: {cause}"))
}
