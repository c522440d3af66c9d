//! Describes relations to the file formats.

use std::sync::Arc;

use draupnir_datalog::WordSize;
use draupnir_datalog::program::{self, Field, Form, Format, Io, Kind, Program, Relation};
use draupnir_formats::{FieldKind, Layout, Shape, Syntax, Variant};

use crate::Options;
use crate::expr::field_kind;

/// What the layouts of one run have in common.
#[derive(Default)]
pub(crate) struct Layouts {
    shapes: Arc<[Shape]>,
    is_narrow: bool,
    has_fixed_digits: bool,
}

impl Layouts {
    pub fn new(program: &Program, options: &Options) -> Self {
        let (is_narrow, has_fixed_digits) = (program.word_size == WordSize::Bits32, options.fixed_float_digits);
        Self { shapes: program.shapes.iter().map(shape).collect(), is_narrow, has_fixed_digits }
    }

    pub(super) fn of(&self, io: &Io, relation: &Relation) -> Layout {
        Layout {
            fields: relation
                .columns
                .iter()
                .zip(&relation.shapes)
                .map(|(column, &shape)| kind(column.kind, shape))
                .collect(),
            names: relation.columns.iter().map(|column| column.name.clone()).collect(),
            sources: io.fields.clone(),
            shapes: self.shapes.clone(),
            syntax: match io.format {
                Format::Text => Syntax::Plain,
                Format::QuotedText => Syntax::Quoted,
                Format::JsonArrays => Syntax::JsonArrays,
                Format::JsonObjects => Syntax::JsonObjects,
                Format::Sqlite => Syntax::Cells,
            },
            delimiter: io.delimiter.clone(),
            headers: io.headers,
            is_narrow: self.is_narrow,
            has_fixed_digits: self.has_fixed_digits,
        }
    }
}

fn kind(kind: Kind, shape: Option<program::ShapeId>) -> FieldKind {
    shape.map_or(field_kind(kind), if kind == Kind::Record { FieldKind::Nested } else { FieldKind::Enum })
}

fn shape(declared: &program::Shape) -> Shape {
    let variant = |name: &str, fields: &[Field]| Variant {
        name: name.to_owned(),
        fields: fields.iter().map(|field| kind(field.kind, field.shape)).collect(),
        names: fields.iter().map(|field| field.name.clone()).collect(),
    };
    let variants = match &declared.form {
        Form::Record(fields) => vec![variant("", fields)],
        Form::Branches(branches) => branches.iter().map(|branch| variant(&branch.name, &branch.fields)).collect(),
        Form::Enum(names) => names.iter().map(|name| variant(name, &[])).collect(),
    };
    Shape { name: declared.name.clone(), is_record: matches!(declared.form, Form::Record(_)), variants }
}
