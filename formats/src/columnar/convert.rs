//! From Arrow's arrays to batches of rows. It holds one batch, with a bounded part of the arrays' text.

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef, downcast_integer_array, new_empty_array};
use arrow_schema::{DataType, Field, Schema};
use draupnir_cursors::{Word, word};

use super::read::Stop;
use super::schema::{UUID, has_moved_index, opaque_type};
use super::texts::{Lack, Printer, printer, record_sources, uuids};
use crate::names::match_names;
use crate::read::Columns;
use crate::scalar::{EXACT_INTEGERS, Invalid, quote};
use crate::{Batch, Consumer, FieldKind, Layout, MAX_LINE_BYTES, Problem, Shape};

/// The text after which a batch ends early.
const TEXT_BYTES: usize = 128 << 10;

/// Says which field each column is read from, if that field can hold its values.
pub(super) fn match_fields(mut layout: Layout, schema: &Schema) -> Result<Layout, Problem> {
    let fields = schema.fields();
    let found: Vec<String> = fields.iter().map(|field| field.name().clone()).collect();
    if layout.sources.is_none() && layout.fields.len() > 1 && has_moved_index(schema) {
        match_names(&layout.names, &found)?;
    }
    layout.bind(found)?;
    if fields.len() < layout.width() {
        return Err(Problem::TooFewColumns { found: fields.len(), expected: layout.width() });
    }
    layout.habits.is_lenient = true;
    layout.habits.has_decimal_comma = false;
    for column in 0..layout.fields.len() {
        let (field, kind) = (&fields[layout.source(column)], layout.fields[column]);
        let ignored = ignored_in(field, kind, &layout.shapes)?;
        layout.found.ignored = layout.found.ignored.or(ignored.map(|name| format!("`{name}`").into()));
        if opaque_type(field).is_some() || printer(&new_empty_array(field.data_type()), kind, &layout.shapes).is_none()
        {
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
    let (DataType::Struct(fields), FieldKind::Nested(shape)) = (field.data_type(), kind) else { return Ok(None) };
    let Some(record) = shapes[shape].variants.first().filter(|_| shapes[shape].is_record) else { return Ok(None) };
    let within =
        |problem| Problem::Given { field: None, cause: format!("in the struct `{}`, {problem}", field.name()) };
    let sources = record_sources(record, fields).map_err(within)?;
    let mut ignored = (0..fields.len()).find(|at| !sources.contains(at)).map(|at| fields[at].name().clone());
    for (at, &kind) in sources.into_iter().zip(&record.fields) {
        ignored = ignored.or(ignored_in(&fields[at], kind, shapes)?);
    }
    Ok(ignored.map(|name| format!("{}.{name}", field.name())))
}

/// One thread's way from arrays to a consumer.
pub(super) struct Converter<'a> {
    layout: &'a Layout,
    consumer: &'a mut dyn Consumer,
    columns: Columns,
    batch_rows: usize,
    /// What the caller holds.
    other_bytes: usize,
    /// The rows before the next.
    row: u64,
    text: Vec<u8>,
}

impl<'a> Converter<'a> {
    /// The layout is one from [`match_fields`].
    pub fn new(layout: &'a Layout, batch_rows: usize, row: u64, consumer: &'a mut dyn Consumer) -> Self {
        let columns = Columns::of(layout, batch_rows);
        Self { layout, consumer, columns, batch_rows, other_bytes: 0, row, text: Vec::new() }
    }

    /// Announces that the caller is about to hold this many bytes in all.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Stop> {
        self.other_bytes = bytes;
        let text = if self.layout.has_symbols() { self.columns.made.capacity().max(2 * TEXT_BYTES) } else { 0 };
        let own = Columns::bytes(self.layout.fields.len(), self.batch_rows) + text + self.text.capacity();
        Ok(self.consumer.reserve(bytes + own)?)
    }

    /// Hands over some rows. There is an array for each column that is read.
    pub fn push(&mut self, arrays: &[ArrayRef], rows: usize) -> Result<(), Stop> {
        let layout = self.layout;
        let columns: Vec<usize> = layout.read_columns().map(|(column, _)| column).collect();
        let printers = arrays.iter().zip(&columns).map(|(array, at)| match layout.found.uuids.contains(at) {
            true => uuids(array),
            false => printer(array, layout.fields[*at], &layout.shapes),
        });
        let printers: Option<Vec<Printer>> = printers.collect();
        let printers = printers.filter(|_| arrays.iter().all(|array| array.len() == rows));
        let printers = printers.ok_or_else(|| Stop::damaged("its columns are not those of its schema"))?;
        let (mut first, mut stride) = (0, self.batch_rows);
        while first < rows {
            let (mut count, mut fault) = (stride.min(rows - first), None);
            self.columns.clear();
            for (&column, (array, print)) in columns.iter().zip(arrays.iter().zip(&printers)) {
                let words = &mut self.columns.spare(column)[..count];
                if !copy_numbers(array, first, (layout.fields[column], layout.is_narrow), words) {
                    count = self.parse(column, print, first..first + count, &mut fault);
                }
            }
            if let Some((row, problem)) = fault.filter(|(row, _)| *row == count) {
                return Err(Stop::Row(self.row + row as u64, problem));
            }
            if self.columns.made.capacity() + self.text.capacity() > 2 * TEXT_BYTES {
                self.reserve(self.other_bytes)?;
            }
            self.columns.advance(count);
            self.consumer.consume(&Batch::new(&[], &self.columns))?;
            (first, self.row) = (first + count, self.row + count as u64);
            // When one column's texts are long, the others were read too far.
            stride = self.batch_rows.min(count + count.div_ceil(4));
        }
        Ok(())
    }

    /// Fills a column through the text of its values, until one is bad or its share is used. Says how many rows it has.
    fn parse(
        &mut self,
        column: usize,
        print: &Printer,
        rows: std::ops::Range<usize>,
        fault: &mut Option<(usize, Problem)>,
    ) -> usize {
        let (layout, columns, count) = (self.layout, &mut self.columns, rows.len());
        let field = layout.source(column);
        let full = columns.made.len() + TEXT_BYTES / layout.fields.len();
        for (at, row) in rows.enumerate() {
            let (start, is_symbol) = (columns.made.len(), layout.fields[column] == FieldKind::Symbol);
            self.text.clear();
            let word = match print(row, if is_symbol { &mut columns.made } else { &mut self.text }) {
                Err(Lack::Null) => Err(Problem::Null { field }),
                Err(Lack::Digits(digits)) => Err(Problem::Value {
                    field,
                    kind: FieldKind::Float,
                    value: quote(&digits),
                    cause: Invalid::Rounded,
                }),
                Err(Lack::Calendar) => Err(Problem::Given {
                    field: Some(field),
                    cause: "it is outside the range of dates and times".into(),
                }),
                Ok(()) if columns.made.len() + self.text.len() > MAX_LINE_BYTES => Err(Problem::TooLong),
                Ok(()) if is_symbol => Ok(columns.made_since(start)),
                Ok(()) => layout.word(column, &self.text, None, columns),
            };
            match word {
                Ok(word) => columns.spare(column)[at] = word,
                Err(problem) => return fault.insert((at, problem)).0,
            }
            if columns.made.len() > full {
                return at + 1;
            }
        }
        count
    }
}

