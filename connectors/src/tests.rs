//! Files through the dictionary and back.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use draupnir_compute::Dictionary;
use draupnir_cursors::{Columns, Result, Sink, Word, word};
use draupnir_ir::report::{Error, ErrorKind, Warnings};
use draupnir_ir::{ChosenBy, Column, Constant, Io, Kind, Place, Program, Relation, Sources, Span};
use draupnir_storage::{Budget, BudgetOptions, Symbols, TempDisk, Workspace};
use parking_lot::Mutex;

use crate::input::{Loading, ReadWarnings, encode_facts};
use crate::layouts::Layouts;
use crate::options::RunOptions;
use crate::output::{OpenOutput, Staged};
use crate::paths::check_outputs;

fn budget(limit: usize) -> Budget {
    Budget::new(BudgetOptions { limit, disk: Arc::new(TempDisk::new(std::env::temp_dir())), spill_everything: false })
}

fn symbols() -> Dictionary {
    let budget = budget(64 << 20);
    Dictionary::new(Symbols::new(&budget), draupnir_compute::DigestForm::Absent, &budget)
}

fn workspace() -> Workspace {
    Workspace::new(budget(64 << 20), 1)
}

fn in_folder(folder: &Path) -> RunOptions {
    RunOptions { fact_dir: Some(folder.into()), output_dir: Some(folder.into()), ..RunOptions::default() }
}

fn relation(name: &str, kinds: &[Kind]) -> Relation {
    let columns = kinds.iter().zip('a'..).map(|(&kind, name)| Column { name: name.into(), kind }).collect();
    let (facts, inputs, outputs) = Default::default();
    let span = Span::default();
    Relation {
        name: name.into(),
        columns,
        shapes: vec![None; kinds.len()],
        traits: Default::default(),
        aggregate: None,
        facts,
        inputs,
        outputs,
        print_size: false,
        span,
    }
}

fn file(name: &str) -> Io {
    Io::new(Place::File(name.into()), ChosenBy::Program, "r".into(), Span::default())
}

/// The `wanted` columns of the file `in`, which must give no warning.
fn load(
    relation: &Relation,
    wanted: &[usize],
    folder: &Path,
    dictionary: &Dictionary,
    budget: &Budget,
) -> std::result::Result<Vec<Vec<Word>>, Error> {
    let columns = Mutex::new(vec![Vec::new(); wanted.len()]);
    let warnings = Warnings::default();
    let sink = &|| Ok(Box::new(Collector(&columns)) as Box<dyn Sink>);
    let layouts = &Layouts::default();
    let options = &in_folder(folder);
    let sources = &Sources::new();
    Loading {
        relation,
        wanted,
        sink,
        defer: &|_| panic!("the dictionary fits"),
        workspace: &Workspace::new(budget.clone(), 3),
        layouts,
        options,
        dictionary,
        budget,
        sources,
        warnings: &warnings,
        read_warnings: ReadWarnings::default(),
        merges: None,
        caller: &crossbeam_channel::bounded(0).0,
    }
    .load(&file("in"))?;
    assert_eq!(warnings.take(), []);
    Ok(columns.lock().clone())
}

struct Collector<'a>(&'a Mutex<Vec<Vec<Word>>>);

