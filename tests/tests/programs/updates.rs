//! Random programs in a database, under random updates, beside evaluations from scratch.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Duration;

use draupnir::testing::{Tuning, tune};
use draupnir::{Database, ErrorKind, Inputs, Notation, Options, Program, Relation, Snapshot};
use draupnir_tests::generator::{Case, generate, generate_shortcuts};
use draupnir_tests::outcome::{self, Files, Results};
use draupnir_tests::random::Random;
use draupnir_tests::reference::{self, Stop, is_overflow, syntax_tree};
use draupnir_tests::seeds::check_seeds;
use draupnir_tests::value::{Kind, Tuple, Tuples, Value};

use crate::engine::{Settings, parse};
use crate::kept;
use crate::proofs::Judge;

const SEEDS: u64 = 45;
const UPDATES: usize = 6;

/// Other data may take a recursion of the generator's far longer. Such an update is left out.
const PATIENCE: Duration = Duration::from_secs(3);

/// The limit for the reference, in its steps.
const EFFORT: u64 = 2_000_000;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The rows of each relation, as JSON.
pub type State = BTreeMap<String, BTreeSet<String>>;

pub fn texts(relation: &Relation) -> Result<Vec<String>, draupnir::Error> {
    let mut rows = Vec::new();
    relation.for_each_text(Notation::Json, |texts| {
        rows.push(format!("[{}]", String::from_utf8_lossy(&texts.join(&b","[..]))));
        Ok::<_, draupnir::Error>(())
    })?;
    Ok(rows)
}

fn state_of<'r>(relations: impl IntoIterator<Item = &'r Relation>) -> Outcome<State> {
    relations.into_iter().map(|it| Ok((it.name().to_owned(), texts(it)?.into_iter().collect()))).collect()
}

fn same(what: &str, actual: &BTreeSet<String>, expected: &BTreeSet<String>) -> Outcome<()> {
    let some = |one: &BTreeSet<String>, other| one.difference(other).take(5).cloned().collect::<Vec<_>>();
    match actual == expected {
        true => Ok(()),
        false => {
            Err(format!("{what} lacks {:?} and has surplus {:?}", some(expected, actual), some(actual, expected))
                .into())
        }
    }
}

fn file_of<'t>(rows: impl IntoIterator<Item = &'t Tuple>) -> Vec<u8> {
    let line = |row: &Tuple| {
        if row.is_empty() { b"()".to_vec() } else { Vec::from_iter(row.iter().map(Value::to_field)).join(&b'\t') }
    };
    rows.into_iter().flat_map(|row| [line(row), b"\n".to_vec()]).flatten().collect()
}

/// A program whose relations are all outputs, and its data as it is now.
struct World {
    random: Random,
    text: String,
    program: Program,
    /// The rows of each file, and whether they can be deleted. They cannot where the program may have them as facts too.
    inputs: BTreeMap<String, (Tuples, bool)>,
    gone: Vec<(String, Tuple)>,
    /// Each with the column of its key.
    partial: BTreeMap<String, usize>,
    arities: BTreeMap<String, usize>,
    /// Whether each evaluation from scratch is held to the reference.
    asks_reference: bool,
}