/// Converts numbers with no detour through text, if all of them have the plain meaning.
fn copy_numbers(array: &dyn Array, first: usize, (kind, is_narrow): (FieldKind, bool), words: &mut [Word]) -> bool {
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
    let (numbers, unsigneds) = match is_narrow {
        true => (i32::MIN.into()..=i32::MAX.into(), 0..=u32::MAX.into()),
        false => (i128::from(i64::MIN)..=i64::MAX.into(), 0..=i128::from(u64::MAX)),
    };
    let number = |value: i128| (word::from_number(value as i64), numbers.contains(&value));
    let unsigned = |value: i128| (value as Word, unsigneds.contains(&value));
    match (kind, array.as_primitive_opt::<Float64Type>().map(|array| &array.values()[first..])) {
        (FieldKind::Float, Some(values)) => copy(values, words, |value| (word::from_float(value), !is_narrow)),
        (FieldKind::Number, Some(values)) => copy(values, words, |value| {
            let (word, fits) = number((value as i64).into());
            (word, fits && value.abs() < EXACT_INTEGERS && value as i64 as f64 == value)
        }),
        (FieldKind::Number, None) => downcast_integer_array!(
            array => copy(&array.values()[first..], words, |value| number(value.into())),
            _ => false
        ),
        (FieldKind::Unsigned, None) => downcast_integer_array!(
            array => copy(&array.values()[first..], words, |value| unsigned(value.into())),
            _ => false
        ),
        _ => false,
    }
}
