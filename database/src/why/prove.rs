//! Why a fact holds. Each step is found by a job that tries one rule on one row, and ranks keep a recursion from going round.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use draupnir_cursors::Word;
use draupnir_ir::RelationId;
use draupnir_ir::report::Error;
use draupnir_planner::stored::{Job, Premise, Role, Slot, Witness};
use draupnir_runtime::{Dataflow, Execution, JobResults, Table, Views};
use draupnir_storage::{Frozen, Reservation};

use super::proof::{Proof, Step, StepKind};
use super::search::{first_rows, one_row};
use super::steps::StepList;
use crate::partial::with_keys;

/// What a step takes while it waits, and its row among those that have been seen. It is the size of a [`Pending`] and of an
/// entry of that set, both doubled since their tables may be half empty.
const STEP_BYTES: usize = 2 * (size_of::<(usize, Pending)>() + size_of::<(RelationId, Vec<Word>)>());

enum Pending {
    Row(RelationId, Vec<Word>),
    Made(Step),
}

struct Prover<'a> {
    execution: Execution<'a>,
    views: Views,
    steps: StepList<'a>,
    /// The depth at which steps are cut.
    deepest: usize,
    witnesses: HashMap<RelationId, Rc<[Witness]>>,
    /// The rows of transient relations, and the ranks of recursions that store none.
    made: HashMap<Slot, Table>,
    /// For a relation that has groups, the key of the one that those ranks are of.
    groups: HashMap<RelationId, Vec<Word>>,
    seen: HashSet<(RelationId, Vec<Word>)>,
    /// The steps that are yet to be proved, each with its depth. The next is the last.
    waiting: Vec<(usize, Pending)>,
    memory: Reservation,
}

/// Proves a row that its relation has, with no step below the depth `deepest`.
pub(super) fn prove<'a>(
    execution: Execution<'a>,
    views: Views,
    steps: StepList<'a>,
    (relation, row): (RelationId, Vec<Word>),
    deepest: usize,
) -> Result<Proof, Error> {
    let mut prover = Prover {
        execution,
        views,
        steps,
        deepest,
        witnesses: HashMap::new(),
        made: HashMap::new(),
        groups: HashMap::new(),
        seen: HashSet::new(),
        waiting: vec![(0, Pending::Row(relation, row))],
        memory: execution.budget().reserve(0)?,
    };
    while let Some((depth, pending)) = prover.waiting.pop() {
        let step = match pending {
            Pending::Row(relation, row) => prover.step(relation, row, depth)?,
            Pending::Made(step) => step,
        };
        prover.steps.push(depth, step)?;
    }
    Ok(prover.steps.finish())
}

