//! Loads every input before any rule runs, so that a bad file is found at once and symbols are settled together.
//!
//! Inputs are started in order, side by side where their source allows it. A worker that finds none left to start helps with
//! those that are under way. An input is never given up for a later one that fails, so the error is that of the first bad input.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use draupnir_compute::Forest;
use draupnir_cursors::{self as cursors, Batch, Result, Sink, Word};
use draupnir_ir::report::Error;
use draupnir_ir::{Kind, RelationId};
use draupnir_planner::{FlowId, Load};
use draupnir_storage::Settled;
use parking_lot::Mutex;

use super::growth::blame_transfer;
use super::note_transfer;
use super::records::{DeferredRows, make_records};
use super::renumber::{Translated, renumber};
use crate::describe::load_steps;
use crate::endpoints::{Intake, Source};
use crate::flows::{FlowState, Flows, Patch};
use crate::profile::{Activity, Phase, RunRecord};

/// Inputs of fewer bytes take a millisecond or two together, which is too little to share out.
const LEAST_SHARED_BYTES: usize = 512 << 10;

/// One load of a graph.
#[derive(Clone, Copy)]
struct Input {
    load: Load,
    /// The relation that the source knows it as.
    relation: RelationId,
    /// What [`Source::bytes_beside`] says.
    bytes: Option<u64>,
}

/// The part of the work of an [`Input`] that its worker changes.
struct Reading {
    state: FlowState,
    /// Its number in the profile.
    noted: usize,
    deferred: Option<DeferredRows>,
    /// What [`Source::read`] has given.
    outcome: Result<Option<Error>, Error>,
}

/// Adds the rows of a source to the loaded flows, or to those that are `deferred`. It gives the source's errors for rows that merge.
pub(super) fn read_all(
    flows: &mut Flows,
    source: &dyn Source,
    relation_of: &dyn Fn(RelationId) -> RelationId,
    deferred: &mut Vec<DeferredRows>,
) -> Result<Vec<(RelationId, Error)>, Error> {
    let Flows { graph, workspace, .. } = *flows;
    let input = |&load: &Load| Input { load, relation: relation_of(load.relation), bytes: None };
    let mut inputs: Vec<Input> = graph.loads.iter().map(input).collect();
    if workspace.workers() > 1 && inputs.len() > 1 {
        inputs = workspace.map(inputs, |input| Ok(Input { bytes: source.bytes_beside(input.relation), ..input }))?;
    }
    let mut refusals = Vec::new();
    for independent in inputs.chunk_by(|one, next| one.bytes.is_some() && next.bytes.is_some()) {
        let bytes: u64 = independent.iter().filter_map(|input| input.bytes).sum();
        let is_shared = bytes >= workspace.scaled(LEAST_SHARED_BYTES, 0) as u64;
        for inputs in independent.chunks(if is_shared { independent.len() } else { 1 }) {
            refusals.extend(read_side_by_side(flows, source, inputs, deferred)?);
        }
    }
    Ok(refusals)
}

fn read_side_by_side(
    flows: &mut Flows,
    source: &dyn Source,
    inputs: &[Input],
    deferred: &mut Vec<DeferredRows>,
) -> Result<Vec<(RelationId, Error)>, Error> {
    let take_state = |input: &Input| std::mem::take(&mut flows.states[input.load.flow]);
    let readings = inputs
        .iter()
        .map(take_state)
        .map(|state| Mutex::new(Reading { state, noted: 0, deferred: None, outcome: Ok(None) }));
    let readings: Vec<Mutex<Reading>> = readings.collect();
    let first_failure = AtomicUsize::new(usize::MAX);
    // The profile lists the inputs in the order in which they begin.
    let turn = Mutex::new(());
    // A failure ends the handing out of inputs, and is kept with its own.
    _ = flows.workspace.share(inputs.len(), |tasks| {
        loop {
            let turn = turn.lock();
            let Some(task) = tasks.next() else { return Ok(()) };
            let mut reading = readings[task].lock();
            reading.begin(flows, inputs[task].load);
            drop(turn);
            let is_given_up = || first_failure.load(Ordering::Relaxed) < task;
            reading.outcome = reading.read(flows, source, inputs[task], &is_given_up);
            if reading.outcome.is_err() {
                first_failure.fetch_min(task, Ordering::Relaxed);
                return Err(());
            }
        }
    });
    let mut outcomes = Vec::with_capacity(inputs.len());
    for (input, reading) in inputs.iter().zip(readings) {
        let Reading { state, noted, deferred: own, outcome } = reading.into_inner();
        deferred.extend(own);
        flows.states[input.load.flow] = state;
        outcomes.push((input.load.relation, noted, outcome));
    }
    let refusal = |(relation, noted, outcome): (RelationId, usize, Result<Option<Error>, Error>)| match outcome {
        Ok(refusal) => refusal.map(|refusal| Ok((relation, refusal))),
        Err(error) => {
            flows.recorder.switch(Activity::Transfer(noted));
            Some(Err(blame_transfer(flows, "loading", relation, error)))
        }
    };
    outcomes.into_iter().filter_map(refusal).collect()
}

