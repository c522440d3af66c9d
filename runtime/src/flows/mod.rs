//! The data operators that exist, flow by flow.
//!
//! The first data operator of a flow receives its rows. The others are indexes: copies in another order, built when a
//! plan first reads them. While the flow grows they take its deltas, until that has cost more than building them anew.

mod by_shard;
mod indexes;
mod morsels;
mod owner;
mod prefetch;
mod sharing;
mod spilling;
mod states;
mod statistics;
mod sums;

pub(crate) use self::morsels::{LEAST_SHARED_WORK, SLOW_CALL_COST};
pub use self::morsels::{Shares, morsels};
pub(crate) use self::owner::{AheadGate, Owner};
pub use self::prefetch::Prefetched;
pub(crate) use self::prefetch::{ScannedTexts, WholeRecords};
pub(crate) use self::states::FlowStates;
pub(crate) use self::statistics::FlowStatistics;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use draupnir_compute::{Dictionary, Environment, Functors};
use draupnir_cursors::{Access, Backing, Batch, Merge, Property, Result, Version, Word, word};
use draupnir_ir::Program;
use draupnir_planner::{Flow, FlowId, Graph, Index, Promise, Query, Read};
use draupnir_storage::{Frozen, Page, PageGroup, Workspace};
use parking_lot::Mutex;

use self::statistics::Samples;
use self::sums::Magnitudes;
use crate::choice;
use crate::choice::Demand;
use crate::execution::Execution;
use crate::profile::{Activity, DataId, Recorder};
use crate::table::Table;
use crate::tuning::Tuning;

/// The nanoseconds that copying a row into an index takes, roughly.
const COPY_COST: f64 = 15.0;

/// About the size of a block. With fewer probes than blocks, reading one for each is the cheapest there is.
pub(crate) const BLOCK_BYTES: f64 = 65536.0;

/// Closing a data operator of this size takes no time to speak of.
const SMALL_BYTES: usize = 64 << 10;

/// Changes the columns of a batch on its way from one data operator to another.
pub(crate) type Patch<'a> = Box<dyn FnMut(&mut Batch) -> Result<()> + 'a>;

pub(crate) struct DataOperator {
    pub index: Index,
    pub promise: Promise,
    /// Only that of a complete flow is [aliased](FlowState::alias).
    pub backing: Arc<dyn Backing>,
    /// The data operator's entry in the profile.
    pub noted: Option<DataId>,
    /// About the size of its blocks.
    pub block_bytes: f64,
    /// Whether its first column has the shards of the ids in its second.
    pub is_by_shard: bool,
    closed: bool,
    /// The rows that it took since it was last read.
    unread_rows: AtomicU64,
}

#[derive(Default)]
pub(crate) struct FlowState {
    /// None before the flow is opened and after it is freed.
    pub operators: Vec<DataOperator>,
    pub old_rows: u64,
    pub new_rows: u64,
    /// The rows of a delta, averaged over the last few rounds.
    pub mean_delta: f64,
    /// The rows of the delta before this one.
    last_delta: u64,
    pub commits: u64,
    /// The stages that have scanned it since it was complete.
    pub scans: AtomicU64,
    pub complete: bool,
    /// Whether its rows come round by round, until it is complete.
    has_rounds: bool,
    /// If there are any, its next commit is one [in turn](Backing::commit_in_turn) with these cuts.
    pub next_cuts: Vec<Word>,
    /// Whether its last commit has held rows back.
    pub has_waiting_rows: bool,
    pub samples: Samples,
    pub magnitudes: Magnitudes,
}

/// The data operators of one epoch of a graph.
pub(crate) struct Flows<'a> {
    pub program: &'a Program,
    pub graph: &'a Graph,
    pub execution: Execution<'a>,
    pub workspace: &'a Workspace,
    pub recorder: &'a Recorder,
    pub tuning: &'a Tuning,
    pub environment: Arc<Environment>,
    /// For each renumbered column of a flow, the original word of each number.
    pub originals: Arc<HashMap<(FlowId, usize), Page>>,
    pub states: FlowStates<'a>,
    /// Holds the samples of all flows.
    pub samples: PageGroup,
    /// Whether some work has been stopped because it read the dictionary from disk in no order.
    has_thrashed: Arc<AtomicBool>,
    pub owner: Owner,
}

