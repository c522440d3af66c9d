//! Takes the rows that a transaction gives and takes through each unit in turn.
//!
//! A unit is maintained for as long as half a recomputation would take. After that, or at an error that may stem from
//! rows of two states, it is recomputed. So an update costs at most one and a half times what starting over does.

use std::collections::HashMap;
use std::time::Duration;

use draupnir_ir::RelationId;
use draupnir_planner::stored::{Job, Maintenance, Role, Slot, Unit};
use draupnir_storage::Frozen;

use super::State;
use super::build::{Loaded, Source, above};
use super::state::Entry;
use super::work::Work;
use crate::Error;
use crate::kept::Kept;
use crate::table::{Change, Table, side_by_side};

/// A shorter attempt could be lost to one pause of the machine.
const LEAST_ATTEMPT: Duration = Duration::from_millis(5);

/// What a transaction says so far, by the relation that holds the rows. No row is both added and removed.
#[derive(Default)]
pub(crate) struct Edits(HashMap<RelationId, Change>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    Insert,
    Delete,
}

/// The new entry of each member of a unit, and how its rows have changed.
type Renewed = Vec<(RelationId, Entry, Change)>;

struct Update<'a> {
    old: &'a State,
    new: State,
    /// Of the relations that have changed so far.
    changes: HashMap<RelationId, Change>,
}

impl Edits {
    /// Reads some rows, which override what it has said of them before. After an error it is as it was.
    pub fn add(&mut self, work: &Work, state: &State, effect: Effect, sources: Vec<Source>) -> Result<(), Error> {
        let (workspace, mut edited, declared) = (work.workspace(), Vec::new(), &state.design.program.checked.relations);
        let mut with_facts = sources.iter().filter(|(.., facts)| !facts.is_empty());
        with_facts.try_for_each(|&(relation, ..)| state.design.declared(&declared[relation].name).map(drop))?;
        for (holder, Loaded { rows, refusal }) in state.load(work, sources)? {
            let none = Frozen::empty(rows.arity());
            let Change { added, removed } =
                self.0.get(&holder).cloned().unwrap_or(Change { added: none.clone(), removed: none });
            if let Some(refusal) = refusal.filter(|_| effect == Effect::Insert) {
                let not_removed = rows.without(workspace, &removed)?;
                let new = not_removed.without(workspace, &state.table(holder).rows)?.without(workspace, &added)?;
                if new.rows() < not_removed.rows() {
                    return Err(refusal);
                }
            }
            edited.push((
                holder,
                match effect {
                    Effect::Insert => {
                        Change { added: added.with(workspace, &rows)?, removed: removed.without(workspace, &rows)? }
                    }
                    Effect::Delete => {
                        Change { added: added.without(workspace, &rows)?, removed: removed.with(workspace, &rows)? }
                    }
                },
            ));
        }
        self.0.extend(edited);
        Ok(())
    }

    /// The next state unless it is the same, and the rows that come to the outputs and those that go.
    pub fn apply(&self, work: &Work, old: &State) -> Result<(Option<State>, [Vec<Kept>; 2]), Error> {
        let (workspace, model) = (work.workspace(), &old.design.model);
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
            return Ok((None, Default::default()));
        }
        for (index, unit) in model.units.iter().enumerate() {
            if unit.reads.iter().any(|read| update.changes.contains_key(read)) {
                work.site.recorder.note(|record| record.unit = Some((index + 1, model.units.len())));
                for (member, entry, change) in update.renew(work, index)? {
                    update.new.entries[member] = entry;
                    update.changes.extend((change.rows() > 0).then_some((member, change)));
                }
            }
        }
        let outputs = [update.outputs(work, Role::Added)?, update.outputs(work, Role::Removed)?];
        Ok((Some(update.new), outputs))
    }
}

