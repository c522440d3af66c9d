//! Takes the rows that have been pushed through each unit in turn.
//!
//! A unit is maintained for as long as half a recomputation would take. After that, or at an error that may stem from
//! rows of two states, it is recomputed. So an update costs at most one and a half times what starting over does.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::stored::{Maintenance, MaintenanceUnit, Role, Slot};
use draupnir_storage::Frozen;

use super::catalog::{Purpose, ResidentJob};
use super::{Loaded, View, Views, above, computed};
use crate::endpoints::{Outputs, Sign, Source};
use crate::execution::Execution;
use crate::fixpoint::{Lost, retract};
use crate::table::{Change, Table, side_by_side};

/// A shorter attempt could be lost to one pause of the machine.
const LEAST_ATTEMPT: Duration = Duration::from_millis(5);

/// What has been pushed so far, by the relation that holds the rows. No row is both added and removed.
#[derive(Default)]
pub(crate) struct Edits(HashMap<RelationId, Change>);

/// The new view of each member of a unit, and how its rows have changed.
type Renewed = Vec<(RelationId, View, Change)>;

struct Update<'a> {
    old: &'a Views,
    new: Views,
    /// The change of each relation that has changed so far.
    changes: HashMap<RelationId, Change>,
}

impl Edits {
    /// Reads some rows, which override what it has said of them before. After an error it is as it was.
    pub fn add(&mut self, execution: Execution, views: &Views, sign: Sign, source: &dyn Source) -> Result<(), Error> {
        let workspace = execution.workspace;
        let mut edited = Vec::new();
        for (holder, Loaded { rows, refusal }) in views.load(execution, source)? {
            let none = Frozen::empty(rows.arity());
            let Change { added, removed } =
                self.0.get(&holder).cloned().unwrap_or(Change { added: none.clone(), removed: none });
            if let Some(refusal) = refusal.filter(|_| sign == Sign::Insert) {
                let not_removed = rows.without(workspace, &removed)?;
                let new = not_removed.without(workspace, &views.table(holder).rows)?.without(workspace, &added)?;
                if new.rows() < not_removed.rows() {
                    return Err(refusal);
                }
            }
            edited.push((
                holder,
                match sign {
                    Sign::Insert => {
                        Change { added: added.with(workspace, &rows)?, removed: removed.without(workspace, &rows)? }
                    }
                    Sign::Delete => {
                        Change { added: added.without(workspace, &rows)?, removed: removed.with(workspace, &rows)? }
                    }
                },
            ));
        }
        self.0.extend(edited);
        Ok(())
    }

    /// Gives blank views their first rows, and computes all else.
    pub fn fill(self, execution: Execution, mut views: Views) -> Result<Views, Error> {
        for (holder, change) in self.0 {
            views.entries[holder].table = Some(Table::of(execution.workspace, change.added, None)?);
        }
        views.complete(execution).map(|()| views)
    }

    /// The next views, unless they are the same. `outputs` takes the rows that come to the outputs and those that go.
    pub fn apply(self, execution: Execution, old: &Views, outputs: &mut dyn Outputs) -> Result<Option<Views>, Error> {
        let workspace = execution.workspace;
        let model = &old.catalog.model;
        let mut update = Update { old, new: old.clone(), changes: HashMap::new() };
        for (&holder, Change { added, removed }) in &self.0 {
            let table = old.table(holder);
            let absent = removed.without(workspace, &table.rows)?;
            let change =
                Change { added: added.without(workspace, &table.rows)?, removed: removed.without(workspace, &absent)? };
            // A relation that is given no rows has been given, unlike one whose input is missing.
            if change.rows() > 0 || old.entries[holder].table.is_none() {
                update.new.entries[holder].table = Some(table.changed(workspace, &change)?);
                update.changes.insert(holder, change);
            }
        }
        if update.changes.is_empty() {
            return Ok(None);
        }
        for (index, unit) in model.units.iter().enumerate() {
            if unit.reads.iter().any(|read| update.changes.contains_key(read)) {
                execution.recorder.note(|record| record.unit = Some((index + 1, model.units.len())));
                for (member, view, change) in update.renew(execution, index)? {
                    update.new.entries[member] = view;
                    update.changes.extend((change.rows() > 0).then_some((member, change)));
                }
            }
        }
        for (sign, role) in [(Sign::Insert, Role::Added), (Sign::Delete, Role::Removed)] {
            outputs.begin(sign);
            update.export(execution, role, outputs)?;
        }
        Ok(Some(update.new))
    }
}