impl Sink for Collector<'_> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.0.lock().iter_mut().zip(columns).for_each(|(all, column)| all.extend(&column[..rows]));
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn wanted_columns_come_back_out_and_the_budget_is_returned() {
    let folder = tempfile::tempdir().unwrap();
    let name = |row: i64| format!("{}{}", row / 3, "x".repeat(if row == 9 { 100_000 } else { 20 }));
    let text: String = (0..20_000).map(|row| format!("{}\tunread\t{}\n", name(row), -row)).collect();
    fs::write(folder.path().join("in"), text).unwrap();
    let symbols = symbols();
    let budget = budget(2 << 20);
    let read = relation("r", &[Kind::Symbol, Kind::Symbol, Kind::Number]);
    let columns = load(&read, &[2, 0], folder.path(), &symbols, &budget).unwrap();

    let written = relation("w", &[Kind::Number, Kind::Symbol]);
    let options = in_folder(folder.path());
    let mut stdout = Vec::new();
    let output =
        OpenOutput::create(&file("out"), &written, &Layouts::default(), (&options, &workspace()), &mut stdout).unwrap();
    std::thread::scope(|scope| {
        for half in [0..10_000, 10_000..20_000] {
            let half: Columns = columns.iter().map(|column| &column[half.clone()]).collect();
            let mut writer = output.writer(&symbols, &budget);
            scope.spawn(move || writer.push(&half, 10_000).and_then(|()| writer.finish()).unwrap());
        }
    });
    let staged = output.finish().unwrap();
    assert!(!folder.path().join("out").exists());
    Staged::publish(vec![staged], None).unwrap();
    let expected: String = (0..20_000).map(|row| format!("{}\t{}\n", -row, name(row))).collect();
    assert!(sorted_lines(&fs::read_to_string(folder.path().join("out")).unwrap()) == sorted_lines(&expected));
    assert!(budget.peak() > 0 && budget.used() == 0 && stdout.is_empty());
}

#[test]
fn an_unread_column_is_still_checked() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in");
    fs::write(&path, "1\t2\n3\tx\n").unwrap();
    let error =
        load(&relation("r", &[Kind::Number; 2]), &[0], folder.path(), &symbols(), &budget(1 << 20)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    let message = "error: cannot load `r`: field 2 is \"x\", which is not a number";
    let hint = "hint: field 2 is the column `b`";
    assert_eq!(error.to_string(), format!("{message}\n --> {}:2:3\n  = {hint}", path.display()));
}

#[test]
fn facts_go_to_stdout_in_a_frame() {
    let symbols = symbols();
    let budget = budget(1 << 20);
    let mut relation = relation("r", &[Kind::Symbol, Kind::Number]);
    relation.facts.push(vec![Constant::Symbol(b"one"[..].into()), Constant::Number(1)]);
    let columns = encode_facts(&relation.facts, &[1, 0], &symbols).unwrap();
    assert_eq!(columns[0], [word::from_number(1)]);
    let block = |io: Io, options: RunOptions| {
        let mut stdout = Vec::new();
        let output =
            OpenOutput::create(&io, &relation, &Layouts::default(), (&options, &workspace()), &mut stdout).unwrap();
        let mut writer = output.writer(&symbols, &budget);
        writer.push(&[&columns[1], &columns[0]], 1).and_then(|()| writer.finish()).unwrap();
        Staged::publish(vec![output.finish().unwrap()], None).unwrap();
        String::from_utf8(stdout).unwrap().replace(&"-".repeat(15), "-").replace(&"=".repeat(15), "=")
    };
    assert_eq!(block(Io { place: Place::Standard, ..file("") }, RunOptions::default()), "-\nr\n=\none\t1\n=\n");
    assert_eq!(
        block(file("r.csv"), RunOptions { outputs_to_stdout: true, ..RunOptions::default() }),
        "-\nr\na\tb\n=\none\t1\n=\n"
    );
}

#[test]
fn outputs_are_checked_before_any_work() {
    let folder = tempfile::tempdir().unwrap();
    let mut sources = Sources::new();
    sources.add("test.dl", "text");
    let check = |folder: &Path, files: [&[&str]; 2]| {
        let with_outputs = |(files, name): (&[&str], _)| Relation {
            outputs: files.iter().map(|name| file(name)).collect(),
            ..relation(name, &[])
        };
        let relations = files.into_iter().zip(["p", "q"]).map(with_outputs).collect();
        let program = Program { relations, ..Program::default() };
        check_outputs(&program, &sources, &in_folder(folder)).map_err(|error| error.kind())
    };
    assert_eq!(check(folder.path(), [&["a", "a", "/dev/null"], &["b", "/dev/null"]]), Ok(()));
    assert_eq!(check(folder.path(), [&["a"], &["./a"]]), Err(ErrorKind::BadProgram));
    let absolute = folder.path().join("a").display().to_string();
    assert_eq!(check(folder.path(), [&["a"], &[&absolute]]), Err(ErrorKind::BadProgram));
    assert_eq!(check(&folder.path().join("missing"), [&["a"], &[]]), Err(ErrorKind::Io));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}
