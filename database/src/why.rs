//! Proofs. Nothing is stored for them: each step is found by a job that tries one rule on one row, and ranks keep a
//! recursion from going round.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use draupnir_connectors::{Layouts, Resolver, Session};
use draupnir_cursors::{Version, Word};
use draupnir_formats::{Layout, RowBuffer, Syntax};
use draupnir_ir::report::{Error, ErrorKind, Location};
use draupnir_ir::{Relation, RelationId, Span};
use draupnir_planner::stored::{Job, Premise, Role, Slot, Witness};
use draupnir_runtime::{Dataflow, Execution, JobResults, Table, Views, rule_text};
use draupnir_storage::{Frozen, Reservation};

use crate::partial::with_keys;
use crate::proof::{Proof, Step, StepKind};
use crate::query::Question;
use crate::state::State;
use crate::store::Store;

/// What a step takes beside its texts, with its place among the rows that have been seen.
const STEP_BYTES: usize = 400;

enum Pending {
    Row(RelationId, Vec<Word>),
    Made(Step),
}

struct Prover<'a> {
    execution: Execution<'a>,
    views: Views,
    layouts: Layouts,
    witnesses: HashMap<RelationId, Rc<[Witness]>>,
    /// The rows of transient relations, and the ranks of recursions that store none.
    made: HashMap<Slot, Table>,
    /// For a relation that has groups, the key of the one that those ranks are of.
    groups: HashMap<RelationId, Vec<Word>>,
    seen: HashSet<(RelationId, Vec<Word>)>,
    /// The steps that are yet to be proved, each with its depth. The next is the last.
    waiting: Vec<(usize, Pending)>,
    rules: HashMap<Span, Arc<(Location, String)>>,
    memory: Reservation,
}

impl Question {
    /// Proves the one fact that it matches.
    pub fn prove(&self, session: Session, store: &Store, state: &mut Arc<State>, text: &str) -> Result<Proof, Error> {
        let refuse = |kind, message: String| Err(Error::new(kind, message));
        let Some(relation) = self.atom.filter(|&id| !state.views.catalog.model.program.relations[id].traits.is_inline)
        else {
            return refuse(
                ErrorKind::BadProgram,
                "a proof is of one fact of a relation that has rows, such as `path(1, 9)`".into(),
            );
        };
        let table = self.answer(session, store, state)?.table;
        let stored = match table.rows() {
            0 => return refuse(ErrorKind::NotFound, format!("`{}` does not hold", text.trim())),
            1 => table.backing.sample(Version::All, table.order.len().max(1), 1)?,
            count => {
                return refuse(
                    ErrorKind::BadProgram,
                    format!("`{}` matches {count} facts, and a proof is of one", text.trim()),
                );
            }
        };
        let mut row = vec![0; table.order.len()];
        table.order.iter().zip(stored).for_each(|(&column, word)| row[column] = word);
        let mut prover = Prover {
            execution: session.execution,
            views: state.views.clone(),
            layouts: Layouts::new(&self.program.checked, session.options),
            witnesses: HashMap::new(),
            made: HashMap::new(),
            groups: HashMap::new(),
            seen: HashSet::new(),
            waiting: vec![(0, Pending::Row(relation, row))],
            rules: HashMap::new(),
            memory: session.execution.budget().reserve(0)?,
        };
        let mut steps = Vec::new();
        while let Some((depth, pending)) = prover.waiting.pop() {
            let step = match pending {
                Pending::Row(relation, row) => prover.step(relation, row, depth)?,
                Pending::Made(step) => step,
            };
            prover.memory.grow(step.text.len() + step.row.len())?;
            steps.push(Step { depth, ..step });
        }
        Ok(Proof::new(steps))
    }
}