impl World {
    fn new(seed: u64, case: Case, asks_reference: bool) -> Outcome<Self> {
        let random = Random::new(!seed);
        let unread = |stop| format!("{stop:?}");
        let (tree, relations) =
            (syntax_tree(&case.program).map_err(unread)?, reference::declarations(&case.program).map_err(unread)?);
        let (mut text, mut inputs, mut partial, mut arities) =
            (case.program.clone(), BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for declaration in tree.declarations.iter().filter(|it| it.qualifiers.inline.is_none()) {
            for relation in relations.iter().filter(|it| declaration.names.iter().any(|name| name.text == it.name)) {
                let name = &relation.name;
                arities.insert(name.clone(), relation.kinds.len());
                text += &if relation.output { String::new() } else { format!(".output {name}\n") };
                if let Some(file) = case.files.get(&format!("{name}.facts")) {
                    let has_facts = tree.facts.iter().any(|fact| fact.relation.text == *name);
                    inputs.insert(name.clone(), (relation.read_lines(file, b'\t')?.into_iter().collect(), !has_facts));
                }
                let is_number =
                    |&at: &usize| relation.kinds[at] == Kind::Number && !declaration.attributes[at].is_lattice;
                if let Some(column) =
                    random.choose((0..declaration.attributes.len()).filter(is_number)).filter(|_| random.chance(20))
                {
                    writeln!(text, ".partial {name}({})", declaration.attributes[column].name.text)?;
                    partial.insert(name.clone(), column);
                }
            }
        }
        Ok(Self {
            random,
            program: parse(&text, Settings::plain(1))?,
            text,
            inputs,
            gone: Vec::new(),
            partial,
            arities,
            asks_reference,
        })
    }

    fn evaluated(&self, folder: &Path) -> Outcome<Result<State, ErrorKind>> {
        let files: Files =
            self.inputs.iter().map(|(name, (rows, _))| (format!("{name}.facts"), file_of(rows))).collect();
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        let expected =
            match self.asks_reference.then(|| reference::Database::default().extended(&self.text, &files, EFFORT)) {
                Some(Ok(database)) => Some(outcome::Outcome::Finished(database.results())),
                Some(Err(Stop::Failed(cause))) if is_overflow(&cause) => return Ok(Err(ErrorKind::TimedOut)),
                Some(Err(Stop::Failed(cause))) => Some(outcome::Outcome::Failed(cause)),
                Some(Err(Stop::TooLong)) => return Ok(Err(ErrorKind::TimedOut)),
                Some(Err(Stop::Invalid(cause))) => return Err(cause.into()),
                None => None,
            };
        let options = Options::new().threads(1).memory(256 << 20).fact_dir(folder).time_limit(PATIENCE);
        let evaluated = self.program.eval(Inputs::new(), &options);
        let is_late = evaluated.as_ref().is_err_and(|error| error.kind() == ErrorKind::TimedOut);
        if let Some(expected) = expected.filter(|_| !is_late) {
            let read = |it: &Relation| Ok((it.name().to_owned(), kept::read(it, false)?));
            let actual = match &evaluated {
                Ok(it) => outcome::Outcome::Finished(Results {
                    outputs: it.relations().iter().map(read).collect::<Outcome<_>>()?,
                    ..Results::default()
                }),
                Err(error) => outcome::Outcome::Failed(error.to_string()),
            };
            expected.difference(&actual).map_or(Ok(()), Err)?;
        }
        evaluated.map_or_else(|error| Ok(Err(error.kind())), |it| state_of(it.relations()).map(Ok))
    }

    fn options(&self, facts: &Path) -> Options {
        let random = &self.random;
        let (spill_everything, miniature, never_recomputes) = (random.chance(25), random.chance(60), random.chance(85));
        let tuning = Tuning {
            spill_everything,
            miniature,
            never_recomputes,
            seed: random.chance(25).then(|| random.word()),
            ..Tuning::default()
        };
        tune(
            Options::new().threads(random.within(1..=3)).memory(256 << 20).fact_dir(facts).sorted(random.chance(20)),
            tuning,
        )
    }

    /// Changes its data, and gives the insertions and deletions that did, in order.
    fn edit(&mut self) -> Vec<(String, bool, Vec<Tuple>)> {
        let (random, mut edits) = (&self.random, Vec::new());
        for _ in 0..random.within(1..=4) {
            let Some((name, (rows, may_delete))) = random.choose(self.inputs.iter_mut()) else { break };
            let known: Vec<&Tuple> =
                rows.iter().chain(self.gone.iter().filter(|it| it.0 == *name).map(|it| &it.1)).collect();
            let (count, inserts) =
                (random.pick(&[1, 1, 1, 3, 10, known.len() / 2]).min(known.len()), !*may_delete || random.chance(45));
            let mixed = || (0..known[0].len()).map(|column| random.pick(&known)[column].clone()).collect();
            let row =
                |_| if random.chance(if inserts { 70 } else { 10 }) { mixed() } else { random.pick(&known).clone() };
            let chosen: Vec<Tuple> = (0..count).map(row).collect();
            for row in &chosen {
                if inserts {
                    rows.insert(row.clone());
                } else if rows.remove(row) {
                    self.gone.push((name.clone(), row.clone()));
                }
            }
            edits.push((name.clone(), inserts, chosen));
        }
        edits
    }

    fn check(&self, snapshot: &Snapshot, expected: &State) -> Outcome<()> {
        let relations = expected.keys().map(|name| snapshot.relation(name)).collect::<Result<Vec<_>, _>>()?;
        state_of(&relations)?.iter().try_for_each(|(name, rows)| same(name, rows, &expected[name]))?;
        for (name, &column) in &self.partial {
            let cell =
                |row: &String| serde_json::from_str::<serde_json::Value>(row).ok().and_then(|row| row[column].as_i64());
            // Half of them are the same few, so that keys are present when the next update comes.
            let keys: Vec<i64> = expected[name].iter().filter_map(cell).collect::<BTreeSet<_>>().into_iter().collect();
            for key in keys.iter().copied().take(2).chain(self.random.choose(keys.iter().copied())) {
                let arguments =
                    (0..self.arities[name]).map(|at| if at == column { key.to_string() } else { "_".into() });
                let query = format!("{name}({})", arguments.collect::<Vec<_>>().join(", "));
                let wanted = expected[name].iter().filter(|row| cell(row) == Some(key)).cloned().collect();
                same(&query, &texts(&snapshot.query(&query)?)?.into_iter().collect(), &wanted)?;
            }
        }
        let judge = Judge::new(&self.text, &relations)?;
        (0..3).try_for_each(|_| judge.check_one(snapshot, &self.random))?;
        (0..3).try_for_each(|_| judge.check_mixed(snapshot, &relations, &self.random))
    }

    /// The changes of a partial relation are only of the keys that are present.
    fn check_changes(&self, relations: &[Relation], [with, without]: [&State; 2]) -> Outcome<()> {
        let printed = state_of(relations)?;
        for (name, rows) in with {
            let (mut difference, printed) = (rows - &without[name], printed.get(name).cloned().unwrap_or_default());
            difference.retain(|row| !self.partial.contains_key(name) || printed.contains(row));
            same(&format!("the change of {name}"), &printed, &difference)?;
        }
        Ok(())
    }
}

fn follow(world: &mut World, facts: &Path, folder: &Path) -> Outcome<()> {
    let Ok(mut state) = world.evaluated(facts)? else { return Ok(()) };
    let mut database = Database::create(folder, &world.program, Inputs::new(), &world.options(facts))?;
    world.check(&database.snapshot()?, &state)?;
    for _ in 0..UPDATES {
        let (before, edits) = (world.inputs.clone(), world.edit());
        let expected = world.evaluated(facts)?;
        // An operation that fails in a partial relation does so only for the keys that are asked for.
        if expected.as_ref().is_err_and(|&kind| kind != ErrorKind::Evaluation || !world.partial.is_empty()) {
            world.inputs = before;
            continue;
        }
        match world.random.below(6) {
            0 => database.compact()?,
            1..=3 => database = Database::open(folder, &world.options(facts))?,
            _ => {}
        }
        let (earlier, mut transaction) = (database.snapshot()?, database.transaction()?);
        for (name, inserts, rows) in edits {
            fs::write(facts.join("edit.facts"), file_of(&rows))?;
            let rows = Inputs::new().file(name, facts.join("edit.facts"));
            if inserts { transaction.insert(rows) } else { transaction.delete(rows) }?;
        }
        let old = state.clone();
        match (transaction.commit(), expected) {
            (Ok(changes), Ok(next)) => {
                world.check_changes(changes.inserted(), [&next, &state])?;
                world.check_changes(changes.deleted(), [&state, &next])?;
                state = next;
            }
            (Err(error), Err(kind)) if error.kind() == kind => world.inputs = before,
            (actual, expected) => {
                return Err(format!("the commit gave {actual:?}, and starting over {:?}", expected.err()).into());
            }
        }
        world.check(&database.snapshot()?, &state)?;
        let name = world.random.choose(old.keys()).ok_or("no relation")?;
        same("an earlier snapshot", &texts(&earlier.relation(name)?)?.into_iter().collect(), &old[name])?;
    }
    remove_a_rule(world, &database, facts)?;
    Ok(database.verify()?)
}

/// Takes a rule out of the database and out of the text, if what is left can be evaluated.
fn remove_a_rule(world: &mut World, database: &Database, facts: &Path) -> Outcome<()> {
    let rules = database.snapshot()?.rules()?;
    let rules = rules.iter().filter(|rule| world.text.matches(rule.text()).count() == 1);
    let Some(rule) = world.random.choose(rules) else { return Ok(()) };
    let text = world.text.replace(rule.text(), "");
    let Ok(program) = parse(&text, Settings::plain(1)) else { return Ok(()) };
    (world.text, world.program) = (text, program);
    let Ok(state) = world.evaluated(facts)? else { return Ok(()) };
    let outcome =
        database.remove_rule(rule).map_err(Into::into).and_then(|_| world.check(&database.snapshot()?, &state));
    outcome.map_err(|error| format!("without `{}`: {error}", rule.text()).into())
}

/// Follows a case through random updates. If that goes wrong, its program is saved under a name.
pub fn check(name: &str, seed: u64, case: Case, asks_reference: bool) -> Result<(), String> {
    let mut world = World::new(seed, case, asks_reference).map_err(|error| error.to_string())?;
    let folders = [(); 2].map(|()| tempfile::tempdir().expect("a folder"));
    follow(&mut world, folders[0].path(), folders[1].path()).map_err(|error| {
        let saved = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.dl"));
        _ = fs::write(&saved, &world.text);
        format!("{error}\nin {}", saved.display())
    })
}

#[test]
fn a_database_follows_its_updates() {
    check_seeds(SEEDS, |seed| check("updates", seed, generate(seed), false));
}

#[test]
fn shortcuts_follow_their_updates() {
    check_seeds(SEEDS / 3, |seed| check("updated-shortcuts", seed, generate_shortcuts(seed), false));
}
