//! From rows to Arrow's arrays.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, UInt64Array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use draupnir_cursors::word;

use crate::{FieldKind, Layout, RowBuffer, scalar, value};

/// Makes the record batches of one layout.
pub struct RecordBatchBuilder {
    layout: Layout,
    /// A record or a branch is its text. A relation with no columns gets one, since few readers take a table with none.
    pub schema: SchemaRef,
}

impl RecordBatchBuilder {
    /// Makes record batches for a layout whose syntax is [`Flat`](crate::Syntax::Flat).
    pub fn new(layout: &Layout) -> Self {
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
        let fields: Vec<Field> = layout.names.iter().zip(&layout.fields).map(field).chain(spare).collect();
        Self { layout: layout.clone(), schema: Arc::new(Schema::new(fields)) }
    }

    /// A symbol that is not UTF-8 is an error.
    pub fn of_rows(&self, rows: &RowBuffer) -> Result<RecordBatch, ArrowError> {
        self.batch(rows, false)
    }

    /// Bytes that are not UTF-8 are replaced.
    pub(crate) fn of_flat(&self, flat: &[u8]) -> std::io::Result<RecordBatch> {
        let mut rows = RowBuffer::default();
        rows.reset(self.layout.fields.len());
        rows.extend_flat(&self.layout, flat);
        self.batch(&rows, true).map_err(std::io::Error::other)
    }

    fn batch(&self, rows: &RowBuffer, is_lossy: bool) -> Result<RecordBatch, ArrowError> {
        let array = |(column, field): (usize, &Arc<Field>)| -> Result<ArrayRef, ArrowError> {
            let words = || rows.words(column).iter().copied();
            let floats = || words().map(word::to_float);
            Ok(match field.data_type() {
                DataType::Boolean => Arc::new(BooleanArray::from(vec![true; rows.len()])),
                DataType::Int64 => Arc::new(Int64Array::from_iter_values(words().map(word::to_number))),
                DataType::UInt64 => Arc::new(UInt64Array::from_iter_values(words())),
                DataType::Float64 => Arc::new(Float64Array::from_iter_values(floats())),
                DataType::Float32 => Arc::new(Float32Array::from_iter_values(floats().map(|float| float as f32))),
                _ => self.texts(rows, column, is_lossy)?,
            })
        };
        let arrays = self.schema.fields().iter().enumerate().map(array).collect::<Result<_, _>>()?;
        RecordBatch::try_new(self.schema.clone(), arrays)
    }

    fn texts(&self, rows: &RowBuffer, column: usize, is_lossy: bool) -> Result<ArrayRef, ArrowError> {
        let kind = self.layout.fields[column];
        let mut text = Vec::new();
        let mut texts = StringBuilder::with_capacity(rows.len(), rows.text_bytes() / self.layout.fields.len());
        for row in 0..rows.len() {
            let (word, mut bytes) = rows.cell(kind, column, row);
            if kind != FieldKind::Symbol {
                text.clear();
                value::print(&self.layout, kind, word, bytes, &mut text);
                bytes = &text;
            }
            match str::from_utf8(bytes) {
                Ok(text) => texts.append_value(text),
                Err(_) if is_lossy => texts.append_value(String::from_utf8_lossy(bytes)),
                Err(_) => {
                    let value = scalar::quote(bytes);
                    let name = &self.layout.names[column];
                    return Err(ArrowError::CastError(format!("the value {value} of `{name}` is not UTF-8")));
                }
            }
        }
        Ok(Arc::new(texts.finish()))
    }
}
