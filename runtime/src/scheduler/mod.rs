//! One epoch of a flow graph: it loads the inputs, takes the strata in order, and frees each flow after its last reader.

use std::collections::BTreeSet;
use std::sync::Arc;

use draupnir_compute::Dictionary;
use draupnir_ir::report::{Error, Report};
use draupnir_ir::{Program, RelationId};
use draupnir_planner::stored::{Job, Role};
use draupnir_planner::{FlowId, Graph};
use draupnir_storage::{Offer, Reservation, Symbols};

use self::delivery::Delivery;
use self::growth::{blame_growth, blame_transfer};
use self::lookahead::Lookahead;
use self::records::DeferredRows;
use self::renumber::Translated;
use crate::endpoints::{Outputs, Source};
use crate::execution::Execution;
use crate::fixpoint::{evaluate, resume};
use crate::flows::Flows;
use crate::groups::digests_for;
use crate::plans::{PlanCache, QueryPlanner};
use crate::profile::{Activity, Phase, RunRecord};
use crate::table::{Table, Tables};
use crate::tasks::Executor;

mod delivery;
mod growth;
mod load;
mod lookahead;
mod records;
mod renumber;

pub(crate) struct Scheduler<'a> {
    executor: Executor<'a>,
    /// For a graph over stored tables, whether a result depends on each flow. Any other graph needs all its flows.
    is_needed: Option<Vec<bool>>,
    /// The rows that have been read, but whose records are yet to make.
    deferred: Vec<DeferredRows>,
    /// Pays for the entries of the graph in the profile.
    _record: Reservation,
}

impl<'a> Scheduler<'a> {
    /// An epoch of a whole program, with a dictionary of its own.
    pub fn new(execution: Execution<'a>, program: &'a Program, graph: &'a Graph) -> Result<Self, Error> {
        let symbols = Dictionary::new(Symbols::new(execution.budget()), digests_for(graph), execution.budget());
        Self::start(Flows::new(execution, program, graph, symbols)?, None, None)
    }

    /// An epoch of a job over stored tables. `plans` are those that the job has had.
    pub fn over(
        execution: Execution<'a>,
        job: &'a Job,
        plans: Arc<PlanCache>,
        symbols: Dictionary,
        tables: Tables,
    ) -> Result<Self, Error> {
        let tables: Vec<Option<Table>> = job.tables.iter().map(|&(_, slot)| tables(slot)).collect();
        let mut is_empty = vec![false; job.graph.flows.len()];
        for (&(flow, (_, role)), table) in job.tables.iter().zip(&tables) {
            is_empty[flow] = role != Role::Growing && table.as_ref().is_none_or(|table| table.rows.rows() == 0);
        }
        let is_needed = job.graph.needed_flows(is_empty);
        let mut flows = Flows::new(execution, &job.program, &job.graph, symbols)?;
        for (&(flow, (_, role)), table) in job.tables.iter().zip(tables).filter(|((flow, _), _)| is_needed[*flow]) {
            flows.attach(flow, table, role != Role::Growing)?;
        }
        Self::start(flows, Some(plans), Some(is_needed))
    }

    fn start(flows: Flows<'a>, plans: Option<Arc<PlanCache>>, is_needed: Option<Vec<bool>>) -> Result<Self, Error> {
        let Flows { program, graph, execution, workspace, recorder, .. } = flows;
        execution.budget().check_interrupt()?;
        let memory = execution.resources.memory_limit();
        let record =
            recorder.note(|record| record.start(program, graph, workspace.budget(), memory, workspace.workers()));
        recorder.note(|record| record.symbols = Some(flows.environment.symbols.gauge()));
        let executor = Executor::new(flows, QueryPlanner::new(workspace, plans));
        Ok(Self { executor, is_needed, deferred: Vec::new(), _record: workspace.budget().reserve(record)? })
    }

    /// Loads the rows of a source. `relation_of` says which of its relations each of the graph's is.
    ///
    /// For those whose rows must not merge with others, it gives the errors to raise if they do.
    pub fn load(
        &mut self,
        source: &dyn Source,
        relation_of: &dyn Fn(RelationId) -> RelationId,
    ) -> Result<Vec<(RelationId, Error)>, Error> {
        load::read_all(&mut self.executor.flows, source, relation_of, &mut self.deferred)
    }

    /// Evaluates all strata, and hands the outputs over.
    pub fn run(&mut self, outputs: &mut dyn Outputs) -> Result<(), Error> {
        self.run_with(outputs, None)
    }

