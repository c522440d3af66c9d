//! Computes tables from scratch: all of a new database, or those that a state lacks.

use std::collections::HashMap;
use std::io::ErrorKind::NotFound;
use std::sync::Arc;
use std::time::Instant;

use draupnir_cursors::Result as Stored;
use draupnir_ir::{Constant, Io, Origin, Place, Program, RelationId};
use draupnir_planner::stored::{Maintenance, Role, Unit};
use draupnir_storage::{Frozen, Workspace};

use super::state::Entry;
use super::work::Work;
use super::{Design, State};
use crate::io::input_files;
use crate::schedule::Outcome;
use crate::table::Table;
use crate::{Error, ErrorKind, Options};

/// The files and feeds of a declared relation, and its facts.
pub(crate) type Source = (RelationId, Vec<Io>, Vec<Vec<Constant>>);

/// The rows that some sources give one relation.
pub(super) struct Loaded {
    pub rows: Frozen,
    /// The error for a row that the relation has already, if a field that is not read may set the two apart under a sum.
    pub refusal: Option<Error>,
}

impl State {
    /// The rows of some sources, by the relation that would hold them.
    pub(super) fn load(&self, work: &Work, sources: Vec<Source>) -> Result<HashMap<RelationId, Loaded>, Error> {
        let sources = sources.into_iter().filter(|(_, inputs, facts)| !inputs.is_empty() || !facts.is_empty());
        let held = sources.map(|(relation, inputs, facts)| Ok((self.design.holder(relation)?, inputs, facts)));
        let job = self.design.model.load(held.collect::<Result<Vec<_>, Error>>()?);
        let Outcome { results, mut refusals, .. } =
            work.run_with_stdout(&job, self, &|_| None, &mut std::io::sink())?;
        Ok(results.into_iter().map(|(slot, rows)| (slot.0, Loaded { rows, refusal: refusals.remove(&slot) })).collect())
    }

    /// Loads what the program of a blank state says, with the directives of `redirected`, and computes the rest.
    pub fn fill(&mut self, work: &Work, redirected: &Program) -> Result<(), Error> {
        for (id, relation) in redirected.relations.iter().enumerate() {
            if relation.traits.partial_key.is_some() && !self.design.model.partial.contains_key(&id) {
                let hint = "it has no rules, its key is folded, it depends on the order of evaluation, or it is recursive with a whole output";
                work.warn(relation.span, format!("`{}` is stored whole, though it is `.partial`", relation.name), hint);
            }
        }
        let is_needed = needed(redirected);
        let sources = redirected.relations.iter().enumerate().map(|(id, relation)| {
            let (missing, inputs): (Vec<Io>, _) =
                relation.inputs.iter().cloned().partition(|io| !is_needed[id] && is_missing(io, work.site.options));
            for io in missing {
                let message =
                    format!("the input of `{}` is not there, so it is stored without those rows", relation.name);
                work.warn(
                    io.span,
                    message,
                    "no output needs it, and a query that does is refused until `update --insert` adds rows",
                );
            }
            (id, inputs, relation.facts.clone())
        });
        for (holder, Loaded { rows, .. }) in self.load(work, sources.collect())? {
            self.entries[holder].table = Some(Table::of(work.workspace(), rows, None)?);
        }
        self.complete(work)
    }

    /// Refuses to answer from some relations, if they depend on an input that was missing and has not been given since.
    pub(super) fn check_given(&self, asked: impl IntoIterator<Item = RelationId>) -> Result<(), Error> {
        let (model, declared) = (&self.design.model, &self.design.program.checked.relations);
        let is_missing = |(id, holder): &(&RelationId, &RelationId)| {
            !declared[**id].inputs.is_empty() && self.entries[**holder].table.is_none()
        };
        let missing: Vec<RelationId> = model.given.iter().filter(is_missing).map(|(_, &holder)| holder).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let is_read = model.program.needed_for(asked.into_iter().collect());
        let Some(holder) = missing.into_iter().filter(|&holder| is_read[holder]).min() else { return Ok(()) };
        let name = model.shown_name(holder);
        let message =
            format!("the answer depends on `{name}`, whose input was not there when the database was created");
        Err(Error::with_hint(
            ErrorKind::BadData,
            message,
            format!("`update --insert {name}=FILE` gives it, even if that is empty"),
        ))
    }

    /// The relations that must go on taking rows, whatever rules are added to them.
    pub fn fed(&self) -> Vec<String> {
        let (model, mut fed) = (&self.design.model, self.design.fed.clone());
        let given = model.given.iter().filter(|(_, holder)| self.rows(**holder).rows() > 0);
        fed.extend(given.map(|(&relation, _)| model.shown_name(relation).to_owned()));
        fed.sort_unstable();
        fed.dedup();
        fed
    }

