//! Words the errors of an input, each with the way out.

use std::io::ErrorKind::NotFound;
use std::path::Path;

use draupnir_compute::SWITCH;
use draupnir_formats::scalar::{self, Invalid};
use draupnir_formats::{BadLine, FieldKind, IoError, Layout, Problem, ReadError};
use draupnir_ir::report::{Diagnostic, Error, ErrorKind, Location};
use draupnir_ir::{ChosenBy, Format, Io, Place, Relation, Severity, Sources};

use crate::options::RunOptions;
use crate::paths::forms::named_form;
use crate::paths::{InputFiles, io_error};

const FOR_MISSING: &str = "fill in or remove the rows that lack it";

const FOR_JSON: &str =
    "each row is an object or an array of its own; pandas writes that with `to_json(orient=\"records\")`";

pub(super) struct InputContext<'a> {
    pub io: &'a Io,
    pub relation: &'a Relation,
    /// The layout that the input's file was found to have.
    pub layout: Option<&'a Layout>,
    pub options: &'a RunOptions,
}

pub(super) fn several_files(relation: &Relation, found: &InputFiles) -> String {
    let files: Vec<String> =
        found.files[..1].iter().chain(&found.passed_over).map(|path| path.display().to_string()).collect();
    let name = &relation.name;
    format!("`{name}` has several files, {}; `--input {name}=FILE` picks the one that is read", files.join(" and "))
}

/// Refuses an input of which some `rows` are equal to others but for the `ignored` fields.
pub(crate) fn merged_rows(relation: &Relation, io: &Io, ignored: &str, rows: &str, sources: &Sources) -> Error {
    let name = &relation.name;
    let message = format!(
        "cannot load `{name}`: {rows} would merge with others, since it does not read {ignored}, and a sum or a count \
         would miss them"
    );
    let hint = format!(
        "declare a field that tells the rows apart as a column of `{name}`, or say that they are meant to merge with \
         `.input {name}(distinct=true)`"
    );
    let hint = if io.origin == ChosenBy::Caller { hint } else { format!("{hint}; {SWITCH}") };
    Error::in_program(ErrorKind::BadData, &draupnir_ir::Diagnostic::error(io.span, message).with_hint(hint), sources)
}