impl Update<'_> {
    fn mount(&self, slot @ (relation, role): Slot) -> Option<Table> {
        match role {
            Role::Old => self.old.mount(slot),
            Role::Added => self.changes.get(&relation).map(|change| change.added.clone().into()),
            Role::Removed => self.changes.get(&relation).map(|change| change.removed.clone().into()),
            _ => self.new.mount(slot),
        }
    }

    fn outputs(&self, work: &Work, role: Role) -> Result<Vec<Kept>, Error> {
        let (design, model) = (&self.new.design, &self.new.design.model);
        let outputs = design.program.checked.relations.iter().enumerate().filter(|(_, it)| !it.outputs.is_empty());
        let slots = outputs.map(|(id, _)| (model.partial.get(&id).map_or(id, |partial| partial.cached), role));
        let slots: Vec<Slot> =
            slots.filter(|&slot| self.mount(slot).is_some_and(|table| table.rows.rows() > 0)).collect();
        if slots.is_empty() {
            return Ok(Vec::new());
        }
        let job = model.export(slots.into_iter().map(|slot| (slot, None)));
        Ok(work.run_with_stdout(&job, &self.new, &|slot| self.mount(slot), &mut std::io::sink())?.kept)
    }

    fn renew(&self, work: &Work, index: usize) -> Result<Renewed, Error> {
        let (design, unit) = (&self.new.design, &self.new.design.model.units[index]);
        if unit.maintenance != Maintenance::Whole
            && let Some((jobs, _memory)) = design.jobs(index, work.workspace().budget())
        {
            let maintain = |work: &Work| match &jobs[..] {
                [shrink, grow] => self.recursion(work, unit, shrink, grow),
                jobs => self.one_pass(work, unit, &jobs[0]),
            };
            if work.site.options.tuning.never_recomputes {
                return maintain(work);
            }
            if let Ok(renewed) = work.attempt((self.old.entries[unit.members[0]].cost / 2).max(LEAST_ATTEMPT), maintain)
            {
                return Ok(renewed);
            }
        }
        let recomputed = |(member, entry): (RelationId, Entry)| {
            let old = self.old.table(member);
            let change = Change::between(work.workspace(), &old.rows, &entry.table.as_ref().unwrap_or(&old).rows)?;
            Ok((member, Entry { table: Some(old.changed(work.workspace(), &change)?), ..entry }, change))
        };
        self.new.compute(work, unit)?.into_iter().map(recomputed).collect()
    }

    fn one_pass(&self, work: &Work, unit: &Unit, job: &Job) -> Result<Renewed, Error> {
        let (member, results) = (unit.members[0], work.run(job, &self.new, &|slot| self.mount(slot))?);
        let result = |role| &results[&(member, role)];
        let change = match unit.maintenance {
            Maintenance::Groups => Change::between(work.workspace(), result(Role::Old), result(Role::New))?,
            _ => Change { added: result(Role::Added).clone(), removed: result(Role::Removed).clone() },
        };
        let table = Some(self.old.table(member).changed(work.workspace(), &change)?);
        Ok(vec![(member, Entry { table, ..self.old.entries[member].clone() }, change)])
    }

    /// The ranked rows of a recursion that have lost their support.
    fn dead(&self, work: &Work, shrink: &Job) -> Result<HashMap<RelationId, Frozen>, Error> {
        let (mut dead, mut dying) = (HashMap::<RelationId, Frozen>::new(), None::<HashMap<Slot, Frozen>>);
        loop {
            let mounts = |slot: Slot| match slot.1 {
                Role::Dead => dead.get(&slot.0).cloned().map(Table::from),
                Role::Dying => dying.as_ref().map(|dying| dying[&slot].clone().into()),
                Role::Added | Role::Removed if dying.is_some() => None,
                _ => self.mount(slot),
            };
            let next = work.run(shrink, &self.new, &mounts)?;
            if next.values().all(|rows| rows.rows() == 0) {
                return Ok(dead);
            }
            for (&(member, _), rows) in next.iter().filter(|(_, rows)| rows.rows() > 0) {
                let all = dead.get(&member).map_or(Ok(rows.clone()), |dead| dead.with(work.workspace(), rows))?;
                dead.insert(member, all);
            }
            dying = Some(next);
        }
    }

    fn recursion(&self, work: &Work, unit: &Unit, shrink: &Job, grow: &Job) -> Result<Renewed, Error> {
        let (workspace, dead) = (work.workspace(), self.dead(work, shrink)?);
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
        let mounts = |slot: Slot| match (slot.1, shrunk.get(&slot.0)) {
            (Role::Clock, _) => Some(now.clone()),
            (Role::New | Role::Growing, Some((left, _))) => Some(left.clone()),
            (Role::Removed, Some((_, gone))) => Some(gone.clone().into()),
            _ => self.mount(slot),
        };
        let came = work.run(grow, &self.new, &mounts)?;
        let rows = came.values().chain(dead.values()).map(Frozen::rows).sum();
        clock = came.values().try_fold(clock, |clock, ranked| above(workspace, ranked, clock))?;
        let mut renewed = side_by_side(workspace, rows, came.into_iter().collect(), |((member, _), added)| {
            let (mut entry, back) = (self.old.entries[member].clone(), without_ranks(&added)?);
            let reranked =
                Change { removed: dead.get(&member).cloned().unwrap_or(Frozen::empty(added.arity())), added };
            entry.ranks = entry.ranks.map(|ranks| ranks.changed(workspace, &reranked)).transpose()?;
            let none = Frozen::empty(back.arity());
            let (left, gone) = shrunk.get(&member).cloned().unwrap_or_else(|| (self.old.table(member), none.clone()));
            let change = Change::between(workspace, &gone, &back)?;
            // Where most rows come back, the old leaves mostly stay.
            entry.table = Some(match change.rows() < back.rows() / 2 {
                true => self.old.table(member).changed(workspace, &change)?,
                false => left.changed(workspace, &Change { added: back, removed: none })?,
            });
            Ok((member, entry, change))
        })?;
        renewed.iter_mut().for_each(|(_, entry, _)| entry.clock = clock);
        Ok(renewed)
    }
}
