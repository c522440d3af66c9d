//! From Arrow's arrays to batches of rows. It holds one batch, with a bounded part of the arrays' text.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array, new_empty_array};
use arrow_schema::{DataType, Field, Schema};
use draupnir_cursors::{Word, word};

use super::schema::{UUID, has_moved_index, names_of, opaque_type};
use super::texts::{ArrayPrinter, printer, uuids};
use crate::batch::BatchBuilder;
use crate::format::abort::Abort;
use crate::names::{match_names, match_names_or_numbers};
use crate::scalar::EXACT_INTEGERS;
use crate::{Consumer, FieldKind, Layout, MAX_LINE_BYTES, Problem, Shape, value};

/// The text after which a batch ends early, so that it stays in a second-level cache.
const TEXT_BYTES: usize = 128 << 10;

/// Says which field each column is read from, if that field can hold its values.
pub fn match_fields(mut layout: Layout, schema: &Schema) -> Result<Layout, Problem> {
    let fields = schema.fields();
    let found = names_of(fields);
    if layout.sources.is_none() && layout.fields.len() > 1 && has_moved_index(schema) {
        match_names(&layout.names, &found)?;
    }
    layout.bind(found)?;
    layout.check_width()?;
    layout.text_options.is_lenient = true;
    layout.text_options.has_decimal_comma = false;
    for column in 0..layout.fields.len() {
        let field = &fields[layout.source(column)];
        let kind = layout.fields[column];
        let ignored = ignored_in(field, kind, &layout.shapes)?;
        layout.found.ignored = layout.found.ignored.or(ignored.map(|name| format!("`{name}`").into()));
        let is_readable = || printer(&new_empty_array(field.data_type()), kind, &layout.shapes).is_some();
        if opaque_type(field).is_some() || !is_readable() {
            let found = opaque_type(field).map_or_else(|| field.data_type().to_string(), String::from);
            return Err(Problem::Type { name: field.name().clone(), found, column: layout.names[column].clone() });
        }
        if field.extension_type_name() == Some(UUID) && field.data_type() == &DataType::FixedSizeBinary(16) {
            layout.found.uuids.push(column);
        }
    }
    if layout.is_counted && layout.found.ignored.is_some() {
        layout.unread.clear();
    }
    Ok(layout)
}

/// The name of a field of a struct, at any depth, that its record does not have. It refuses a struct that lacks one.
fn ignored_in(field: &Field, kind: FieldKind, shapes: &[Shape]) -> Result<Option<String>, Problem> {
    let (DataType::Struct(fields), Some(record)) = (field.data_type(), kind.record(shapes)) else { return Ok(None) };
    let within = |cause| Problem::Given { field: None, cause: format!("in the struct `{}`, {cause}", field.name()) };
    let sources = match_names_or_numbers(&record.names, &names_of(fields)).map_err(within)?;
    let mut ignored = (0..fields.len()).find(|at| !sources.contains(at)).map(|at| fields[at].name().clone());
    for (at, &kind) in sources.into_iter().zip(&record.fields) {
        ignored = ignored.or(ignored_in(&fields[at], kind, shapes)?);
    }
    Ok(ignored.map(|name| format!("{}.{name}", field.name())))
}

/// The first bad row of a batch, and what is wrong with it.
type BadRow = Option<(usize, Problem)>;

/// One thread's way from arrays to a consumer.
pub struct ArrayLoader<'a> {
    layout: &'a Layout,
    consumer: &'a mut dyn Consumer,
    columns: BatchBuilder,
    batch_rows: usize,
    /// What the caller holds.
    other_bytes: usize,
    /// The rows before the next.
    row: u64,
    text: Vec<u8>,
}

impl<'a> ArrayLoader<'a> {
    /// The layout is one from [`match_fields`].
    pub fn new(layout: &'a Layout, batch_rows: usize, row: u64, consumer: &'a mut dyn Consumer) -> Self {
        let columns = BatchBuilder::new(layout, batch_rows);
        Self { layout, consumer, columns, batch_rows, other_bytes: 0, row, text: Vec::new() }
    }