impl Update<'_> {
    fn slot(&self, slot @ (relation, role): Slot) -> Option<Table> {
        match role {
            Role::Old => self.old.slot(slot),
            Role::Added => self.changes.get(&relation).map(|change| change.added.clone().into()),
            Role::Removed => self.changes.get(&relation).map(|change| change.removed.clone().into()),
            _ => self.new.slot(slot),
        }
    }

    /// Hands out the rows that have come to each output, or that have gone.
    fn export(&self, execution: Execution, role: Role, outputs: &mut dyn Outputs) -> Result<(), Error> {
        let catalog = &self.new.catalog;
        for (id, _) in catalog.program.checked.relations.iter().enumerate().filter(|(_, it)| !it.outputs.is_empty()) {
            let slot = (catalog.model.partial.get(&id).map_or(id, |partial| partial.cached), role);
            if self.slot(slot).is_some_and(|table| table.rows.rows() > 0) {
                let job = &catalog.jobs(execution, Purpose::Export(slot))[0];
                self.new.resume(execution, job, &|slot| self.slot(slot))?.run(outputs)?;
            }
        }
        Ok(())
    }

    fn renew(&self, execution: Execution, index: usize) -> Result<Renewed, Error> {
        let catalog = &self.new.catalog;
        let unit = &self.new.catalog.model.units[index];
        if unit.maintenance != Maintenance::Whole
            && let Some((jobs, _memory)) = catalog.maintenance(execution, index)
        {
            let maintain = |execution: Execution| match &jobs[..] {
                [shrink, grow] => self.recursion(execution, unit, shrink, grow),
                jobs => self.one_job(execution, unit, &jobs[0]),
            };
            if execution.resources.tuning.never_recomputes {
                return maintain(execution);
            }
            if let Ok(renewed) =
                execution.attempt((self.old.entries[unit.members[0]].cost / 2).max(LEAST_ATTEMPT), maintain)
            {
                return Ok(renewed);
            }
        }
        let recomputed = |(member, view): (RelationId, View)| {
            let old = self.old.table(member);
            let change = Change::between(execution.workspace, &old.rows, &view.table.as_ref().unwrap_or(&old).rows)?;
            Ok((member, View { table: Some(old.changed(execution.workspace, &change)?), ..view }, change))
        };
        let job = &catalog.jobs(execution, Purpose::Compute(index))[0];
        let start = Instant::now();
        let results = self.new.run(execution, job, &|slot| self.new.slot(slot))?;
        computed(execution.workspace, unit, results, start)?.into_iter().map(recomputed).collect()
    }

    fn one_job(&self, execution: Execution, unit: &MaintenanceUnit, job: &ResidentJob) -> Result<Renewed, Error> {
        let member = unit.members[0];
        let results = self.new.run(execution, job, &|slot| self.slot(slot))?;
        let result = |role| &results[&(member, role)];
        let change = match unit.maintenance {
            Maintenance::Groups => Change::between(execution.workspace, result(Role::Old), result(Role::New))?,
            _ => Change { added: result(Role::Added).clone(), removed: result(Role::Removed).clone() },
        };
        let table = Some(self.old.table(member).changed(execution.workspace, &change)?);
        Ok(vec![(member, View { table, ..self.old.entries[member].clone() }, change)])
    }

    /// The ranked rows of a recursion that have lost their support.
    fn dead(&self, execution: Execution, shrink: &ResidentJob) -> Result<HashMap<RelationId, Frozen>, Error> {
        retract(execution.workspace, &|Lost { dead, dying }| {
            self.new.run(execution, shrink, &|slot| match slot.1 {
                Role::Dead => dead.get(&slot.0).cloned().map(Table::from),
                Role::Dying => dying.as_ref().map(|dying| dying[&slot].clone().into()),
                Role::Added | Role::Removed if dying.is_some() => None,
                _ => self.slot(slot),
            })
        })
    }

    fn recursion(
        &self,
        execution: Execution,
        unit: &MaintenanceUnit,
        shrink: &ResidentJob,
        grow: &ResidentJob,
    ) -> Result<Renewed, Error> {
        let workspace = execution.workspace;
        let dead = self.dead(execution, shrink)?;
        let without_ranks = |ranked: &Frozen| match ranked.arity() - 1 {
            0 => Frozen::of_rows(workspace, 1, &[0][..ranked.rows() as usize]),
            arity => ranked.projected(workspace, &Vec::from_iter(0..arity)),
        };
        // What is left of each member, and what has gone.
        let shrunk =
            side_by_side(workspace, dead.values().map(Frozen::rows).sum(), dead.iter().collect(), |(&member, dead)| {
                let removed = without_ranks(dead)?;
                let change = Change { added: Frozen::empty(removed.arity()), removed };
                Ok((member, (self.old.table(member).changed(workspace, &change)?, change.removed)))
            });
        let shrunk: HashMap<RelationId, (Table, Frozen)> = shrunk?.into_iter().collect();
        let mut clock = self.old.entries[unit.members[0]].clock;
        let now = Table::from(Frozen::of_rows(workspace, 1, &[clock])?);
        let tables = |slot: Slot| match (slot.1, shrunk.get(&slot.0)) {
            (Role::Clock, _) => Some(now.clone()),
            (Role::New | Role::Growing, Some((left, _))) => Some(left.clone()),
            (Role::Removed, Some((_, gone))) => Some(gone.clone().into()),
            _ => self.slot(slot),
        };
        let came = self.new.run(execution, grow, &tables)?;
        let rows = came.values().chain(dead.values()).map(Frozen::rows).sum();
        clock = came.values().try_fold(clock, |clock, ranked| above(workspace, ranked, clock))?;
        let mut renewed = side_by_side(workspace, rows, came.into_iter().collect(), |((member, _), added)| {
            let mut view = self.old.entries[member].clone();
            let back = without_ranks(&added)?;
            let reranked =
                Change { removed: dead.get(&member).cloned().unwrap_or(Frozen::empty(added.arity())), added };
            view.ranks = view.ranks.map(|ranks| ranks.changed(workspace, &reranked)).transpose()?;
            let none = Frozen::empty(back.arity());
            let (left, gone) = shrunk.get(&member).cloned().unwrap_or_else(|| (self.old.table(member), none.clone()));
            let change = Change::between(workspace, &gone, &back)?;
            // Where most rows come back, the old leaves mostly stay.
            view.table = Some(match change.rows() < back.rows() / 2 {
                true => self.old.table(member).changed(workspace, &change)?,
                false => left.changed(workspace, &Change { added: back, removed: none })?,
            });
            Ok((member, view, change))
        })?;
        renewed.iter_mut().for_each(|(_, view, _)| view.clock = clock);
        Ok(renewed)
    }
}