impl Prover<'_> {
    /// The step of a row. Its premises are left waiting.
    fn step(&mut self, relation: RelationId, row: Vec<Word>, depth: usize) -> Result<Step, Error> {
        let catalog = self.views.catalog.clone();
        let workspace = self.execution.workspace;
        let model = &catalog.model;
        let is_holder = catalog.model.given.values().any(|&holder| holder == relation);
        let mut relation = catalog.id(model.shown_name(relation)).unwrap_or(relation);
        let step = self.atom(StepKind::Input, relation, row.iter().copied().map(Some).collect())?;
        let goal = Frozen::of_rows(workspace, row.len().max(1), if row.is_empty() { &[0] } else { &row })?;
        let given =
            model.given.get(&relation).filter(|_| !model.is_total(relation)).map(|&it| self.views.table(it).rows);
        if is_holder || given.map(|given| goal.without(workspace, &given)).transpose()?.is_some_and(|it| it.rows() == 0)
        {
            return Ok(step);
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
            let rule = witness.span.filter(|_| !bindings.is_empty()).map(|span| self.rule(span));
            for binding in &bindings {
                if is_total {
                    let item = Step { kind: StepKind::Item, rule: rule.clone(), ..Step::of_text("item".into()) };
                    below.push((depth + 1, Pending::Made(item)));
                }
                let premises = self.premises(witness, binding)?;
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

    fn rule(&mut self, span: Span) -> Arc<(Location, String)> {
        let sources = self.execution.sources();
        self.rules
            .entry(span)
            .or_insert_with(|| Arc::new((Location::of(span, sources), rule_text(sources, span))))
            .clone()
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
        let mut bindings = Vec::new();
        let count = if all { found.rows() } else { found.rows().min(1) } as usize;
        self.memory.grow(count * (found.arity() + 4) * size_of::<Word>())?;
        found.scan(self.execution.workspace, |batch| {
            let row = |at: usize| batch.columns[..found.arity()].iter().map(|column| column[at]).collect();
            bindings.extend((0..batch.len.min(count - bindings.len())).map(row));
            Ok(())
        })?;
        Ok(bindings)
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
                    let step = self.atom(
                        StepKind::Absent,
                        *relation,
                        columns.iter().map(|it| it.map(|at| binding[at])).collect(),
                    )?;
                    Pending::Made(Step { text: format!("!{}", step.text), ..step })
                }
                Premise::Fold(name, column) => {
                    let bindings = &witness.job.program.relations[witness.job.results[0].0];
                    let words = (0..binding.len()).map(|at| (at == *column).then_some(binding[at])).collect();
                    let [text, json] = self.texts(bindings, words)?.map(|mut texts| texts.swap_remove(*column));
                    Pending::Made(Step { row: format!("[{json}]"), ..Step::of_text(format!("{name} = {text}")) })
                }
            });
        }
        Ok(premises)
    }

    fn atom(&self, kind: StepKind, relation: RelationId, words: Vec<Option<Word>>) -> Result<Step, Error> {
        let model = &self.views.catalog.model;
        let name = model.shown_name(relation);
        let [texts, json] = self.texts(&model.program.relations[relation], words)?;
        let step = Step::of_text(format!("{name}({})", texts.join(", ")));
        Ok(Step { kind, relation: Some(name.to_owned()), row: format!("[{}]", json.join(",")), ..step })
    }

    /// Each value of a row as a program has it, and as JSON.
    fn texts(&self, relation: &Relation, words: Vec<Option<Word>>) -> Result<[Vec<String>; 2], Error> {
        let layout = self.layouts.of_rows(relation);
        let symbols = self.views.dictionary(self.execution);
        let is_text = |at: usize| words[at].is_some() && layout.fields[at].has_bytes();
        let budget = self.execution.workspace.budget();
        let row: Vec<Word> = words.iter().map(|word| word.unwrap_or(0)).collect();
        let mut rows = RowBuffer::default();
        rows.reset(row.len());
        let mut resolver = Resolver::new(&symbols, &layout, budget, (0..row.len()).filter(|&at| is_text(at)).collect());
        resolver.for_each(&row.chunks(1).collect::<Vec<_>>(), 1, |_, texts| {
            let mut texts = texts.iter();
            rows.push(&layout.fields, |at, _| {
                (row[at], is_text(at).then(|| texts.next()).flatten().unwrap_or_default())
            });
            Ok::<_, Error>(())
        })?;
        Ok([(Syntax::Quoted, "_"), (Syntax::JsonArrays, "null")].map(|(syntax, blank)| {
            let layout = Layout { syntax, ..layout.clone() };
            let text = |at: usize| {
                let mut text = Vec::new();
                words[at]
                    .map(|_| layout.print_cell(&rows, 0, at, &mut text))
                    .map_or(blank.into(), |()| on_one_line(&text))
            };
            (0..row.len()).map(text).collect()
        }))
    }
}

/// A text with escapes for what would break its line, steer a terminal, or not be UTF-8. JSON stays valid.
fn on_one_line(text: &[u8]) -> String {
    let mut line = String::new();
    for piece in text.utf8_chunks() {
        for character in piece.valid().chars() {
            match character {
                '\n' | '\r' | '\t' => line.extend(character.escape_default()),
                _ if character.is_control() => line += &format!("\\u{:04x}", u32::from(character)),
                _ => line.push(character),
            }
        }
        line += &piece.invalid().escape_ascii().to_string();
    }
    line
}
