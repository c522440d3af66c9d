//! The program of a database, with its model and the jobs that maintain it.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_ir::{RelationId, closest};
use draupnir_planner::stored::{Job, Maintenance, Model};
use draupnir_storage::{Budget, Reservation};
use parking_lot::Mutex;

use crate::{Error, ErrorKind, Program};

/// What a job takes for each of its rules, with its graph and the plans that it keeps, roughly.
const RULE_BYTES: usize = 16 << 10;

/// The jobs that are kept for later updates take this fraction of the budget at most.
const JOBS_SHARE: usize = 8;

type Jobs = Arc<[Job]>;

pub(crate) struct Design {
    pub program: Program,
    /// The relations that took rows from the caller, though they have no `.input`.
    pub fed: Vec<String>,
    pub model: Model,
    ids: HashMap<String, RelationId>,
    jobs: Mutex<(HashMap<usize, Jobs>, Reservation)>,
    most_bytes: usize,
}

impl Design {
    pub fn new(program: Program, fed: Vec<String>, budget: &Budget) -> Result<Arc<Self>, Error> {
        let model = Model::new(&program.checked, &fed, None);
        let ids = model.program.relations.iter().enumerate().map(|(id, it)| (it.name.clone(), id)).collect();
        let (jobs, most_bytes) = (Mutex::new((HashMap::new(), budget.reserve(0)?)), budget.limit() / JOBS_SHARE);
        Ok(Arc::new(Self { program, fed, model, ids, jobs, most_bytes }))
    }

    /// The relation of the model that has a name.
    pub(super) fn id(&self, name: &str) -> Option<RelationId> {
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

    /// The jobs that take changes through a unit, in the order in which they run, and what pays for them. There are
    /// none if they would take half of the budget, and the unit is then computed again.
    pub(super) fn jobs(&self, index: usize, budget: &Budget) -> Option<(Jobs, Option<Reservation>)> {
        if let Some(jobs) = self.jobs.lock().0.get(&index) {
            return Some((jobs.clone(), None));
        }
        let (model, unit) = (&self.model, &self.model.units[index]);
        let weight = Some(model.weight_of_jobs(unit)).filter(|&weight| weight <= budget.limit() / 2)?;
        let memory = budget.reserve(weight).ok()?;
        let jobs: Jobs = match unit.maintenance {
            Maintenance::Rows => [model.change_rows(unit)].into(),
            Maintenance::Groups => [model.change_groups(unit)].into(),
            Maintenance::Recursion => [model.shrink(unit), model.grow(unit)].into(),
            Maintenance::Whole => [].into(),
        };
        let bytes = weight.max(RULE_BYTES * jobs.iter().map(|job| job.program.rules.len()).sum::<usize>());
        let (kept, reservation) = &mut *self.jobs.lock();
        if reservation.bytes() + bytes <= self.most_bytes && reservation.grow(bytes).is_ok() {
            kept.insert(index, jobs.clone());
        }
        Some((jobs, Some(memory)))
    }
}
