//! Guesses the rows of inputs from the lengths of their files, for `explain`.

use draupnir_ir::{Diagnostic, Io, Kind, Place, Program, Relation};

use super::search::input_files;
use crate::options::RunOptions;

/// The rows of an input whose file is not there.
const UNKNOWN_ROWS: f64 = 100_000.0;

/// The rows that the facts and files of a relation give.
pub fn given_rows(relation: &Relation, options: &RunOptions) -> f64 {
    let line: f64 = relation.columns.iter().map(|column| if column.kind == Kind::Symbol { 24.0 } else { 6.0 }).sum();
    let rows_of = |io: &Io| {
        let Place::File(name) = &io.place else { return None };
        let files = input_files(io, name, options).ok()?.files;
        files.iter().map(|file| Some(file.metadata().ok()?.len() as f64 / line.max(1.0))).sum()
    };
    relation.facts.len() as f64 + relation.inputs.iter().map(|io| rows_of(io).unwrap_or(UNKNOWN_ROWS)).sum::<f64>()
}

/// One warning for all the inputs whose sizes are a guess.
pub fn missing_inputs(program: &Program, options: &RunOptions) -> Option<Diagnostic> {
    let inputs = program.relations.iter().flat_map(|relation| &relation.inputs);
    let mut missing = inputs.filter_map(|io| {
        let Place::File(name) = &io.place else { return None };
        let first = input_files(io, name, options).map_or_else(|error| error.path, |found| found.files[0].clone());
        (!first.exists()).then_some((io.span, first))
    });
    let (span, path) = missing.next()?;
    let message = match missing.count() {
        0 => format!("{} is not there, so the plan assumes {UNKNOWN_ROWS} rows", path.display()),
        more => {
            format!("{} and {more} more are not there, so the plan assumes {UNKNOWN_ROWS} rows each", path.display())
        }
    };
    Some(Diagnostic::warning(span, message).with_hint("`-F` names the folder of facts"))
}