impl FlowState {
    pub fn rows(&self, version: Version) -> u64 {
        match version {
            Version::Old => self.old_rows,
            Version::New => self.new_rows,
            Version::All => self.old_rows + self.new_rows,
        }
    }

    pub fn receiver(&self) -> &DataOperator {
        &self.operators[0]
    }
}

impl<'a> Flows<'a> {
    pub fn new(execution: Execution<'a>, program: &'a Program, graph: &'a Graph, symbols: Dictionary) -> Result<Self> {
        let functors = Functors::new(program, &execution.resources.linkage, &execution.definition.closures);
        Ok(Self {
            program,
            graph,
            execution,
            workspace: execution.workspace,
            recorder: execution.recorder,
            tuning: &execution.resources.tuning,
            environment: Arc::new(Environment::new(program, symbols, functors)?),
            originals: Arc::default(),
            states: FlowStates::new(graph.flows.len()),
            samples: execution.budget().page_group(),
            has_thrashed: Arc::default(),
            owner: Owner::Scheduler(Arc::default()),
        })
    }

    /// The flows of a rule that runs beside others. It reads these and adds to them, and has temporaries of its own.
    ///
    /// What would change more than that, such as building an index, fails with [`NotAlone`](draupnir_cursors::Error::NotAlone).
    pub fn fork<'f>(&'f self, recorder: &'f Recorder) -> Flows<'f> {
        let owner = if self.is_ahead() { Owner::Attempt } else { Owner::Fork };
        Flows { recorder, states: self.states.fork(), owner, ..self.without_states() }
    }

