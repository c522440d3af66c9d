//! Words the errors of an input, each with the way out.

use std::io::ErrorKind::{IsADirectory, NotFound};
use std::path::Path;

use draupnir_datalog::program::{Io, Origin, Place, Relation};
use draupnir_datalog::{self as datalog, Sources};
use draupnir_formats::scalar::{self, Invalid};
use draupnir_formats::{BadLine, FieldKind, HEAD_BYTES, IoError, Layout, Problem, ReadError};

use super::io_error;
use super::search::Found;
use crate::{Diagnostic, Error, ErrorKind, Location, Options, Severity};

const FOR_MISSING: &str = "fill in or remove the rows that lack it";

pub(super) struct Input<'a> {
    pub io: &'a Io,
    pub relation: &'a Relation,
    /// The one that its file was found to have.
    pub layout: Option<&'a Layout>,
    pub options: &'a Options,
}

pub(super) fn several_files(relation: &Relation, found: &Found) -> String {
    let others: Vec<String> = found.passed_over.iter().map(|path| path.display().to_string()).collect();
    let (name, read, others) = (&relation.name, found.files[0].display(), others.join(", "));
    format!("`{name}` has several files: {read} is read, and not {others}; `--input {name}=FILE` picks one")
}

impl Input<'_> {
    pub fn error(&self, error: ReadError, sources: &Sources) -> Error {
        let (message, location, hint) = match error {
            ReadError::Io(error) => return self.unopened(error, sources),
            ReadError::Source(cause) => {
                let message = format!("cannot load `{}`: {cause}", self.relation.name);
                return Error::new(ErrorKind::BadData, message).with_source(Some(cause.into()));
            }
            ReadError::Line(BadLine { path, line, column, problem }) => {
                let location = Location { file: path.display().to_string(), line, column: column as u64 };
                (problem.to_string(), Some(location), self.hint(&problem, line))
            }
            ReadError::Row { ref problem, .. } | ReadError::Columns { ref problem, .. } => {
                (error.to_string(), None, self.hint(problem, 0))
            }
        };
        let message = format!("cannot load `{}`: {message}", self.relation.name);
        Error::from_diagnostics(ErrorKind::BadData, [Diagnostic::new(Severity::Error, message, location, hint)])
    }

    fn unopened(&self, error: IoError, sources: &Sources) -> Error {
        let is_relative = self.io.place.path().as_deref().is_some_and(Path::is_relative);
        let hint = match (error.source.kind(), self.io.origin) {
            (IsADirectory, _) if !self.options.exact_files => {
                Some(format!("the glob `{}/*` reads its files", error.path.display()))
            }
            (NotFound, Origin::Default | Origin::Program) if self.options.keeps_outputs => {
                Some(format!("the inputs have no rows for `{}`, so they are sought in a file", self.relation.name))
            }
            (NotFound, Origin::Default) if self.io.format.is_none() && !self.options.exact_files => {
                let (name, relation) = (&self.io.name, &self.relation.name);
                Some(format!(
                    "nor is there a {name}.tsv, {name}.csv, {name}.parquet or the like; `-F` names the folder of facts, \
                     and `--input {relation}=FILE` a file"
                ))
            }
            (NotFound, Origin::Default | Origin::Program) if is_relative => {
                Some("`-F` names the folder of facts, which is otherwise the working directory".to_owned())
            }
            _ => None,
        };
        let error = io_error(error, &self.relation.name);
        let diagnostic = datalog::Diagnostic::error(self.io.span, error.diagnostics()[0].message());
        error.restated(&hint.into_iter().fold(diagnostic, datalog::Diagnostic::with_hint), sources)
    }

    /// Says which column a field is read into, where that is known.
    fn column(&self, field: usize) -> Option<String> {
        let at = self.layout?.sources.as_ref().map_or(Some(field), |all| all.iter().position(|&it| it == field))?;
        Some(format!("field {} is the column `{}`", field + 1, self.relation.columns.get(at)?.name))
    }

    fn hint(&self, problem: &Problem, line: u64) -> Option<String> {
        let column = problem.field().and_then(|field| self.column(field));
        let parts: Vec<String> = column.into_iter().chain(self.way_out(problem, line)).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    }

    fn way_out(&self, problem: &Problem, line: u64) -> Option<String> {
        let is_guessed = self.layout.is_some_and(|layout| layout.habits.skips_lines);
        let way_out = match problem {
            Problem::TooFewFields { .. } => {
                let delimiter = scalar::quote(&self.layout?.delimiter);
                return Some(format!("fields are separated by {delimiter}; `.input` takes another as `delimiter`"));
            }
            Problem::NotUtf8(_) => {
                let start = HEAD_BYTES >> 10;
                return Some(format!(
                    "the first {start} KiB fix the encoding; save the file as UTF-8, or give `.input` \
                     `encoding=\"windows-1252\"`"
                ));
            }
            Problem::TooManyFields { .. } => {
                "put a symbol that has the delimiter in quotes, and write a number with no comma, as 1234 or 1.5"
            }
            Problem::CutValue { .. } => {
                "`columns` on `.input` or a header picks the fields; else put a symbol in quotes, and write a number \
                 as 1234 or 1.5"
            }
            Problem::TwoDelimiters(..) => "give `.input` the `delimiter`, or the file a header",
            Problem::MissingName { .. } | Problem::RepeatedName { .. } if matches!(self.io.place, Place::Given(_)) => {
                "rename the field or the column"
            }
            Problem::MissingName { .. } | Problem::RepeatedName { .. } => {
                "rename the field or the column, or pick the fields by number from 0, as in `.input r(columns=\"2:0\")`"
            }
            Problem::Type { .. } => {
                "cast it to an integer, a float or a string where it is written; a `symbol` takes a date or a time as \
                 text, and a record takes a struct with its fields"
            }
            Problem::Quotes { .. } | Problem::OpenQuote if is_guessed => {
                "`rfc4180=false` on `.input` takes quotes as they are"
            }
            Problem::Blank => "every line is a row, even at the end of the file, so remove this one",
            Problem::BareCarriageReturn => r"`tr '\r' '\n'` converts them",
            Problem::NoText("Parquet") => "name it .parquet, or give `.input` `IO=parquet`",
            Problem::NoText("Arrow") => "name it .arrow, or give `.input` `IO=arrow`",
            Problem::NoText("an SQLite database") => "name it .sqlite, or give `.input` `IO=sqlite`",
            Problem::NoText(_) => "save it as text in UTF-8, plain or with gzip or zstd",
            Problem::Null { .. } => FOR_MISSING,
            Problem::Value { cause, value, kind, .. } => match cause {
                Invalid::Syntax if line == 1 && could_be_title(value) => {
                    "if this line is a header, give `.input` `headers=true`"
                }
                Invalid::Missing => return Some(format!("{FOR_MISSING}, or make the column a `symbol`")),
                Invalid::Grouped if *kind == FieldKind::Float => {
                    "write it as 1234 or 1.234, or give `.input` `decimal=\",\"` if all commas mark decimals"
                }
                Invalid::Grouped => "write it with no separator, as 1234",
                Invalid::Exponent => "save it with all its digits, or make the column a `float`",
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
