//! The relations of a resident dataflow between two epochs, and how they are computed and maintained.
//!
//! The work is done by the [jobs](draupnir_planner::stored) of the planner: small flow graphs whose cursors read the tables.

mod catalog;
mod orders;
mod results;
mod update;

pub use self::catalog::Catalog;
pub use self::results::JobResults;
pub(crate) use self::update::Edits;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use draupnir_compute::{Dictionary, DigestForm};
use draupnir_cursors as cursors;
use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::stored::{Job, Maintenance, MaintenanceUnit, Role, Slot};
use draupnir_storage::{Frozen, Symbols, Workspace};

use self::catalog::{Purpose, ResidentJob};
use self::orders::missing_orders;
use crate::endpoints::Source;
use crate::execution::Execution;
use crate::plans::{Allowance, PlanCache};
use crate::scheduler::Scheduler;
use crate::table::{Table, Tables};

/// A snapshot of a resident dataflow. Cloning it copies no row, and a later epoch shares all that it has not touched.
#[derive(Clone)]
pub struct Views {
    /// The program, with its jobs and their compiled plans.
    pub catalog: Arc<Catalog>,
    /// The dictionary only grows, so snapshots share it.
    pub symbols: Arc<Symbols>,
    /// Records always have digests, since a rule that puts them in order may be added later.
    pub digests: DigestForm,
    /// A view for each relation of the model.
    pub entries: Vec<View>,
    /// Whether no epoch has computed them yet.
    pub is_blank: bool,
}

/// What is kept of one relation.
#[derive(Clone, Default)]
pub struct View {
    /// None if it is not stored, or is yet to be computed.
    pub table: Option<Table>,
    /// Each row of a recursion with its rank, or each key of a partial relation with the time when it was asked for.
    pub ranks: Option<Table>,
    /// A number above all those ranks or times in its unit.
    pub clock: u64,
    /// What its unit took to compute from scratch.
    pub cost: Duration,
}

/// The rows that a source gives one relation.
pub struct Loaded {
    /// The distinct rows.
    pub rows: Frozen,
    /// The error for a row that the relation has already, if a field that is not read may set the two apart under a sum.
    pub refusal: Option<Error>,
}

impl View {
    /// Its rows and its ranks, as far as it has them.
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.table.iter().chain(&self.ranks)
    }
}

impl Views {
    /// Views of which none is computed yet.
    pub fn blank(catalog: Arc<Catalog>, symbols: Arc<Symbols>, digests: DigestForm) -> Self {
        let entries = vec![View::default(); catalog.model.program.relations.len()];
        Self { catalog, symbols, digests, entries, is_blank: true }
    }

    /// The table of a relation, or an empty one.
    pub fn table(&self, relation: RelationId) -> Table {
        let columns = self.catalog.model.program.relations[relation].columns.len();
        self.entries[relation].table.clone().unwrap_or_else(|| Table::empty(columns))
    }

    /// What a job finds in a slot if nothing has changed.
    pub fn slot(&self, (relation, role): Slot) -> Option<Table> {
        match role {
            Role::Old | Role::New | Role::Growing => self.entries[relation].table.clone(),
            Role::Ranked => self.entries[relation].ranks.clone(),
            _ => None,
        }
    }

    /// The dictionary, for one call.
    pub fn dictionary(&self, execution: Execution) -> Dictionary {
        Dictionary::new(self.symbols.clone(), self.digests, execution.budget())
    }