    /// The flows of a stratum that runs ahead of its turn, as an attempt.
    pub fn ahead<'f>(&'f self, execution: Execution<'f>, states: FlowStates<'static>) -> Result<Flows<'f>> {
        let environment = Arc::new(self.environment.for_attempt(execution.budget())?);
        let Execution { workspace, recorder, .. } = execution;
        Ok(Flows {
            execution,
            workspace,
            recorder,
            environment,
            states,
            owner: Owner::Attempt,
            ..self.without_states()
        })
    }

    /// All that it has but the states of its flows.
    pub fn without_states(&self) -> Self {
        Self {
            environment: self.environment.clone(),
            originals: self.originals.clone(),
            states: FlowStates::new(0),
            samples: self.samples.clone(),
            has_thrashed: self.has_thrashed.clone(),
            owner: self.owner.clone(),
            ..*self
        }
    }

    pub fn rows(&self, flow: FlowId) -> u64 {
        self.states[flow].rows(Version::All)
    }

    /// The rows of each flow that a query joins.
    pub fn sizes(&self, query: &Query) -> impl Iterator<Item = u64> {
        query.joined().map(|(flow, version)| self.states[flow].rows(version))
    }

    /// The backing that receives a flow.
    pub fn receiver(&self, flow: FlowId) -> &dyn Backing {
        self.states[flow].receiver().backing.as_ref()
    }

    /// The receiver's entry in the profile, if the flow is open.
    pub fn noted(&self, flow: FlowId) -> Option<DataId> {
        self.states[flow].operators.first()?.noted
    }

    /// The bytes of data operators that one compute operator may keep in memory.
    pub fn room(&self) -> usize {
        let budget = self.workspace.budget();
        let room = choice::room(budget.limit(), self.environment.symbols.held_bytes() + budget.charged());
        if self.tuning.spill_everything { self.workspace.scaled(room, 600) } else { room }
    }

    /// An empty data operator. If its rows come round by round, `rounds` says how many have passed.
    fn operator(&self, index: Index, demand: &Demand, rounds: Option<u64>) -> DataOperator {
        let forced = self.tuning.forced.as_ref();
        DataOperator::new(
            index,
            match rounds {
                Some(rounds) => demand.build_for_rounds(self.workspace, forced, rounds as usize),
                None => demand.build(self.workspace, forced),
            },
        )
    }

    /// An empty flow.
    pub fn empty(&self, flow: &Flow) -> FlowState {
        self.new_state(flow, false)
    }

    fn new_state(&self, flow: &Flow, has_rounds: bool) -> FlowState {
        let demand = Demand { arity: flow.order.len(), merge: flow.merge, properties: &[], fits: false };
        let mut receiver =
            self.operator(Index { order: flow.order.clone(), delta_only: false }, &demand, has_rounds.then_some(0));
        if self.recorder.is_profiling {
            self.recorder.note(|record| {
                let id = self.graph.flows.element_offset(flow);
                receiver.noted = record.opened(id, self.recorder.own_rule(), flow, &receiver.index, demand.choose());
                receiver.noted.into_iter().for_each(|data| record.backed(data, receiver.backing.gauge()));
            });
        }
        FlowState { operators: vec![receiver], has_rounds, ..FlowState::default() }
    }

    pub fn open(&mut self, flow: FlowId) {
        self.states[flow] = self.empty(&self.graph.flows[flow]);
    }

    /// Opens a flow whose rows come round by round.
    pub fn open_for_rounds(&mut self, flow: FlowId) {
        self.states[flow] = self.new_state(&self.graph.flows[flow], true);
    }

    /// Gives a flow the rows of a table, in each of its orders.
    pub fn attach(&mut self, flow: FlowId, table: Option<Table>, complete: bool) -> Result<()> {
        let table = table.unwrap_or_else(|| Table::empty(self.graph.flows[flow].columns.len()));
        let operator = |order: &Vec<usize>, rows: &Frozen, sample: Option<Page>| {
            let index = Index { order: order.clone(), delta_only: false };
            let block_bytes = rows.bytes() as f64 / rows.leaves()?.max(1) as f64;
            Ok(DataOperator {
                block_bytes,
                closed: complete,
                ..DataOperator::new(index, rows.backing(self.workspace, sample)?)
            })
        };
        let declared =
            operator(&self.graph.flows[flow].order, &table.rows, table.sample.as_ref().map(|it| it.0.clone()));
        let indexes = table.indexes.iter().map(|(order, rows)| operator(order, rows, None));
        let operators = [declared].into_iter().chain(indexes).collect::<Result<_>>()?;
        self.states[flow] = FlowState { operators, old_rows: table.rows.rows(), complete, ..FlowState::default() };
        Ok(())
    }

    /// Frees a flow that has counted something, and gives the count.
    pub fn take_count(&mut self, flow: FlowId) -> Result<u64> {
        let state = std::mem::take(&mut self.states[flow]);
        let row = state.receiver().backing.sample(Version::All, 1, 1)?;
        Ok(row.first().map_or(0, |&count| word::to_number(count) as u64))
    }

    /// Replaces the rows of a flow with patched ones, in a flow like `wanted`.
    pub fn rewrite<'p>(
        &mut self,
        flow: FlowId,
        wanted: &Flow,
        patch: &(dyn Fn() -> Option<Patch<'p>> + Sync),
    ) -> Result<()> {
        let state = std::mem::take(&mut self.states[flow]);
        self.states[flow] = self.rewritten(state, wanted, patch)?;
        Ok(())
    }

    /// [Rewrites](Self::rewrite) a flow whose state has been taken out.
    pub fn rewritten<'p>(
        &self,
        state: FlowState,
        wanted: &Flow,
        patch: &(dyn Fn() -> Option<Patch<'p>> + Sync),
    ) -> Result<FlowState> {
        let mut patched = self.empty(wanted);
        self.copy(state.receiver(), Version::All, &mut patched.operators[0], patch)?;
        patched.new_rows = patched.receiver().backing.rows(Version::All);
        Ok(patched)
    }

    /// The barrier of a round.
    pub fn commit(&mut self, flow: FlowId) -> Result<()> {
        let mut state = std::mem::take(&mut self.states[flow]);
        let outcome = self.commit_state(flow, &mut state);
        self.states[flow] = state;
        outcome
    }

    /// Commits some flows side by side.
    pub fn commit_all(&mut self, flows: &[FlowId]) -> Result<()> {
        let states: Vec<_> = flows.iter().map(|&flow| Mutex::new(std::mem::take(&mut self.states[flow]))).collect();
        let commit = |task: usize| {
            let commit = || self.commit_state(flows[task], &mut states[task].lock());
            self.recorder.during(Activity::Commit(flows[task]), commit)
        };
        let outcome = self.workspace.share(flows.len(), |mut tasks| (&mut tasks).try_for_each(commit));
        flows.iter().zip(states).for_each(|(&flow, state)| self.states[flow] = state.into_inner());
        outcome
    }

    /// Commits a flow whose state has been taken out.
    pub fn commit_state(&self, flow: FlowId, state: &mut FlowState) -> Result<()> {
        let receiver = state.operators[0].backing_mut();
        state.has_waiting_rows = match &std::mem::take(&mut state.next_cuts)[..] {
            [] => receiver.commit().map(|()| false)?,
            cuts => receiver.commit_in_turn(cuts)?,
        };
        state.old_rows = receiver.rows(Version::Old);
        state.last_delta = std::mem::replace(&mut state.new_rows, receiver.rows(Version::New));
        state.commits += 1;
        state.mean_delta += (state.new_rows as f64 - state.mean_delta) / 4.0;
        state.samples.note_commit(state.old_rows + state.new_rows);
        let worth_keeping = |operator: &DataOperator| {
            !operator.index.delta_only && 2 * operator.unread_rows.load(Relaxed) <= state.old_rows
        };
        state.operators.retain(worth_keeping);
        if self.tuning.forced.is_none() {
            // One delta may be of any size, and a hash table's list of blocks cannot spill. A reader makes a B-tree.
            let rows = (state.old_rows + state.new_rows) as f64;
            let fits = |index: &Index| choice::likely_fits(rows, index.order.len(), self.workspace.budget().limit());
            state.operators.retain(|it| !matches!(it.promise, Promise::Clustered(_)) || fits(&it.index));
        }
        let (receiver, indexes) = state.operators.split_at_mut(1);
        let follow = |index: &mut DataOperator| {
            *index.unread_rows.get_mut() += state.new_rows;
            self.copy(&receiver[0], Version::New, index, &|| None)
        };
        match indexes.len() > 1 && morsels(self.workspace, state.new_rows, COPY_COST).count() > 1 {
            true => drop(self.workspace.map(indexes.iter_mut().collect(), follow)?),
            false => indexes.iter_mut().try_for_each(follow)?,
        }
        self.recorder.note(|record| {
            record.committed(flow, state.new_rows);
            let noted = state.operators.iter().filter_map(|operator| operator.noted);
            noted.for_each(|data| record.filled(data, state.rows(Version::All)));
        });
        Ok(())
    }

    /// Says that a flow has had its last commit.
    pub fn complete(&mut self, flow: FlowId, merge: Option<Merge>) -> Result<()> {
        let state = &mut self.states[flow];
        state.complete = true;
        if std::mem::take(&mut state.has_rounds) {
            // Such an index would have to be sorted to last, which takes as long as making it again for a reader.
            state.operators.extract_if(1.., |index| !index.backing.is_evictable()).for_each(drop);
        }
        if matches!(merge, Some(Merge::Min | Merge::Max)) {
            // Superseded rows must go, and only the receiver can tell them.
            state.operators.truncate(1);
            state.operators[0].close()?;
            state.old_rows = state.receiver().backing.rows(Version::All);
            state.new_rows = 0;
        }
        Ok(())
    }

    /// The patched rows of a data operator, sorted by some of its columns and without the others.
    pub fn sorted_copy<'p>(
        &self,
        from: &DataOperator,
        order: Vec<usize>,
        patch: &(dyn Fn() -> Option<Patch<'p>> + Sync),
    ) -> Result<DataOperator> {
        let arity = order.len();
        let demand =
            Demand { arity, merge: Some(Merge::Distinct), properties: &[Property::Sorted(arity)], fits: false };
        let mut copy = self.operator(Index { order, delta_only: false }, &demand, None);
        self.copy(from, Version::All, &mut copy, patch)?;
        copy.close().map(|()| copy)
    }

    /// The compute operator that fills one data operator from another of the same flow, with its commit.
    pub fn copy<'p>(
        &self,
        from: &DataOperator,
        version: Version,
        to: &mut DataOperator,
        patch: &(dyn Fn() -> Option<Patch<'p>> + Sync),
    ) -> Result<()> {
        let place = |column: &usize| from.index.order.iter().position(|other| other == column);
        let columns: Vec<usize> = to.index.order.iter().filter_map(place).collect();
        let depth = columns.iter().max().map_or(0, |last| last + 1);
        let keeps_ranges = from.promise == Promise::Sorted && columns.first() == Some(&0);
        let is_whole = columns.len() - usize::from(to.is_by_shard) == from.index.order.len();
        let all_new = from.promise != Promise::Nothing && is_whole && depth > 0;
        let shares = morsels(self.workspace, from.backing.rows(version), COPY_COST);
        self.workspace.share(shares.count(), |tasks| {
            let mut cursor = from.backing.cursor(version, Access::Paged)?;
            let mut sink = to.sink(all_new)?;
            let mut batches = self.environment.batches.take(&[depth])?;
            let mut patch = patch();
            for task in tasks {
                cursor.scan(shares.get(task), depth, &mut batches[0], &mut |batch| {
                    patch.iter_mut().try_for_each(|patch| patch(batch))?;
                    match columns[..] {
                        [] => sink.push(&[&[0 as Word]], 1),
                        _ => sink.push(&batch.pick(&columns), batch.len),
                    }
                })?;
                if keeps_ranges {
                    sink.end_range()?;
                }
            }
            self.environment.batches.give_back(batches);
            sink.finish()
        })?;
        to.backing_mut().commit()
    }

    /// Says that the stratum at hand reads a flow.
    pub fn need_now(&self, flow: FlowId) {
        // Rows with no order are mostly read once, to build an index.
        let operators = self.states[flow].operators.iter();
        operators.for_each(|operator| operator.backing.set_next_use(u32::from(operator.promise == Promise::Nothing)));
    }

    /// Frees a flow if no stratum from `next` on reads it, and otherwise says which is the first that does.
    pub fn put_aside(&mut self, flow: FlowId, next: usize) -> Result<()> {
        let readers = &self.graph.readers[flow];
        let state = &mut self.states[flow];
        let Some(&reader) = readers.get(readers.partition_point(|&reader| reader < next)) else {
            *state = FlowState::default();
            return Ok(());
        };
        if state.operators.is_empty() {
            return Ok(());
        }
        // An index of all columns can stand in for the rows as they came.
        let whole = |index: &DataOperator| index.index.order.len() == state.receiver().index.order.len();
        if let Some(at) = (1..state.operators.len()).find(|&at| whole(&state.operators[at]))
            && state.receiver().promise == Promise::Nothing
        {
            state.operators.swap(0, at);
            state.operators.remove(at);
            state.samples = Samples::default();
            state.old_rows = state.receiver().backing.rows(Version::All);
            state.new_rows = 0;
        }
        for operator in &mut state.operators {
            operator.backing.set_next_use(reader as u32 + 2);
            // The mutable head of a backing cannot be evicted, and thousands of small flows are mostly heads.
            if !operator.backing.is_evictable() || operator.backing.footprint(Version::All).bytes < SMALL_BYTES {
                operator.close()?;
            }
        }
        Ok(())
    }
}

impl DataOperator {
    fn new(index: Index, backing: Box<dyn Backing>) -> Self {
        let promise = choice::promise_of(backing.as_ref(), index.order.len());
        Self {
            index,
            promise,
            backing: backing.into(),
            noted: None,
            block_bytes: BLOCK_BYTES,
            is_by_shard: false,
            closed: false,
            unread_rows: AtomicU64::new(0),
        }
    }

    fn serves(&self, read: &Read) -> bool {
        self.index == read.index && read.properties().iter().all(|&property| self.promise.serves(property))
    }

    fn close(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.closed, true) { Ok(()) } else { self.backing_mut().close() }
    }

    pub fn backing_mut(&mut self) -> &mut dyn Backing {
        Arc::get_mut(&mut self.backing).expect("a data operator is closed before it is aliased")
    }
}