impl Reading {
    fn begin(&mut self, flows: &Flows, load: Load) {
        if self.state.operators.is_empty() {
            self.state = flows.empty(&flows.graph.flows[load.flow]);
        }
        let steps = || load_steps(&flows.program.relations[load.relation]);
        let operator = |record: &mut RunRecord| record.add_operator(steps(), None, self.state.receiver().noted);
        self.noted = note_transfer(flows, Phase::Loading, load.flow, operator);
    }

    fn read(
        &mut self,
        flows: &Flows,
        source: &dyn Source,
        Input { load, relation, .. }: Input,
        is_given_up: &(dyn Fn() -> bool + Sync),
    ) -> Result<Option<Error>, Error> {
        let backing = self.state.receiver().backing.as_ref();
        backing.set_next_use(u32::MAX);
        let columns = &flows.graph.flows[load.flow].order;
        let sink = || -> Result<Box<dyn Sink + '_>> {
            Ok(flows.recorder.count_loaded(self.noted, Box::new(LoadSink { sink: backing.sink()?, is_given_up })))
        };
        let deferred = OnceLock::new();
        let defer = |forest: &Forest| match is_given_up() {
            true => Err(cursors::Error::Stopped),
            false => {
                deferred.get_or_init(|| DeferredRows::new(flows.workspace.budget(), load.flow, self.noted)).push(forest)
            }
        };
        let refusal =
            source.read(relation, &Intake { columns, sink: &sink, defer: &defer, environment: &flows.environment })?;
        self.deferred = deferred.into_inner();
        flows.commit_state(load.flow, &mut self.state)?;
        Ok(refusal)
    }
}

fn open(flows: &mut Flows, flow: FlowId) {
    if flows.states[flow].operators.is_empty() {
        flows.open(flow);
    }
}

/// Completes the loaded flows, with their final ids, and with dense numbers if there is room for a `translated` graph.
pub(super) fn finish<'a>(
    flows: &mut Flows<'a>,
    deferred: Vec<DeferredRows>,
    translated: Option<&'a Translated>,
) -> Result<()> {
    let graph = flows.graph;
    graph.loads.iter().for_each(|load| open(flows, load.flow));
    flows.recorder.note(RunRecord::end_loads);
    let settled = flows.environment.symbols.settle(flows.workspace.workers())?;
    settled.iter().try_for_each(|settled| patch_symbols(flows, settled))?;
    make_records(flows, deferred, settled)?;
    if let Some(translated) = translated {
        renumber(flows, translated)?;
    }
    for load in &graph.loads {
        flows.complete(load.flow, None)?;
        let first_reader = graph.readers[load.flow].first().map_or(0, |&reader| reader as u32);
        flows.receiver(load.flow).set_next_use(first_reader + 2);
    }
    Ok(())
}

/// Replaces the provisional ids that a dictionary on disk gave out.
fn patch_symbols(flows: &mut Flows, settled: &Settled) -> Result<()> {
    for &Load { flow, .. } in &flows.graph.loads {
        let declared = &flows.graph.flows[flow];
        let is_symbol = |&at: &usize| declared.columns[declared.order[at]].kind == Kind::Symbol;
        let symbol_columns: &[usize] = &(0..declared.order.len()).filter(is_symbol).collect::<Vec<_>>();
        if symbol_columns.is_empty() {
            continue;
        }
        let patch = || -> Option<Patch> {
            let mut patcher = settled.patcher();
            Some(Box::new(move |batch: &mut Batch| {
                symbol_columns.iter().try_for_each(|&at| patcher.patch(&mut batch.columns[at][..batch.len]))
            }))
        };
        flows.rewrite(flow, declared, &patch)?;
    }
    Ok(())
}

/// Stores rows of no columns as a zero, and stops a load that is given up.
struct LoadSink<'a> {
    sink: Box<dyn Sink + 'a>,
    is_given_up: &'a (dyn Fn() -> bool + Sync),
}

impl Sink for LoadSink<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        match columns {
            _ if (self.is_given_up)() => Err(cursors::Error::Stopped),
            [] => self.sink.push(&[&[0]], rows.min(1)),
            _ => self.sink.push(columns, rows),
        }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}