impl InputContext<'_> {
    pub fn error(&self, error: ReadError, sources: &Sources) -> Error {
        let (message, location, hint) = match error {
            ReadError::Io(error) => return self.unopened(error, sources),
            ReadError::Source(cause) => {
                let message = format!("cannot load `{}`: {cause}", self.relation.name);
                return Error::new(ErrorKind::BadData, message).with_source(Some(cause.into()));
            }
            ReadError::Line(BadLine { path, line, column, problem }) => {
                let location = Location::new(path.display().to_string(), line, column as u64);
                (problem.to_string(), Some(location), self.hint(&problem, &path, line))
            }
            ReadError::Row { ref problem, ref path, .. } | ReadError::Columns { ref problem, ref path } => {
                (error.to_string(), None, self.hint(problem, path, 0))
            }
        };
        let message = format!("cannot load `{}`: {message}", self.relation.name);
        Error::from_diagnostics(ErrorKind::BadData, [Diagnostic::new(Severity::Error, message, location, hint)])
    }

    fn unopened(&self, error: IoError, sources: &Sources) -> Error {
        let is_relative = self.io.place.path().as_deref().is_some_and(Path::is_relative);
        let hint = match (error.source.kind(), self.io.origin) {
            (NotFound, ChosenBy::Default | ChosenBy::Program) if self.options.keeps_outputs => {
                Some(format!("the inputs have no rows for `{}`, so they are sought in a file", self.relation.name))
            }
            (NotFound, ChosenBy::Default) if self.io.format.is_none() && !self.options.exact_files => {
                let name = &self.io.name;
                let relation = &self.relation.name;
                Some(format!(
                    "nor is there a {name}.tsv, {name}.csv, {name}.parquet or the like; `-F` names the folder of facts, \
                     and `--input {relation}=FILE` a file"
                ))
            }
            (NotFound, ChosenBy::Default | ChosenBy::Program) if is_relative => {
                Some("`-F` names the folder of facts, which is otherwise the working directory".to_owned())
            }
            _ => None,
        };
        let error = io_error(error, &self.relation.name);
        let diagnostic = draupnir_ir::Diagnostic::error(self.io.span, error.diagnostics()[0].message());
        error.restated(&hint.into_iter().fold(diagnostic, draupnir_ir::Diagnostic::with_hint), sources)
    }

    /// Says which column a field is read into, where that is known.
    fn column(&self, field: usize) -> Option<String> {
        let layout = self.layout?;
        let at = layout.sources.as_ref().map_or(Some(field), |all| all.iter().position(|&it| it == field))?;
        Some(format!("field {} is the column `{}`", field + 1, layout.names.get(at)?))
    }

    fn hint(&self, problem: &Problem, path: &Path, line: u64) -> Option<String> {
        let column = problem.field().and_then(|field| self.column(field));
        let switch = self.souffle_may_read(problem, path).then(|| SWITCH.to_owned());
        let is_json = self.io.format.or(named_form(path).0).is_some_and(|format| format.extension() == "json");
        let rows = (is_json && matches!(problem, Problem::MissingName { .. })).then(|| FOR_JSON.to_owned());
        let parts: Vec<String> = [column, self.way_out(problem, line), rows, switch].into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    /// Whether a program for Soufflé could name this input, and have it read in spite of the problem.
    fn souffle_may_read(&self, problem: &Problem, path: &Path) -> bool {
        let is_sought = self.io.origin == ChosenBy::Default && self.io.format.is_none();
        let is_known = match self.io.format {
            None => !is_sought || named_form(path).0 == Some(Format::Facts),
            Some(format) => matches!(format, Format::Sqlite | Format::JsonArrays | Format::JsonObjects),
        };
        let is_passed = match problem {
            Problem::Ambiguous(_) | Problem::MissingName { .. } | Problem::RepeatedName { .. } => true,
            Problem::TooManyFields { .. } | Problem::NotUtf8(_) => true,
            Problem::Value { cause, .. } => *cause == Invalid::Rounded,
            Problem::TooFewFields { found, .. } => *found >= self.relation.columns.len(),
            Problem::Null { .. } => self.io.format == Some(Format::Sqlite),
            _ => false,
        };
        let is_text =
            named_form(path).0.is_none_or(|format| matches!(format, Format::Facts | Format::Csv | Format::Tsv));
        is_known
            && is_passed
            && (is_text || self.io.format.is_some())
            && self.io.origin != ChosenBy::Caller
            && !self.options.exact_files
    }

    fn way_out(&self, problem: &Problem, line: u64) -> Option<String> {
        let is_guessed = self.layout.is_some_and(|layout| layout.text_options.is_guessed);
        let way_out = match problem {
            Problem::TooFewFields { .. } => {
                let delimiter = scalar::quote(&self.layout?.delimiter);
                return Some(format!("fields are separated by {delimiter}; `.input` takes another as `delimiter`"));
            }
            Problem::NotUtf8(_) | Problem::NoCharacter(_) => {
                "give `.input` the file's `encoding`, such as `encoding=\"windows-1252\"`, or save it as UTF-8"
            }
            Problem::TooManyFields { .. } if !is_guessed => {
                "a symbol of such a file cannot hold the delimiter; if the surplus is meant, `columns` on `.input` picks the \
                 fields, as in `columns=\"0:1\"`"
            }
            Problem::TooManyFields { .. } => {
                "put a symbol that has the delimiter in quotes, and write a number with no comma, as 1234 or 1.5"
            }
            Problem::Ambiguous(ambiguity) => ambiguity.way_out(),
            Problem::Json { found, .. } if found.starts_with("\"{") || found.starts_with("\"[") => FOR_JSON,
            Problem::MissingName { .. } | Problem::RepeatedName { .. } if matches!(self.io.place, Place::Given(_)) => {
                "rename the field or the column"
            }
            Problem::MissingName { .. } | Problem::RepeatedName { .. } => {
                "rename the field or the column, or pick the fields by number from 0, as in `.input r(columns=\"2:0\")`"
            }
            Problem::Type { found, .. } if found.starts_with("Duration") => {
                "its number depends on its unit, so convert it to an integer of one unit where it is written"
            }
            Problem::Type { .. } => {
                "cast it to an integer, a float or a string where it is written; a `symbol` takes a date or a time as \
                 text, and a record takes a struct with its fields"
            }
            Problem::Quotes { .. } | Problem::OpenQuote if is_guessed => {
                "`rfc4180=false` on `.input` takes quotes as they are"
            }
            Problem::Blank => "every line is a row, even at the end of the file, so remove this one",
            Problem::BareCarriageReturn => {
                r"if it is part of a symbol, that needs quotes; else `tr '\r' '\n'` converts them"
            }
            Problem::NoText("Parquet") => "name it .parquet, or give `.input` `IO=parquet`",
            Problem::NoText("Arrow") => "name it .arrow, or give `.input` `IO=arrow`",
            Problem::NoText("an SQLite database") => "name it .sqlite, or give `.input` `IO=sqlite`",
            Problem::NoText("in UTF-16") => {
                "give `.input` `encoding=\"utf-16le\"` or `encoding=\"utf-16be\"`, or save it as UTF-8"
            }
            Problem::NoText(_) => "save it as text in UTF-8, plain or with gzip or zstd",
            Problem::Null { .. } => return Some(format!("{FOR_MISSING}, or leave the column out of the `.decl`")),
            Problem::Value { cause, value, kind, .. } => match cause {
                Invalid::Syntax if line == 1 && could_be_title(value) => {
                    "if this line is a header, give `.input` `headers=true`"
                }
                Invalid::Missing => return Some(format!("{FOR_MISSING}, or make the column a `symbol`")),
                Invalid::Grouped
                    if *kind == FieldKind::Float && self.layout.is_none_or(|it| !it.text_options.has_decimal_comma) =>
                {
                    "write it as 1234 or 1.234, or give `.input` `decimal=\",\"` if all commas mark decimals"
                }
                Invalid::Grouped => "write it with no separator, as 1234",
                Invalid::Exponent => "save it with all its digits, or make the column a `float`",
                Invalid::Rounded => "a `number` or a `symbol` column keeps them all; or round it where it is written",
                Invalid::Fraction => "a `float` column would take it",
                _ => return None,
            },
            _ => return None,
        };
        Some(way_out.to_owned())
    }
}

/// Whether a quoted field has a letter before any digit.
fn could_be_title(value: &str) -> bool {
    value.chars().find(|character| character.is_alphanumeric()).is_some_and(char::is_alphabetic)
}
