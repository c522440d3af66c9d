//! Describes relations to the file formats.

use std::sync::{Arc, OnceLock};

use draupnir_formats::{FieldKind, Layout, Shape, Syntax, TextOptions, Variant};
use draupnir_ir::report::Error;
use draupnir_ir::{self as ir, ChosenBy, Field, Format, Io, Kind, Place, Program, Relation, ShapeKind, WordSize};
use draupnir_storage::{Budget, Reservation};

use crate::options::RunOptions;

/// What reading and writing Parquet or Arrow adds to a process, as measured: the code of those formats that becomes resident,
/// and the gaps that their buffers leave in `malloc`'s arenas.
const COLUMNS_BYTES: usize = 5632 << 10;

/// What the layouts of one run have in common.
#[derive(Default)]
pub struct Layouts {
    shapes: Arc<[Shape]>,
    is_narrow: bool,
    has_fixed_digits: bool,
    keeps_digits: bool,
    code: OnceLock<Reservation>,
}

impl Layouts {
    /// The layouts of the relations of a program.
    pub fn new(program: &Program, options: &RunOptions) -> Self {
        let is_narrow = program.word_size == WordSize::Bits32;
        let has_fixed_digits = options.fixed_float_digits;
        let keeps_digits = !options.exact_files && !is_narrow;
        Self {
            shapes: program.shapes.iter().map(shape).collect(),
            is_narrow,
            has_fixed_digits,
            keeps_digits,
            code: OnceLock::new(),
        }
    }

    /// Pays for using Parquet or Arrow files, until the run ends. It gives what that leaves of the budget's limit.
    pub(super) fn admit_columns(&self, budget: &Budget) -> Result<usize, Error> {
        if self.code.get().is_none() {
            _ = self.code.set(budget.reserve(COLUMNS_BYTES)?);
        }
        Ok(budget.limit().saturating_sub(COLUMNS_BYTES))
    }

    /// For the rows that the host reads. Its symbols may be any bytes.
    pub fn of_host(&self, io: &Io, relation: &Relation) -> Layout {
        Layout { text_options: TextOptions::default(), ..self.of(io, Format::Arrow, relation) }
    }

    /// For the rows that the host reads of a relation that has no directive.
    pub fn of_rows(&self, relation: &Relation) -> Layout {
        self.of_host(&Io::new(Place::Kept, ChosenBy::Caller, String::new(), relation.span), relation)
    }

    /// For an input, what the directive leaves open is only a first guess.
    pub(super) fn of(&self, io: &Io, format: Format, relation: &Relation) -> Layout {
        let is_table = matches!(format, Format::Csv | Format::Tsv);
        let is_quoted = io.is_quoted.unwrap_or(is_table);
        let has_commas = format == Format::Csv || format != Format::Tsv && is_quoted;
        Layout {
            fields: relation
                .columns
                .iter()
                .zip(&relation.shapes)
                .map(|(column, &shape)| kind(column.kind, shape))
                .collect(),
            names: relation.columns.iter().map(|column| column.name.clone()).collect(),
            sources: io.fields.clone(),
            unread: Vec::new(),
            shapes: self.shapes.clone(),
            syntax: match format {
                Format::Facts | Format::Csv | Format::Tsv if is_quoted => Syntax::Quoted,
                Format::Facts | Format::Csv | Format::Tsv => Syntax::Plain,
                Format::JsonLines => Syntax::JsonLines,
                Format::JsonArrays => Syntax::JsonArrays,
                Format::JsonObjects => Syntax::JsonObjects,
                Format::Sqlite | Format::Parquet | Format::Arrow => Syntax::Flat,
            },
            delimiter: io.delimiter.clone().unwrap_or_else(|| vec![if has_commas { b',' } else { b'\t' }]),
            headers: io.headers.unwrap_or(format == Format::Csv && !relation.columns.is_empty()),
            text_options: TextOptions {
                has_decimal_comma: io.has_decimal_comma,
                comments: io.skipped.comments,
                skips_empty: io.skipped.empty,
                keeps_digits: self.keeps_digits && io.format != Some(Format::Facts),
                quotes_sparingly: is_table,
                is_utf8: matches!(format, Format::Parquet | Format::Arrow),
                ..TextOptions::default()
            },
            found: Box::default(),
            has_foreign_sources: io.has_foreign_fields,
            is_counted: io.is_counted,
            is_narrow: self.is_narrow,
            has_fixed_digits: self.has_fixed_digits,
        }
    }
}

fn kind(kind: Kind, shape: Option<ir::ShapeId>) -> FieldKind {
    shape.map_or(kind.into(), if kind == Kind::Record { FieldKind::Nested } else { FieldKind::Enum })
}

fn shape(declared: &ir::Shape) -> Shape {
    let variant = |name: &str, fields: &[Field]| Variant {
        name: name.to_owned(),
        fields: fields.iter().map(|field| kind(field.kind, field.shape)).collect(),
        names: fields.iter().map(|field| field.name.clone()).collect(),
    };
    let variants = match &declared.form {
        ShapeKind::Record(fields) => vec![variant("", fields)],
        ShapeKind::Branches(branches) => branches.iter().map(|branch| variant(&branch.name, &branch.fields)).collect(),
        ShapeKind::Enum(names) => names.iter().map(|name| variant(name, &[])).collect(),
    };
    Shape { name: declared.name.clone(), is_record: matches!(declared.form, ShapeKind::Record(_)), variants }
}
