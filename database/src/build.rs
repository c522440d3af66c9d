//! Computes a state from scratch: that of a new database, or of one whose program has been edited.

use std::collections::HashMap;
use std::io::ErrorKind::NotFound;
use std::sync::Arc;

use draupnir_compute::DigestForm;
use draupnir_connectors::{
    InputReader, Layouts, OutputWriter, RelationInput, RunOptions, Session, input_files, is_uri,
};
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{ChosenBy, Constant, Io, Place, Program, RelationId};
use draupnir_planner::stored::Maintenance;
use draupnir_runtime::{Catalog, Dataflow, Loaded, Sign, Table, Views};
use draupnir_storage::{Budget, Symbols};

use crate::state::State;

impl State {
    /// The first epoch of a program, with the directives of `redirected`.
    pub fn first(
        session: Session,
        catalog: Arc<Catalog>,
        lasting: &Budget,
        redirected: &Program,
    ) -> Result<Self, Error> {
        let execution = session.execution;
        let is_needed = needed(redirected);
        let mut inputs = Vec::new();
        for (id, relation) in redirected.relations.iter().enumerate() {
            if relation.traits.partial_key.is_some() && !catalog.model.partial.contains_key(&id) {
                let hint = "it has no rules, its key is folded, it depends on the order of evaluation, or it is recursive with a whole output";
                execution.warn(
                    relation.span,
                    format!("`{}` is stored whole, though it is `.partial`", relation.name),
                    hint,
                );
            }
            let mut input = RelationInput::of(relation);
            for io in input.inputs.to_mut().extract_if(.., |io| !is_needed[id] && is_missing(io, session.options)) {
                let message =
                    format!("the input of `{}` is not there, so it is stored without those rows", relation.name);
                let hint = "no output needs it, and a query that does is refused until `update --insert` adds rows";
                execution.warn(io.span, message, hint);
            }
            inputs.push((id, input));
        }
        let layouts = &Layouts::new(redirected, session.options);
        let blank = Views::blank(catalog, Arc::new(Symbols::new(lasting)), DigestForm::HashAndDepth);
        let mut dataflow = Dataflow::resident(blank.clone());
        dataflow.push(execution, Sign::Insert, &InputReader::new(session, redirected, layouts, inputs))?;
        let views = dataflow.advance(execution, &mut OutputWriter::new(session, layouts, &mut std::io::sink()))?;
        Ok(Self::new(views.unwrap_or(blank)))
    }

    /// Refuses to answer from some relations, if they depend on an input that was missing and has not been given since.
    pub(crate) fn check_given(&self, asked: impl IntoIterator<Item = RelationId>) -> Result<(), Error> {
        let model = &self.views.catalog.model;
        let declared = &self.views.catalog.program.checked.relations;
        let is_missing = |(id, holder): &(&RelationId, &RelationId)| {
            !declared[**id].inputs.is_empty() && self.views.entries[**holder].table.is_none()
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
        let model = &self.views.catalog.model;
        let mut fed = self.views.catalog.fed.clone();
        let given = model.given.iter().filter(|(_, holder)| self.views.table(**holder).rows.rows() > 0);
        fed.extend(given.map(|(&relation, _)| model.shown_name(relation).to_owned()));
        fed.sort_unstable();
        fed.dedup();
        fed
    }

    /// The state of a program that is this one's with more text, or without some rules of the relations named `rewritten`.
    /// It computes what has changed. `redirected` has the inputs of the new text alone.
    pub fn edited(
        &self,
        session: Session,
        catalog: Arc<Catalog>,
        redirected: &Program,
        rewritten: &[&str],
    ) -> Result<Self, Error> {
        let workspace = session.execution.workspace;
        let old = &self.views.catalog.model;
        let new = &catalog.model;
        let mut views = Views::blank(catalog.clone(), self.views.symbols.clone(), self.views.digests);
        let before = |id: RelationId| self.views.catalog.id(&new.program.relations[id].name);
        let mut is_changed = Vec::from_iter((0..views.entries.len()).map(|id| rewritten.contains(&new.shown_name(id))));
        let inputs = redirected.relations.iter().enumerate().map(|(id, relation)| {
            let known = before(id).map_or(&[][..], |earlier| &self.program().checked.relations[earlier].facts);
            (id, RelationInput { facts: surplus(&relation.facts, known).into(), ..RelationInput::of(relation) })
        });
        let layouts = &Layouts::new(redirected, session.options);
        let mut loaded = views.load(session.execution, &InputReader::new(session, redirected, layouts, inputs))?;
        for (&declared, &holder) in &new.given {
            let earlier = before(declared).and_then(|earlier| old.given.get(&earlier));
            views.entries[holder].table = earlier.and_then(|&it| self.views.entries[it].table.clone());
            if let Some(Loaded { rows, refusal }) = loaded.remove(&holder) {
                let held = views.table(holder);
                if let Some(refusal) = refusal
                    && rows.without(workspace, &held.rows)?.rows() < rows.rows()
                {
                    return Err(refusal);
                }
                is_changed[holder] = true;
                let all = held.rows.with(workspace, &rows)?;
                views.entries[holder].table = Some(Table::of(workspace, all, Some(&held))?);
            }
        }
        for keys in new.partial.values().map(|partial| partial.keys) {
            views.entries[keys] = before(keys).map(|earlier| self.views.entries[earlier].clone()).unwrap_or_default();
        }
        // The sums of functions are named by their places in the text, which an edit before them shifts.
        let has_moved = |id: RelationId| !rewritten.is_empty() && new.holds_totals(id);
        for unit in &new.units {
            let is_same =
                |&id: &RelationId| !has_moved(id) && before(id).is_some_and(|earlier| new.is_like(id, old, earlier));
            let is_kept = unit.maintenance != Maintenance::Whole
                && unit.members.iter().all(is_same)
                && !unit.reads.iter().chain(&unit.members).any(|&it| is_changed[it]);
            for &member in &unit.members {
                match before(member).filter(|_| is_kept) {
                    Some(earlier) => views.entries[member] = self.views.entries[earlier].clone(),
                    None => is_changed[member] = true,
                }
            }
        }
        views.complete(session.execution).map(|()| self.with_views(views))
    }
}

/// The facts that a list has more often than another.
pub fn surplus(facts: &[Vec<Constant>], known: &[Vec<Constant>]) -> Vec<Vec<Constant>> {
    if facts.len() == known.len() {
        return Vec::new();
    }
    let mut counts = HashMap::<&[Constant], usize>::new();
    known.iter().for_each(|fact| *counts.entry(&fact[..]).or_insert(0) += 1);
    let is_new = |fact: &&Vec<Constant>| {
        counts.get_mut(&fact[..]).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    };
    facts.iter().filter(is_new).cloned().collect()
}

/// For each relation, whether an output depends on it. A program with no output is there to be queried, so it needs all.
fn needed(program: &Program) -> Vec<bool> {
    let outputs = Vec::from_iter((0..program.relations.len()).filter(|&id| program.relations[id].is_output()));
    if outputs.is_empty() { vec![true; program.relations.len()] } else { program.needed_for(outputs) }
}

/// Whether the program names a file that is not there. One that the caller names is always wanted.
fn is_missing(io: &Io, options: &RunOptions) -> bool {
    let Place::File(name) = &io.place else { return false };
    let cause = input_files(io, name, options)
        .map_err(|error| error.source)
        .and_then(|found| found.files[0].symlink_metadata());
    io.origin != ChosenBy::Caller && !is_uri(io, name) && cause.is_err_and(|cause| cause.kind() == NotFound)
}
