//! Where the rows of a relation come from and go, and in what form.

use serde::{Deserialize, Serialize};

use super::{CallPart, Fold, Literal, Program, RelationId};
use crate::Span;

/// One input or output of a relation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Io {
    /// Where the rows come from or go.
    pub place: Place,
    /// Who chose the place.
    pub origin: ChosenBy,
    /// The format of the rows, unless that is left to the name of the file.
    pub format: Option<Format>,
    /// The name of the table, which is the relation's unless the program gives another.
    pub name: String,
    /// What separates fields, if that is said. Never empty.
    pub delimiter: Option<Vec<u8>>,
    /// Whether a first line names the columns, if that is said.
    pub headers: Option<bool>,
    /// Whether fields are quoted as in RFC 4180, if that is said.
    pub is_quoted: Option<bool>,
    /// The label of an input's encoding.
    pub encoding: Option<String>,
    /// Whether the floats of an input have a comma for a point.
    pub has_decimal_comma: bool,
    /// For each column, the field of a line that it is read from. None if they are in order.
    pub fields: Option<Vec<usize>>,
    /// Whether `fields` were written for a file of another format.
    pub has_foreign_fields: bool,
    /// Which lines of a text are no rows.
    pub skipped: Skipped,
    /// Whether rows that differ only in fields that are not read are meant to become one.
    pub is_distinct: bool,
    /// Whether such rows must not become one, since a sum or a count would miss them. The engine sets it.
    pub is_counted: bool,
    /// Whether an output is compressed with gzip.
    pub compress: bool,
    /// Where the program asks for the input or the output.
    pub span: Span,
}

/// The lines that an input leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Skipped {
    /// How many lines are skipped at the top.
    pub lines: usize,
    /// Whether to skip the lines that start with `#`, if that is said.
    pub comments: Option<bool>,
    /// Whether to skip the lines that have no values, if that is said.
    pub empty: Option<bool>,
}

/// Where rows are read or written.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Place {
    /// A file, relative to the folder of facts or of outputs. The default name is filled in.
    File(String),
    /// Standard input or standard output.
    Standard,
    /// A feed of rows that the caller gives, by its number.
    Given(usize),
    /// The caller reads the rows after the run.
    Kept,
}

impl Default for Place {
    /// A file that has no name yet.
    fn default() -> Self {
        Place::File(String::new())
    }
}

/// Who has chosen the place of an input or an output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub enum ChosenBy {
    /// Nobody chose it, so the file is named after the relation.
    #[default]
    Default,
    /// The program chose it.
    Program,
    /// Whoever runs the program chose it. A file is then relative to the working directory.
    Caller,
}

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Format {
    /// A line for each row, as Soufflé has it.
    Facts,
    /// Lines with commas, a header, and quotes where they are needed.
    Csv,
    /// Lines with tabs, and quotes where they are needed.
    Tsv,
    /// A JSON object on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// Apache Arrow's IPC format.
    Arrow,
    /// A JSON array of arrays. An input may have objects too.
    JsonArrays,
    /// A JSON array of objects.
    JsonObjects,
    /// A table or a view in an SQLite database.
    Sqlite,
}

impl Format {
    /// What the name of its files ends in by default.
    pub fn extension(self) -> &'static str {
        match self {
            Format::Facts => "facts",
            Format::Csv => "csv",
            Format::Tsv => "tsv",
            Format::JsonLines => "jsonl",
            Format::Parquet => "parquet",
            Format::Arrow => "arrow",
            Format::JsonArrays | Format::JsonObjects => "json",
            Format::Sqlite => "sqlite",
        }
    }

    /// Whether it is text, which may be compressed as a whole.
    pub fn is_text(self) -> bool {
        !matches!(self, Format::Parquet | Format::Arrow | Format::Sqlite)
    }
}

impl Io {
    /// An input or an output with no parameters.
    pub fn new(place: Place, origin: ChosenBy, name: String, span: Span) -> Self {
        Io { place, origin, name, span, ..Io::default() }
    }

    /// Whether two outputs can share a file: as the same bytes of one relation, or as different tables of a database.
    pub fn can_share_with(&self, other: &Io, is_same_relation: bool) -> bool {
        let form = |io: &Io| (io.format, io.delimiter.clone(), io.headers, io.is_quoted, io.compress);
        let are_tables = [self.format, other.format] == [Some(Format::Sqlite); 2];
        is_same_relation && form(self) == form(other) || are_tables && !self.name.eq_ignore_ascii_case(&other.name)
    }
}

impl Program {
    /// For each relation, whether its rows reach an aggregate that takes each of them, such as a sum or a count.
    ///
    /// A negation, an extreme and a function's test ask only which rows there are, so they pass nothing on.
    pub fn counted_relations(&self) -> Vec<bool> {
        fn atoms(body: &[Literal]) -> impl Iterator<Item = RelationId> {
            body.iter().filter_map(Literal::atom).map(|atom| atom.relation)
        }
        fn items(body: &[Literal], counted: &mut Vec<RelationId>) {
            for literal in body {
                let Literal::Aggregate(aggregate) = literal else { continue };
                let takes_each = match aggregate.part() {
                    Some(CallPart::Step | CallPart::Stream { .. } | CallPart::Buckets) => true,
                    Some(CallPart::Table(lookup)) => !lookup.taken.is_empty(),
                    Some(CallPart::Call { .. }) => false,
                    Some(CallPart::Variable) | None => !aggregate.function.is_extreme(),
                };
                counted.extend(atoms(&aggregate.body).filter(|_| takes_each));
                items(&aggregate.body, counted);
            }
        }
        let mut waiting = Vec::new();
        let mut sources = vec![Vec::new(); self.relations.len()];
        for rule in &self.rules {
            items(&rule.body, &mut waiting);
            match self.relations[rule.head].aggregate.map(|aggregate| aggregate.function) {
                Some(Fold::Min | Fold::Max) => {}
                Some(_) => waiting.extend(atoms(&rule.body)),
                None => sources[rule.head].extend(atoms(&rule.body)),
            }
        }
        let mut counted: Vec<bool> =
            self.relations.iter().map(|it| it.aggregate.is_some_and(|it| !it.function.is_extreme())).collect();
        while let Some(relation) = waiting.pop() {
            counted[relation] = true;
            waiting.append(&mut sources[relation]);
        }
        counted
    }
}
