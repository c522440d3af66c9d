//! Checks a proof against the rules: the reference evaluator must derive each step from its premises alone.
//! Checks why a fact does not hold against the stored rows.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fmt::Write;
use std::sync::Arc;

use draupnir::{Goal, Notation, Relation, Snapshot, Step, StepKind};
use draupnir_datalog::ast::{self, DirectiveKind, Formula};
use draupnir_tests::outcome::Files;
use draupnir_tests::random::Random;
use draupnir_tests::reference::{Database, Stop, syntax_tree};
use draupnir_tests::types::NARROW;
use draupnir_tests::value::{Tuple, Value};

use crate::kept::rows_of;
use crate::updates::texts;

/// Of one proof, as many are given to the reference. The shape of all is checked.
const JUDGED_STEPS: usize = 12;

/// What the reference may spend on one.
const EFFORT: u64 = 100_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

pub struct Judge {
    tree: ast::Program,
    is_narrow: bool,
    /// Whether the program has what a proof cannot explain.
    has_riddles: bool,
    database: Database,
    /// The tuple of each relation and row of JSON.
    rows: BTreeMap<(String, String), Tuple>,
}

fn fault(stop: Stop) -> String {
    format!("{stop:?}")
}

fn is_limit(directive: &ast::Directive) -> bool {
    directive.kind == DirectiveKind::LimitSize
}

/// The steps one below the first.
fn premises(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    let below = steps[1..].iter().take_while(|step| step.depth() > steps[0].depth()).count();
    (1..=below).filter(|&at| steps[at].depth() == steps[0].depth() + 1).map(|at| &steps[at..])
}

fn positive_atoms<'t>(formula: &'t Formula, is_positive: bool, atoms: &mut Vec<&'t ast::Atom>) {
    match formula {
        Formula::Atom(atom) if is_positive => atoms.push(atom),
        Formula::Not(inner) => positive_atoms(inner, !is_positive, atoms),
        Formula::All(parts) | Formula::Any(parts) => parts.iter().for_each(|it| positive_atoms(it, is_positive, atoms)),
        _ => {}
    }
}

impl Judge {
    pub fn new(text: &str, relations: &[Relation]) -> Outcome<Self> {
        let (mut database, mut rows) = (Database::declared(text).map_err(fault)?, BTreeMap::new());
        for relation in relations {
            let tuples = rows_of(relation)?;
            rows.extend(
                texts(relation)?.into_iter().map(|row| (relation.name().to_owned(), row)).zip(tuples.iter().cloned()),
            );
            let own = database.relations.iter_mut().find(|it| it.name == relation.name()).ok_or("no such relation")?;
            own.tuples = Arc::new(tuples.into_iter().collect());
        }
        let tree = syntax_tree(text).map_err(fault)?;
        let riddles = ["ord(", "as(", "autoinc", "$)", "$,", "recursive_iteration_cnt", "debug_delta", ".lattice"];
        let has_riddles =
            riddles.iter().any(|it| text.contains(it)) || tree.rules.iter().any(|it| it.dominating.is_some());
        Ok(Self { tree, is_narrow: text.starts_with(NARROW), has_riddles, database, rows })
    }

    /// Asks for the proof of a row whose values are plain to write.
    pub fn check_one(&self, snapshot: &Snapshot, random: &Random) -> Outcome<()> {
        let is_plain = |value: &Value| matches!(value, Value::Number(-99_999..=99_999) | Value::Unsigned(..=99_999));
        let name = random.choose(self.rows.keys().map(|(name, _)| name).collect::<BTreeSet<_>>());
        let rows = self.rows.iter().filter(|(key, tuple)| Some(&key.0) == name && tuple.iter().all(is_plain));
        let Some(((name, row), _)) = random.choose(rows) else { return Ok(()) };
        let proof = snapshot.why(&format!("{name}({})", &row[1..row.len() - 1]))?;
        let (steps, mut path, mut proved) = (proof.steps(), Vec::new(), BTreeSet::new());
        let wrong = |step: &Step, fault: &str| Err(format!("`{}` {fault}, in\n{proof}", step.text()).into());
        if (steps[0].relation(), steps[0].row()) != (Some(name), Some(row)) {
            return wrong(&steps[0], "was not asked for");
        }
        for (at, step) in steps.iter().enumerate() {
            path.truncate(step.depth());
            let (is_row, has_premises) = (self.tuple(step).is_some(), premises(&steps[at..]).next().is_some());
            let is_sound = match step.kind() {
                StepKind::Input => is_row && !has_premises && self.takes_rows(step.relation().unwrap_or_default()),
                StepKind::Derived | StepKind::Group => is_row && proved.insert(step.text()),
                StepKind::Repeated => proved.contains(step.text()) && !path.contains(&step.text()),
                StepKind::Unexplained => is_row && self.has_riddles && proved.insert(step.text()),
                _ => true,
            };
            let is_judged =
                matches!(step.kind(), StepKind::Derived | StepKind::Group) && random.below(steps.len()) < JUDGED_STEPS;
            if !is_sound || is_judged && !self.follows(&steps[at..])? {
                return wrong(step, "does not follow");
            }
            path.push(step.text());
        }
        Ok(())
    }