    /// An epoch of a job that runs only once.
    pub(crate) fn schedule<'a>(
        &self,
        execution: Execution<'a>,
        job: &'a Job,
        tables: Tables,
    ) -> Result<Scheduler<'a>, Error> {
        let plans = PlanCache::new(&self.symbols, &Allowance::new(execution.budget(), 0));
        Scheduler::over(execution, job, Arc::new(plans), self.dictionary(execution), tables)
    }

    fn resume<'a>(
        &self,
        execution: Execution<'a>,
        job: &'a ResidentJob,
        tables: Tables,
    ) -> Result<Scheduler<'a>, Error> {
        Scheduler::over(execution, &job.job, job.plans(&self.symbols), self.dictionary(execution), tables)
    }

    /// Runs a resident job, and gives its results.
    fn run(&self, execution: Execution, job: &ResidentJob, tables: Tables) -> Result<HashMap<Slot, Frozen>, Error> {
        JobResults::of(execution, &job.job, |results| self.resume(execution, job, tables)?.run(results))
    }

    /// Reads the rows of a source, by the relation that would hold them.
    pub fn load(&self, execution: Execution, source: &dyn Source) -> Result<HashMap<RelationId, Loaded>, Error> {
        let declared = source.relations();
        let holders: Vec<RelationId> = declared.iter().map(|&it| self.catalog.holder(it)).collect::<Result<_, _>>()?;
        let job = &self.catalog.jobs(execution, Purpose::Load(holders.clone()))[0];
        let mut scheduler = self.resume(execution, job, &|_| None)?;
        let refusals = scheduler.load(source, &|place| declared[place])?;
        let mut refusals: HashMap<_, _> = refusals.into_iter().map(|(place, error)| (holders[place], error)).collect();
        let results = JobResults::of(execution, &job.job, |results| scheduler.run(results))?;
        Ok(results.into_iter().map(|((id, _), rows)| (id, Loaded { rows, refusal: refusals.remove(&id) })).collect())
    }

    fn lacks(&self, unit: &MaintenanceUnit) -> bool {
        let lacks =
            |view: &View| view.table.is_none() || unit.maintenance == Maintenance::Recursion && view.ranks.is_none();
        unit.members.iter().any(|&member| lacks(&self.entries[member]))
    }

    /// Whether each unit has its tables.
    pub fn is_complete(&self) -> bool {
        !self.catalog.model.units.iter().any(|unit| self.lacks(unit))
    }

    /// Computes each unit that has no tables, and the indexes that its maintenance needs.
    pub fn complete(&mut self, execution: Execution) -> Result<(), Error> {
        let catalog = self.catalog.clone();
        for (index, unit) in catalog.model.units.iter().enumerate() {
            if !self.lacks(unit) {
                continue;
            }
            execution.recorder.note(|record| record.unit = Some((index + 1, catalog.model.units.len())));
            let start = Instant::now();
            for (member, view) in self.compute(execution, unit)? {
                let table = view.table.map(|table| Table::of(execution.workspace, table.rows, None)).transpose()?;
                self.entries[member] = View { table, ..view };
            }
            for job in catalog.maintenance(execution, index).iter().flat_map(|(jobs, _)| jobs.iter()) {
                for ((relation, _), order) in missing_orders(self, execution, &job.job)? {
                    let mut table = self.table(relation);
                    table.add_index(execution.workspace, order)?;
                    self.entries[relation].table = Some(table);
                }
            }
            unit.members.iter().for_each(|&member| self.entries[member].cost = start.elapsed());
        }
        self.is_blank = false;
        Ok(())
    }

    /// The members of a unit as they follow from what it reads, with no indexes.
    pub fn compute(&self, execution: Execution, unit: &MaintenanceUnit) -> Result<Vec<(RelationId, View)>, Error> {
        let start = Instant::now();
        let job = &self.catalog.model.compute(unit);
        let results = JobResults::of(execution, job, |results| {
            self.schedule(execution, job, &|slot| self.slot(slot))?.run(results)
        })?;
        Ok(computed(execution.workspace, unit, results, start)?)
    }
}

/// The views of a unit's members, from the results of a job that began to compute them at `start`.
fn computed(
    workspace: &Workspace,
    unit: &MaintenanceUnit,
    mut results: HashMap<Slot, Frozen>,
    start: Instant,
) -> cursors::Result<Vec<(RelationId, View)>> {
    let mut ranked = results.iter().filter(|((_, role), _)| *role == Role::Ranked);
    let clock = ranked.try_fold(0, |clock, (_, ranks)| above(workspace, ranks, clock))?;
    let view = |&member: &RelationId| {
        let table = results.remove(&(member, Role::New)).map(Table::from);
        let ranks = results.remove(&(member, Role::Ranked)).map(|it| Table::of(workspace, it, None)).transpose()?;
        Ok((member, View { table, ranks, clock, cost: start.elapsed() }))
    };
    unit.members.iter().map(view).collect()
}

/// The least number from `clock` on that is above all of some ranks.
fn above(workspace: &Workspace, ranked: &Frozen, mut clock: u64) -> cursors::Result<u64> {
    ranked.scan(workspace, |batch| {
        clock = batch.columns[ranked.arity() - 1][..batch.len].iter().fold(clock, |clock, rank| clock.max(rank + 1));
        Ok(())
    })?;
    Ok(clock)
}
