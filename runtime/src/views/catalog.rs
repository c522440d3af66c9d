//! What a resident dataflow has made of its program: the views, the jobs that maintain them, and their plans.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{RelationId, closest};
use draupnir_planner::stored::{Job, Maintenance, Model, Slot};
use draupnir_storage::{Budget, Reservation, Symbols};
use parking_lot::Mutex;

use crate::definition::Definition;
use crate::execution::Execution;
use crate::plans::{Allowance, Charge, PlanCache};

/// What a job takes for each of its rules and relations, with its graph, roughly.
const RULE_BYTES: usize = 4 << 10;

/// The jobs that are kept for later epochs take this fraction of the budget at most, and so do their plans. Each has a share
/// of its own, since all jobs are made before any plan is.
const KEPT_SHARE: usize = 16;

/// What some jobs are for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    /// Taking rows from outside, for the relations that hold them.
    Load(Vec<RelationId>),
    /// Computing a unit from scratch.
    Compute(usize),
    /// Taking changes through a unit. They are in the order in which they run.
    Maintain(usize),
    /// Handing out a change.
    Export(Slot),
}

type Jobs = Arc<[ResidentJob]>;

/// A job, with the plans that it has had.
pub(super) struct ResidentJob {
    pub job: Job,
    plans: Mutex<Option<Arc<PlanCache>>>,
    allowance: Allowance,
}

/// All that a resident dataflow keeps from one epoch to the next but its rows. Its snapshots share it.
pub struct Catalog {
    /// The program as it was given.
    pub program: Definition,
    /// The relations that took rows from the caller, though they have no `.input`.
    pub fed: Vec<String>,
    /// The program as it is stored and maintained.
    pub model: Model,
    ids: HashMap<String, RelationId>,
    jobs: Mutex<HashMap<Purpose, (Jobs, Charge)>>,
    job_memory: Allowance,
    plan_memory: Allowance,
}

impl ResidentJob {
    /// The plans that it has had with a dictionary. Those that it had with another have other ids for their constants.
    pub fn plans(&self, symbols: &Arc<Symbols>) -> Arc<PlanCache> {
        let mut plans = self.plans.lock();
        plans.take_if(|plans| !plans.is_for(symbols));
        plans.get_or_insert_with(|| Arc::new(PlanCache::new(symbols, &self.allowance))).clone()
    }
}

impl Catalog {
    /// A catalog with no job yet. What it keeps is paid from `budget`.
    pub fn new(program: Definition, fed: Vec<String>, budget: &Budget) -> Arc<Self> {
        let model = Model::new(&program.checked, &fed, None);
        let ids = model.program.relations.iter().enumerate().map(|(id, it)| (it.name.clone(), id)).collect();
        let [job_memory, plan_memory] = [(); 2].map(|()| Allowance::new(budget, budget.limit() / KEPT_SHARE));
        Arc::new(Self { program, fed, model, ids, jobs: Mutex::default(), job_memory, plan_memory })
    }

    /// The relation of the model that has a name.
    pub fn id(&self, name: &str) -> Option<RelationId> {
        self.ids.get(name).copied()
    }

    /// The declared relation with a name that a user gives, or else an error.
    pub fn declared(&self, name: &str) -> Result<RelationId, Error> {
        let relations = &self.program.checked.relations;
        match self.id(name).filter(|&id| id < relations.len()) {
            Some(id) if !relations[id].traits.is_inline => Ok(id),
            Some(_) => Err(Error::new(ErrorKind::BadOption, format!("`{name}` is `inline`, so it has no rows"))),
            None => {
                let meant = closest(name, relations.iter().map(|relation| relation.name.as_str()));
                let hint = meant.map(|meant| format!("did you mean `{meant}`?"));
                Err(Error::with_hint(ErrorKind::BadOption, format!("the database has no relation `{name}`"), hint))
            }
        }
    }

    /// The relation that holds the rows that are given to a declared one.
    pub(super) fn holder(&self, relation: RelationId) -> Result<RelationId, Error> {
        self.model.given.get(&relation).copied().ok_or_else(|| {
            let name = self.model.shown_name(relation);
            let hint = "change what it is derived from; only a relation with an `.input`, with facts or with no rules takes rows";
            Error::with_hint(ErrorKind::BadOption, format!("`{name}` is derived by rules, and takes no rows"), hint.to_owned())
        })
    }

    /// The relations whose rows are not derived: those that are given, and the keys of partial ones.
    pub fn holders(&self) -> impl Iterator<Item = RelationId> {
        self.model.given.values().copied().chain(self.model.partial.values().map(|partial| partial.keys))
    }

    /// The jobs for a purpose. They are lowered unless they are resident, and stay so if there is room.
    pub(super) fn jobs(&self, execution: Execution, purpose: Purpose) -> Jobs {
        if let Some((jobs, _)) = self.jobs.lock().get(&purpose) {
            return jobs.clone();
        }
        let model = &self.model;
        let jobs = match purpose {
            Purpose::Load(ref holders) => vec![model.load(holders)],
            Purpose::Compute(index) => vec![model.compute(&model.units[index])],
            Purpose::Export(slot) => vec![model.export([(slot, None)])],
            Purpose::Maintain(index) => {
                let unit = &model.units[index];
                match unit.maintenance {
                    Maintenance::Rows => vec![model.change_rows(unit)],
                    Maintenance::Groups => vec![model.change_groups(unit)],
                    Maintenance::Recursion => vec![model.shrink(unit), model.grow(unit)],
                    Maintenance::Whole => Vec::new(),
                }
            }
        };
        execution.resources.tuning.count(|counts| counts.graphs += jobs.len());
        let items: usize = jobs.iter().map(|job| job.program.rules.len() + job.program.relations.len()).sum();
        let weight = if let Purpose::Maintain(index) = purpose { model.weight_of_jobs(&model.units[index]) } else { 0 };
        let resident = |job| ResidentJob { job, plans: Mutex::default(), allowance: self.plan_memory.clone() };
        let jobs: Jobs = jobs.into_iter().map(resident).collect();
        if let Some(charge) = self.job_memory.try_charge(weight.max(RULE_BYTES * items)) {
            self.jobs.lock().insert(purpose, (jobs.clone(), charge));
        }
        jobs
    }

    /// The jobs that maintain a unit, and what pays for them while they are not resident.
    ///
    /// There are none if they would take half of the budget, and the unit is then computed again.
    pub(super) fn maintenance(&self, execution: Execution, index: usize) -> Option<(Jobs, Reservation)> {
        let is_resident = self.jobs.lock().contains_key(&Purpose::Maintain(index));
        let weight = if is_resident { 0 } else { self.model.weight_of_jobs(&self.model.units[index]) };
        let memory = (weight <= execution.budget().limit() / 2).then(|| execution.budget().reserve(weight).ok())??;
        Some((self.jobs(execution, Purpose::Maintain(index)), memory))
    }
}