    /// The state of a program that is this one's with more text. It computes what that text has changed.
    /// `redirected` has the inputs of that text alone.
    pub fn extended(&self, work: &Work, design: Arc<Design>, redirected: &Program) -> Result<Self, Error> {
        let (old, new) = (&self.design.model, &design.model);
        let entries = vec![Entry::default(); new.program.relations.len()];
        let commit = self.commit.clone().map(|commit| super::state::Commit { program: None, ..commit });
        let mut state = Self { design: design.clone(), entries, commit, ..self.clone() };
        let before = |id: RelationId| self.design.id(&new.program.relations[id].name);
        let mut is_changed = vec![false; state.entries.len()];
        let sources = redirected.relations.iter().enumerate().map(|(id, relation)| {
            let earlier = before(id).map(|earlier| &self.design.program.checked.relations[earlier]);
            let facts = super::text::surplus(&relation.facts, earlier.map_or(&[], |it| &it.facts));
            (id, relation.inputs.clone(), facts)
        });
        let mut loaded = state.load(work, sources.collect())?;
        for (&declared, &holder) in &new.given {
            let earlier = before(declared).and_then(|earlier| old.given.get(&earlier));
            state.entries[holder].table = earlier.and_then(|&it| self.entries[it].table.clone());
            if let Some(Loaded { rows, refusal }) = loaded.remove(&holder) {
                let held = state.table(holder);
                if let Some(refusal) = refusal
                    && rows.without(work.workspace(), &held.rows)?.rows() < rows.rows()
                {
                    return Err(refusal);
                }
                is_changed[holder] = true;
                let all = held.rows.with(work.workspace(), &rows)?;
                state.entries[holder].table = Some(Table::of(work.workspace(), all, Some(&held))?);
            }
        }
        for keys in new.partial.values().map(|partial| partial.keys) {
            state.entries[keys] = before(keys).map(|earlier| self.entries[earlier].clone()).unwrap_or_default();
        }
        for unit in &new.units {
            let is_same = |&id: &RelationId| before(id).is_some_and(|earlier| new.is_like(id, old, earlier));
            let is_kept = unit.maintenance != Maintenance::Whole
                && unit.members.iter().all(is_same)
                && !unit.reads.iter().any(|&it| is_changed[it]);
            for &member in &unit.members {
                match before(member).filter(|_| is_kept) {
                    Some(earlier) => state.entries[member] = self.entries[earlier].clone(),
                    None => is_changed[member] = true,
                }
            }
        }
        state.complete(work).map(|()| state)
    }

    fn lacks(&self, unit: &Unit) -> bool {
        let lacks = |entry: &Entry| {
            entry.table.is_none() || unit.maintenance == Maintenance::Recursion && entry.ranks.is_none()
        };
        unit.members.iter().any(|&member| lacks(&self.entries[member]))
    }

    pub(super) fn is_complete(&self) -> bool {
        !self.design.model.units.iter().any(|unit| self.lacks(unit))
    }

    /// Computes each unit that has no tables, and the indexes that its updates need.
    pub(super) fn complete(&mut self, work: &Work) -> Result<(), Error> {
        let design = self.design.clone();
        for (index, unit) in design.model.units.iter().enumerate() {
            if !self.lacks(unit) {
                continue;
            }
            work.site.recorder.note(|record| record.unit = Some((index + 1, design.model.units.len())));
            let start = Instant::now();
            for (member, entry) in self.compute(work, unit)? {
                let table = entry.table.map(|table| Table::of(work.workspace(), table.rows, None)).transpose()?;
                self.entries[member] = Entry { table, ..entry };
            }
            for job in design.jobs(index, work.workspace().budget()).iter().flat_map(|(jobs, _)| jobs.iter()) {
                let tables = Work::tables(job, &|slot| self.mount(slot));
                for ((relation, _), order) in work.site.missing_orders(job, &tables, work.dictionary(self))? {
                    let mut table = self.table(relation);
                    table.add_index(work.workspace(), order)?;
                    self.entries[relation].table = Some(table);
                }
            }
            unit.members.iter().for_each(|&member| self.entries[member].cost = start.elapsed());
        }
        Ok(())
    }

    /// The members of a unit as they follow from what it reads, with no indexes.
    pub(super) fn compute(&self, work: &Work, unit: &Unit) -> Result<Vec<(RelationId, Entry)>, Error> {
        let start = Instant::now();
        let mut results = work.run(&self.design.model.compute(unit), self, &|slot| self.mount(slot))?;
        let (mut entries, mut clock) = (Vec::new(), 0);
        for &member in &unit.members {
            let (table, ranks) =
                (results.remove(&(member, Role::New)).map(Table::from), results.remove(&(member, Role::Ranked)));
            clock = ranks.iter().try_fold(clock, |clock, ranks| above(work.workspace(), ranks, clock))?;
            let ranks = ranks.map(|ranks| Table::of(work.workspace(), ranks, None)).transpose()?;
            entries.push((member, Entry { table, ranks, ..Entry::default() }));
        }
        entries.iter_mut().for_each(|(_, entry)| (entry.clock, entry.cost) = (clock, start.elapsed()));
        Ok(entries)
    }
}

/// For each relation, whether an output depends on it. A program with no output is there to be queried, so it needs all.
fn needed(program: &Program) -> Vec<bool> {
    let outputs = Vec::from_iter((0..program.relations.len()).filter(|&id| program.relations[id].is_output()));
    if outputs.is_empty() { vec![true; program.relations.len()] } else { program.needed_for(outputs) }
}

/// Whether the program names a file that is not there. One that the caller names is always wanted.
fn is_missing(io: &Io, options: &Options) -> bool {
    let Place::File(name) = &io.place else { return false };
    let cause = input_files(io, name, options)
        .map_err(|error| error.source)
        .and_then(|found| found.files[0].symlink_metadata());
    io.origin != Origin::Caller && !crate::io::is_uri(io, name) && cause.is_err_and(|cause| cause.kind() == NotFound)
}

/// The least number from `clock` on that is above all of some ranks.
pub(super) fn above(workspace: &Workspace, ranked: &Frozen, mut clock: u64) -> Stored<u64> {
    ranked.scan(workspace, |batch| {
        clock = batch.columns[ranked.arity() - 1][..batch.len].iter().fold(clock, |clock, rank| clock.max(rank + 1));
        Ok(())
    })?;
    Ok(clock)
}