    /// Asks about a row that is put together from the printed values of two, which the relation may have or not.
    pub fn check_mixed(&self, snapshot: &Snapshot, relations: &[Relation], random: &Random) -> Outcome<()> {
        let Some(relation) = random.choose(relations.iter().filter(|it| !it.is_empty())) else { return Ok(()) };
        let mut rows = Vec::new();
        relation.for_each_text(Notation::Tsv, |texts| {
            rows.push(texts.to_vec());
            Ok::<_, draupnir::Error>(())
        })?;
        let pair = [0, 1].map(|_| &rows[random.below(rows.len())]);
        let row: Vec<Vec<u8>> = (0..pair[0].len()).map(|column| pair[random.below(2)][column].clone()).collect();
        let line = row.join(&b'\t');
        let proof = snapshot.why_with(&Goal::row(relation.name(), line.clone()).depth(1))?;
        let steps = proof.steps();
        let wrong = |fault: &str| Err(format!("{fault}, for \"{}\" in\n{proof}", line.escape_ascii()).into());
        if proof.holds() != rows.contains(&row) {
            return wrong("the root is wrong");
        }
        let has = |kind| steps.iter().any(|step| step.kind() == kind);
        let may_discard = has(StepKind::Rival) || self.has_riddles || self.tree.directives.iter().any(is_limit);
        if has(StepKind::Discarded) && !may_discard {
            return wrong("a rule is said to derive a missing row");
        }
        for (at, step) in steps.iter().enumerate().filter(|_| !proof.holds()) {
            let is_negated = step.text().starts_with('!');
            let is_sound = match (step.kind(), self.matches(step)) {
                (StepKind::Attempt, _) => premises(&steps[at..])
                    .last()
                    .is_some_and(|last| matches!(last[0].kind(), StepKind::Failed | StepKind::Unexplained)),
                (StepKind::Satisfied | StepKind::Rival, Some(matches)) => matches != is_negated,
                // A variable that is repeated, or a record with variables, is `null` in the row.
                (StepKind::Failed, Some(matches)) if is_negated || !step.row().unwrap_or("").contains("null") => {
                    matches == is_negated
                }
                _ => true,
            };
            if !is_sound {
                return wrong(&format!("`{}` is untrue", step.text()));
            }
        }
        Ok(())
    }

    /// Whether a row matches the atom of a step, if its relation has rows.
    fn matches(&self, step: &Step) -> Option<bool> {
        let parse = |row: &str| serde_json::from_str::<Vec<serde_json::Value>>(row).ok();
        let (name, pattern) = (step.relation()?, parse(step.row()?)?);
        let rows = self.rows.keys().filter(|(own, _)| own == name).map(|(_, row)| parse(row));
        let rows: Vec<_> = rows.collect::<Option<_>>().filter(|_| self.declare("", name).is_some())?;
        // `null` stands for `nil` too.
        let is_clear = !step.text().contains("nil") || !pattern.iter().any(serde_json::Value::is_null);
        is_clear.then(|| rows.iter().any(|row| pattern.iter().zip(row).all(|(it, value)| it.is_null() || it == value)))
    }