    /// Like [`Self::run`], for an epoch that nothing follows. Only such a one can renumber its values.
    pub fn run_last(self, outputs: &mut dyn Outputs) -> Result<(), Error> {
        let translated = Translated::new();
        let mut this: Scheduler = self;
        // A stored table has the words themselves.
        let translated = this.is_needed.is_none().then_some(&translated);
        this.run_with(outputs, translated)
    }

    fn run_with(&mut self, outputs: &mut dyn Outputs, translated: Option<&'a Translated>) -> Result<(), Error> {
        let deferred = std::mem::take(&mut self.deferred);
        let outcome = load::finish(&mut self.executor.flows, deferred, translated).map_err(Error::from);
        let outcome = outcome.and_then(|()| self.run_strata(outputs));
        self.executor.flows.execution.conclude(&self.executor.flows.environment, outcome)
    }

    fn run_strata(&mut self, outputs: &mut dyn Outputs) -> Result<(), Error> {
        let reads = &self.executor.flows.graph.reads();
        match self.is_needed {
            None => Lookahead::during(self.executor.flows.without_states(), reads, |ahead| {
                self.take_turns(outputs, reads, ahead)
            }),
            Some(_) => self.take_turns(outputs, reads, None),
        }
    }

    /// Takes the strata in order. `reads` has the flows that each reads.
    fn take_turns(
        &mut self,
        outputs: &mut dyn Outputs,
        reads: &[Vec<FlowId>],
        ahead: Option<(&Lookahead, &Offer)>,
    ) -> Result<(), Error> {
        let Flows { graph, recorder, execution, .. } = self.executor.flows;
        // The dictionary of stored tables goes on being used.
        let is_alone = self.is_needed.is_none();
        let publish =
            |flows: &mut Flows, flow, next| ahead.map_or(Ok(()), |(lookahead, _)| lookahead.publish(flows, flow, next));
        graph.tables.iter().for_each(|&table| self.executor.flows.open(table));
        graph.loads.iter().try_for_each(|load| publish(&mut self.executor.flows, load.flow, 0))?;
        let mut delivery = Delivery::new(outputs);
        for (index, stratum) in graph.strata.iter().enumerate() {
            if self.is_needed.as_ref().is_some_and(|is_needed| !is_needed[stratum.members[0]]) {
                stratum.members.iter().for_each(|&member| self.executor.flows.states[member].complete = true);
                continue;
            }
            let touched = BTreeSet::from_iter(reads[index].iter().chain(&stratum.members).copied());
            touched.iter().for_each(|&flow| self.executor.flows.need_now(flow));
            if stratum.has_work() {
                recorder.note(|record| record.begin_stratum(stratum));
            }
            let executor = &mut self.executor;
            let outcome =
                match ahead.and_then(|(lookahead, offer)| lookahead.begin_turn(&mut executor.flows, index, offer)) {
                    Some(paused) => resume(executor, stratum, paused),
                    None => evaluate(executor, stratum),
                };
            outcome.map_err(|error| blame_growth(executor, stratum, error))?;
            // An attempt would not know which of the flows that it reads are spoiled.
            if executor.speculation.has_spoiled() {
                executor.flows.require_exclusive()?;
            }
            let flows = &mut self.executor.flows;
            for &relation in &stratum.outputs {
                delivery.deliver(flows, relation).map_err(|error| blame_transfer(flows, "writing", relation, error))?;
            }
            recorder.switch(Activity::Other);
            for flow in touched {
                delivery.hand_over(flows, flow, index + 1)?;
                flows.put_aside(flow, index + 1)?;
                publish(flows, flow, index + 1)?;
            }
            flows.environment.batches.clear();
        }
        let flows = &mut self.executor.flows;
        let sizes = delivery.finish(flows, is_alone)?;
        execution.budget().check_interrupt()?;
        execution.absorb(Report::new(sizes, &flows.environment.warnings, execution.sources()));
        Ok(())
    }
}

/// Has the time from now on go to loading or writing a flow. `operator` adds it to the graph of a profile.
///
/// It gives the number of that load or output in the profile.
fn note_transfer(
    flows: &Flows,
    phase: Phase,
    flow: FlowId,
    operator: impl FnOnce(&mut RunRecord) -> Option<usize>,
) -> usize {
    flows.recorder.note(|record| {
        let operator = flows.recorder.is_profiling.then(|| operator(record)).flatten();
        record.begin_transfer(phase, flow, operator)
    })
}
