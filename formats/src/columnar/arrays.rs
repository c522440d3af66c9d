//! From rows in the syntax [`Cells`](crate::Syntax::Cells) to Arrow's arrays.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, UInt64Array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use draupnir_cursors::{Word, word};

use crate::{FieldKind, Layout};

/// A record or a branch is its text. A relation with no columns gets one, since few readers take a table with none.
pub(super) fn schema(layout: &Layout) -> SchemaRef {
    let field = |(name, kind): (&String, &FieldKind)| {
        let kind = match kind {
            FieldKind::Number => DataType::Int64,
            FieldKind::Unsigned => DataType::UInt64,
            FieldKind::Float if layout.is_narrow => DataType::Float32,
            FieldKind::Float => DataType::Float64,
            _ => DataType::Utf8,
        };
        Field::new(name, kind, false)
    };
    let spare = layout.fields.is_empty().then(|| Field::new("holds", DataType::Boolean, false));
    Arc::new(Schema::new(layout.names.iter().zip(&layout.fields).map(field).chain(spare).collect::<Vec<_>>()))
}

/// The array of a numeric type.
fn numbers(kind: &DataType, words: Vec<Word>) -> ArrayRef {
    let words = words.into_iter();
    match kind {
        DataType::Int64 => Arc::new(Int64Array::from_iter_values(words.map(word::to_number))),
        DataType::Float64 => Arc::new(Float64Array::from_iter_values(words.map(word::to_float))),
        DataType::Float32 => Arc::new(Float32Array::from_iter_values(words.map(|it| word::to_float(it) as f32))),
        _ => Arc::new(UInt64Array::from_iter_values(words)),
    }
}

/// Bytes that are not UTF-8 are replaced.
pub(super) fn record_batch(schema: &SchemaRef, mut cells: &[u8]) -> Result<RecordBatch, ArrowError> {
    enum Column {
        Words(Vec<Word>),
        Texts(StringBuilder),
        Truths(Vec<bool>),
    }
    fn take<const N: usize>(cells: &mut &[u8]) -> [u8; N] {
        let (first, rest) = cells.split_first_chunk().expect("a row is whole");
        *cells = rest;
        *first
    }
    let start = |field: &Arc<Field>| match field.data_type() {
        DataType::Utf8 => Column::Texts(StringBuilder::with_capacity(0, 0)),
        DataType::Boolean => Column::Truths(Vec::new()),
        _ => Column::Words(Vec::with_capacity(cells.len() / size_of::<Word>() / schema.fields().len())),
    };
    let mut columns: Vec<Column> = schema.fields().iter().map(start).collect();
    while !cells.is_empty() {
        for column in &mut columns {
            match column {
                Column::Words(words) => words.push(Word::from_le_bytes(take(&mut cells))),
                Column::Texts(texts) => {
                    let (length, text) = (u32::from_le_bytes(take(&mut cells)) as usize, cells);
                    texts.append_value(String::from_utf8_lossy(&text[..length]));
                    cells = &text[length..];
                }
                Column::Truths(truths) => truths.push(true),
            }
        }
        let _end_of_row: [u8; 1] = take(&mut cells);
    }
    let finish = |(column, field): (Column, &Arc<Field>)| match column {
        Column::Words(words) => numbers(field.data_type(), words),
        Column::Texts(mut texts) => Arc::new(texts.finish()),
        Column::Truths(truths) => Arc::new(BooleanArray::from(truths)),
    };
    RecordBatch::try_new(schema.clone(), columns.into_iter().zip(schema.fields()).map(finish).collect())
}