impl Prover<'_> {
    /// The step of a row. Its premises are left waiting.
    fn step(&mut self, relation: RelationId, row: Vec<Word>, depth: usize) -> Result<Step, Error> {
        let catalog = self.views.catalog.clone();
        let workspace = self.execution.workspace;
        let model = &catalog.model;
        let is_holder = catalog.model.given.values().any(|&holder| holder == relation);
        let mut relation = catalog.id(model.shown_name(relation)).unwrap_or(relation);
        let step = self.steps.atom(model, StepKind::Input, relation, &Vec::from_iter(row.iter().copied().map(Some)))?;
        let goal = one_row(workspace, &row)?;
        let given =
            model.given.get(&relation).filter(|_| !model.is_total(relation)).map(|&it| self.views.table(it).rows);
        if is_holder || given.map(|given| goal.without(workspace, &given)).transpose()?.is_some_and(|it| it.rows() == 0)
        {
            return Ok(step);
        }
        if depth == self.deepest && !self.seen.contains(&(relation, row.clone())) {
            return Ok(Step { kind: StepKind::Cut, ..step });
        }
        if !self.seen.insert((relation, row.clone())) {
            return Ok(Step { kind: StepKind::Repeated, ..step });
        }
        if let Some(partial) = model.partial.get(&relation).filter(|partial| partial.is_carried) {
            let key = (relation, partial.key.iter().map(|&column| row[column]).collect());
            if let Some(views) = with_keys(self.execution, &self.views, &[key])? {
                self.views = views;
                self.made.clear();
            }
            relation = partial.cached;
        }
        if let Some(key) = model.group_key(relation).map(|key| Vec::from_iter(key.iter().map(|&column| row[column])))
            && self.groups.insert(relation, key.clone()) != Some(key)
        {
            self.made.remove(&(relation, Role::Ranked));
        }
        let witnesses = self.witnesses.entry(relation).or_insert_with(|| model.witnesses(relation).into()).clone();
        let is_total = model.is_total(relation);
        let mut below = Vec::new();
        let mut step = Step { kind: if is_total { StepKind::Group } else { StepKind::Unexplained }, ..step };
        for witness in witnesses.iter() {
            let bindings = self.bindings(&witness.job, relation, &goal, is_total)?;
            let rule = witness.span.filter(|_| !bindings.is_empty()).map(|span| self.steps.rule(span));
            for binding in &bindings {
                let is_cut = is_total && depth + 1 == self.deepest;
                if is_total {
                    let item = Step::new(if is_cut { StepKind::Cut } else { StepKind::Item }, "item".into());
                    below.push((depth + 1, Pending::Made(Step { rule: rule.clone(), ..item })));
                }
                let premises = if is_cut { Vec::new() } else { self.premises(witness, binding)? };
                self.memory.grow(STEP_BYTES * (premises.len() + 1))?;
                below.extend(premises.into_iter().map(|premise| (depth + 1 + usize::from(is_total), premise)));
            }
            if !is_total && !bindings.is_empty() {
                step.kind = StepKind::Derived;
                step.rule = rule;
                break;
            }
        }
        self.waiting.extend(below.into_iter().rev());
        Ok(step)
    }

    /// Runs a job, after those that make what it reads and the database lacks.
    fn run(&mut self, job: &Job, goal: Option<&Frozen>) -> Result<HashMap<Slot, Frozen>, Error> {
        let model = &self.views.catalog.clone().model;
        for &(_, slot @ (relation, role)) in &job.tables {
            let maker = match role {
                _ if self.made.contains_key(&slot) => continue,
                Role::New if model.is_transient[relation] => model.materialise(relation),
                Role::Ranked if self.views.entries[relation].ranks.is_none() => model.replay(relation),
                _ => continue,
            };
            let results = self.run(&maker, goal)?;
            self.made.extend(results.into_iter().map(|(slot, rows)| (slot, rows.into())));
        }
        let tables = |slot: Slot| match slot.1 {
            Role::Goal => goal.cloned().map(Table::from),
            _ => self.made.get(&slot).cloned().or_else(|| self.views.slot(slot)),
        };
        JobResults::of(self.execution, job, |results| {
            Dataflow::over(self.execution, &self.views, job, &tables)?.advance(self.execution, results).map(drop)
        })
    }

    /// The first binding that gives a row, or `all`.
    fn bindings(&mut self, job: &Job, relation: RelationId, goal: &Frozen, all: bool) -> Result<Vec<Vec<Word>>, Error> {
        let found = &self.run(job, Some(goal))?[&(relation, Role::Goal)];
        let count = if all { found.rows() } else { found.rows().min(1) } as usize;
        self.memory.grow(count * (found.arity() + 4) * size_of::<Word>())?;
        first_rows(self.execution.workspace, found, count)
    }

    fn premises(&self, witness: &Witness, binding: &[Word]) -> Result<Vec<Pending>, Error> {
        let model = &self.views.catalog.model;
        let mut premises = Vec::new();
        for premise in &witness.premises {
            premises.push(match premise {
                Premise::Row(relation, _) if model.partial.values().any(|partial| partial.keys == *relation) => {
                    continue;
                }
                Premise::Row(relation, columns) => Pending::Row(*relation, binding[columns.clone()].to_vec()),
                Premise::Absent(relation, columns) => {
                    let words: Vec<_> = columns.iter().map(|it| it.map(|at| binding[at])).collect();
                    let step = self.steps.atom(model, StepKind::Absent, *relation, &words)?;
                    Pending::Made(Step { text: format!("!{}", step.text), ..step })
                }
                Premise::Fold(name, column) => {
                    let bindings = &witness.job.program.relations[witness.job.results[0].0];
                    let words: Vec<_> = (0..binding.len()).map(|at| (at == *column).then_some(binding[at])).collect();
                    let [text, json] = self.steps.texts(bindings, &words)?.map(|mut texts| texts.swap_remove(*column));
                    Pending::Made(Step {
                        row: format!("[{json}]"),
                        ..Step::new(StepKind::Aggregate, format!("{name} = {text}"))
                    })
                }
            });
        }
        Ok(premises)
    }
}