    /// Announces that the caller is about to hold this many bytes in all.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Abort> {
        self.other_bytes = bytes;
        let text = if self.layout.has_symbols() { self.columns.bytes.capacity().max(2 * TEXT_BYTES) } else { 0 };
        let own = BatchBuilder::bytes(self.layout, self.batch_rows) + text + self.text.capacity();
        Ok(self.consumer.reserve(bytes + own)?)
    }

    /// Hands over some rows. There is an array for each column that is read.
    pub fn push(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<(), Abort> {
        let layout = self.layout;
        let columns: Vec<usize> = layout.read_columns().map(|(column, _)| column).collect();
        let printers = arrays.iter().zip(&columns).map(|(array, at)| match layout.found.uuids.contains(at) {
            true => uuids(array),
            false => printer(array, layout.fields[*at], &layout.shapes),
        });
        let printers: Option<Vec<ArrayPrinter>> = printers.collect();
        let printers = printers.filter(|_| arrays.iter().all(|array| array.len() == rows));
        let printers = printers.ok_or_else(|| Abort::damaged("its columns are not those of its schema"))?;
        let mut first = 0;
        let mut stride = self.batch_rows;
        while first < rows {
            let mut count = stride.min(rows - first);
            let mut fault = None;
            self.columns.clear();
            for (&column, (array, print)) in columns.iter().zip(arrays.iter().zip(&printers)) {
                let words = &mut self.columns.spare(column)[..count];
                if !copy_numbers(array, first, layout.fields[column], layout.is_narrow, words) {
                    count = self.parse(column, print, first..first + count, &mut fault);
                }
            }
            if let Some((row, problem)) = fault.filter(|(row, _)| *row == count) {
                return Err(Abort::Row(self.row + row as u64, problem));
            }
            if self.columns.bytes.capacity() + self.text.capacity() > 2 * TEXT_BYTES {
                self.reserve(self.other_bytes)?;
            }
            self.columns.advance(count);
            self.consumer.consume(&self.columns.batch(&[]))?;
            first += count;
            self.row += count as u64;
            // When one column's texts are long, the others were read too far.
            stride = self.batch_rows.min(count + count.div_ceil(4));
        }
        Ok(())
    }

    /// Fills a column through the text of its values, until one is bad or its share is used. Says how many rows it has.
    fn parse(&mut self, column: usize, print: &ArrayPrinter, rows: Range<usize>, fault: &mut BadRow) -> usize {
        let Self { layout, columns, text, .. } = self;
        let is_symbol = layout.fields[column] == FieldKind::Symbol;
        let full = columns.bytes.len() + TEXT_BYTES / layout.fields.len();
        for (at, row) in rows.clone().enumerate() {
            let start = columns.bytes.len();
            text.clear();
            let word = match print(row, if is_symbol { &mut columns.bytes } else { text }) {
                Err(cause) => Err(cause.problem(layout.source(column))),
                Ok(()) if columns.bytes.len() + text.len() > MAX_LINE_BYTES => Err(Problem::TooLong),
                Ok(()) if is_symbol => Ok(columns.bytes_since(start)),
                Ok(()) => value::parse(layout, column, text, columns),
            };
            match word {
                Ok(word) => columns.spare(column)[at] = word,
                Err(problem) => return fault.insert((at, problem)).0,
            }
            if columns.bytes.len() > full {
                return at + 1;
            }
        }
        rows.len()
    }
}

/// Converts numbers with no detour through text, if all of them have the plain meaning.
fn copy_numbers(array: &dyn Array, first: usize, kind: FieldKind, is_narrow: bool, words: &mut [Word]) -> bool {
    fn copy<T: Copy>(values: &[T], words: &mut [Word], convert: impl Fn(T) -> (Word, bool)) -> bool {
        words.iter_mut().zip(values).fold(true, |all_fit, (word, &value)| {
            let fits;
            (*word, fits) = convert(value);
            all_fit & fits
        })
    }
    if array.nulls().is_some_and(|nulls| nulls.null_count() > 0 && nulls.slice(first, words.len()).null_count() > 0) {
        return false;
    }
    if let (Some(array), FieldKind::Number, false) = (array.as_primitive_opt::<Int64Type>(), kind, is_narrow) {
        return copy(&array.values()[first..], words, |value| (word::from_number(value), true));
    }
    let is_signed = kind == FieldKind::Number;
    let count = if is_narrow { 1_i128 << 32 } else { 1 << 64 };
    let range = if is_signed { -count / 2..count / 2 } else { 0..count };
    let integer = |it: i128| (if is_signed { word::from_number(it as i64) } else { it as Word }, range.contains(&it));
    match (kind, array.as_primitive_opt::<Float64Type>().map(|array| &array.values()[first..])) {
        (FieldKind::Float, Some(values)) => copy(values, words, |value| (word::from_float(value), !is_narrow)),
        (FieldKind::Number, Some(values)) => copy(values, words, |value| {
            let (word, fits) = integer((value as i64).into());
            (word, fits && value.abs() < EXACT_INTEGERS && value as i64 as f64 == value)
        }),
        (FieldKind::Number | FieldKind::Unsigned, None) => downcast_integer_array!(
            array => copy(&array.values()[first..], words, |value| integer(value.into())),
            _ => false
        ),
        _ => false,
    }
}
