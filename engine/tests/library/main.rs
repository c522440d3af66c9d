//! The library, used as a host uses it.
#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

#[cfg(feature = "arrow")]
mod arrow;
mod budget;
mod database;
mod edits;
#[cfg(feature = "functions")]
mod functions;
mod functors;
mod image;
mod inputs;
mod releases;
mod results;
mod sandbox;
mod stopping;
mod why;

use draupnir::{Error, ErrorKind, Inputs, Options, Program, Relation};
use serde::de::DeserializeOwned;

const CLOSURE: &str = "
.decl edge(from: number, to: number) .input edge
.decl path(from: number, to: number) .output path
path(x, y) :- edge(x, y).
path(x, z) :- path(x, y), edge(y, z).
";

/// It takes hours.
const ENDLESS: &str = ".decl n(x: number) .output n n(0). n(x + 1) :- n(x), x < 1000000000000.";

fn program(rules: &str) -> Program {
    Program::parse("rules.dl", rules).unwrap()
}

fn small() -> Options {
    Options::new().memory(draupnir::MINIMUM_MEMORY)
}

/// The only output.
fn output(rules: &str, inputs: Inputs, options: &Options) -> Relation {
    program(rules).eval(inputs, options).unwrap().relations()[0].clone()
}

fn rows<T: DeserializeOwned>(relation: &Relation) -> Vec<T> {
    relation.rows().map(Result::unwrap).collect()
}

fn sorted<T: DeserializeOwned + Ord>(relation: &Relation) -> Vec<T> {
    let mut rows = rows(relation);
    rows.sort();
    rows
}

#[track_caller]
fn fails<T>(outcome: Result<T, Error>, kind: ErrorKind, parts: &[&str]) -> Error {
    let error = outcome.err().expect("an error");
    assert!(error.kind() == kind && parts.iter().all(|part| error.to_string().contains(part)), "{error:?}");
    error
}

#[test]
fn what_is_shared_can_cross_threads() {
    fn shared<T: Send + Sync + 'static>(_: &T) {}
    let (program, options) = (program(CLOSURE), small());
    let results = program.eval(Inputs::new().rows("edge", [(1, 2)]), &options).unwrap();
    shared(&(program, options, results.relations()[0].rows::<(i64, i64)>(), results.relation("no").unwrap_err()));
    assert_eq!(std::thread::spawn(move || results.relations()[0].len()).join().unwrap(), 1);
}

#[test]
fn an_error_has_its_span() {
    let error = fails(Program::parse("p.dl", ".decl edge(a: number)\n  edeg(1)."), ErrorKind::BadProgram, &["`edge`"]);
    let found = error.diagnostics().iter().find(|it| it.severity() == draupnir::Severity::Error).unwrap();
    assert_eq!([found.location(), found.end()].map(|it| it.unwrap().to_string()), ["p.dl:2:3", "p.dl:2:7"]);
}