    fn takes_rows(&self, name: &str) -> bool {
        let inputs = self.tree.directives.iter().filter(|directive| directive.kind == DirectiveKind::Input);
        inputs
            .flat_map(|it| &it.relations)
            .chain(self.tree.facts.iter().map(|fact| &fact.relation))
            .any(|it| it.text == name)
    }

    fn tuple(&self, step: &Step) -> Option<&Tuple> {
        self.rows
            .get(&(step.relation()?.to_owned(), step.row()?.to_owned()))
            .filter(|_| step.kind() != StepKind::Absent)
    }

    /// Declares a relation like another, unless that is `inline` or has no types of its own.
    fn declare(&self, prefix: &str, name: &str) -> Option<String> {
        let declaration = self.tree.declarations.iter().find(|it| it.names.iter().any(|own| own.text == name))?;
        let columns = declaration.attributes.iter().map(|it| format!("{}: {}", it.name.text, it.type_name.text));
        let is_plain = declaration.qualifiers.inline.is_none() && declaration.delta_of.is_none();
        is_plain.then(|| format!(".decl {prefix}{name}({})\n", columns.collect::<Vec<_>>().join(", ")))
    }

    /// Runs the rules of the first step with their positive atoms on its premises, and all else on the whole relations.
    fn follows(&self, steps: &[Step]) -> Outcome<bool> {
        let bindings: Vec<&[Step]> =
            if steps[0].kind() == StepKind::Group { premises(steps).collect() } else { vec![steps] };
        let (mut declared, mut rules) = (BTreeSet::new(), BTreeSet::new());
        for binding in &bindings {
            // What a declaration implies, and a fact that is computed, have no rule in the text.
            let Some((text, tree)) = binding[0].rule().and_then(|(_, text)| Some((text, syntax_tree(text).ok()?)))
            else {
                return Ok(true);
            };
            let (Some(rule), mut atoms, mut text) = (tree.rules.first(), Vec::new(), text.to_owned()) else {
                return Ok(true);
            };
            positive_atoms(&rule.body, true, &mut atoms);
            let marked = rule.heads.iter().map(|head| ("so_", head)).chain(atoms.into_iter().map(|atom| ("as_", atom)));
            for (prefix, atom) in marked.collect::<Vec<_>>().into_iter().rev() {
                text.insert_str(atom.relation.span.start as usize, prefix);
                declared.insert((prefix, atom.relation.text.clone()));
            }
            rules.insert(text);
        }
        let is_inline = |it: &&ast::Declaration| it.qualifiers.inline.is_some();
        let mut inline = self.tree.declarations.iter().filter(is_inline).flat_map(|it| &it.names);
        let declarations: Option<String> = declared.iter().map(|(prefix, name)| self.declare(prefix, name)).collect();
        let Some(declarations) = declarations
            .filter(|_| !inline.any(|name| rules.iter().any(|rule| rule.contains(&format!("{}(", name.text)))))
        else {
            return Ok(true);
        };
        let mut piece = if self.is_narrow { format!("{NARROW}\n{declarations}") } else { declarations };
        let mut files = Files::new();
        for (_, name) in declared.iter().filter(|(prefix, _)| *prefix == "as_") {
            let given =
                bindings.iter().flat_map(|binding| premises(binding)).filter(|it| it[0].relation() == Some(name));
            let line =
                |row: &Tuple| [Vec::from_iter(row.iter().map(Value::to_field)).join(&b'\t'), b"\n".to_vec()].concat();
            files
                .insert(format!("as_{name}.facts"), given.filter_map(|it| self.tuple(&it[0])).flat_map(line).collect());
            writeln!(piece, ".input as_{name}")?;
        }
        let conclusion = format!("so_{}", steps[0].relation().unwrap_or_default());
        writeln!(piece, "{}\n.output {conclusion}", Vec::from_iter(rules).join("\n"))?;
        match self.database.extended(&piece, &files, EFFORT) {
            Ok(database) => {
                Ok(self.tuple(&steps[0]).is_some_and(|tuple| database.results().outputs[&conclusion].contains(tuple)))
            }
            Err(Stop::TooLong) => Ok(true),
            Err(stop) => Err(format!("{stop:?} in\n{piece}").into()),
        }
    }
}
