//! Reads an Arrow stream that Python exports.
//!
//! Arrow's own reader drops the nulls of whole rows, and refuses a table for one column of a type that it does not know.
//! This reader imports each column by itself.

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use draupnir::arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use draupnir::arrow_array::ffi_stream::FFI_ArrowArrayStream;
use draupnir::arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions, make_array};
use draupnir::arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use draupnir::arrow_schema::{ArrowError, DataType, Field, Schema};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// The name of a capsule that holds a stream.
pub const STREAM: &CStr = c"arrow_array_stream";

/// The batches of a table, or of a single column.
///
/// The exporter is asked for its stream only when the first batch is needed, since DuckDB ends one stream of a connection
/// when the next starts.
pub fn batches(exporter: Py<PyAny>) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send {
    let mut opened: Option<ArrowStream> = None;
    let mut read = move || match &mut opened {
        Some(stream) => stream.next(),
        absent => {
            let raw = Python::attach(|py| export(exporter.bind(py)));
            absent.insert(ArrowStream::open(raw.map_err(|raised| ArrowError::ExternalError(raised.into()))?)?).next()
        }
    };
    std::iter::from_fn(move || read().transpose())
}

fn export(exporter: &Bound<'_, PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = exporter.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(STREAM))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of that name holds a stream, which is moved out of it as the interface prescribes.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr()) })
}

struct ArrowStream {
    raw: FFI_ArrowArrayStream,
    schema: FFI_ArrowSchema,
    /// The number of rows before the next batch.
    rows: usize,
}

impl ArrowStream {
    fn open(raw: FFI_ArrowArrayStream) -> Result<Self, ArrowError> {
        let mut stream = Self { raw, schema: FFI_ArrowSchema::empty(), rows: 0 };
        let mut schema = FFI_ArrowSchema::empty();
        stream.fill(stream.raw.get_schema(), &mut schema)?;
        Ok(Self { schema, ..stream })
    }

    /// Calls one of the stream's own functions.
    fn fill<T>(
        &mut self,
        function: Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>,
        out: &mut T,
    ) -> Result<(), ArrowError> {
        let function = function.filter(|_| self.raw.release().is_some());
        let function = function.ok_or_else(|| refusal("its Arrow stream has been read before".into()))?;
        // SAFETY: the stream is not released, and `out` is an empty structure for it to fill.
        let code = unsafe { function(&raw mut self.raw, out) };
        if code == 0 {
            return Ok(());
        }
        // SAFETY: after a failure, the stream gives null or a string that lasts until its next call.
        let message = unsafe {
            let text = self.raw.get_last_error().map(|get| get(&raw mut self.raw)).filter(|text| !text.is_null());
            text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(refusal(message.unwrap_or_else(|| format!("its Arrow stream has failed with the code {code}"))))
    }

    fn next(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let mut array = FFI_ArrowArray::empty();
        self.fill(self.raw.get_next(), &mut array)?;
        if array.is_released() {
            return Ok(None);
        }
        let rows = array.len();
        let (fields, columns): (Vec<Field>, Vec<ArrayRef>) = if self.schema.format() == "+s" {
            self.table(&Arc::new(array))?.into_iter().unzip()
        } else {
            // A name that only counts its field stands for a place.
            let (field, column) = import(array, &self.schema);
            (vec![field.with_name("0")], vec![column])
        };
        self.rows += rows;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        // pandas says there which fields are its index.
        let schema = Schema::new_with_metadata(fields, self.schema.metadata().unwrap_or_default());
        RecordBatch::try_new_with_options(Arc::new(schema), columns, &options).map(Some)
    }

    fn table(&self, table: &Arc<FFI_ArrowArray>) -> Result<Vec<(Field, ArrayRef)>, ArrowError> {
        if let Some(row) = first_null(table) {
            return Err(refusal(format!("row {} is null, and a relation has no such row", self.rows + row + 1)));
        }
        let is_whole = |at: usize| at < table.num_children() && table.child(at).len() >= table.offset() + table.len();
        let column = |(at, schema)| {
            if !is_whole(at) {
                return Err(refusal("a batch of its Arrow stream does not have the columns of its schema".into()));
            }
            let (field, column) = import(lend(table, at), schema);
            Ok((field, column.slice(table.offset(), table.len())))
        };
        self.schema.children().enumerate().map(column).collect()
    }
}

fn refusal(message: String) -> ArrowError {
    ArrowError::ExternalError(message.into())
}

fn first_null(array: &FFI_ArrowArray) -> Option<usize> {
    let may_have_nulls = array.null_count_opt() != Some(0) && array.num_buffers() > 0;
    let bits = may_have_nulls.then(|| array.buffer(0)).filter(|bits| !bits.is_null())?;
    // SAFETY: the first buffer of a struct has a bit for each row, after those of its offset.
    let is_null = |bit: usize| unsafe { bits.add(bit / 8).read() } >> (bit % 8) & 1 == 0;
    (0..array.len()).find(|row| is_null(array.offset() + row))
}

/// A column as an array of its own, which keeps its table alive.
fn lend(table: &Arc<FFI_ArrowArray>, at: usize) -> FFI_ArrowArray {
    unsafe extern "C" fn release(column: *mut FFI_ArrowArray) {
        // SAFETY: only `lend` makes an array with this callback, and gives it a count of the table.
        unsafe {
            drop(Arc::from_raw((*column).private_data().cast::<FFI_ArrowArray>()));
            (*column).set_release(None);
        }
    }
    // SAFETY: the copy points into the table, and releases nothing but its count of that.
    unsafe {
        let mut column = std::ptr::read(table.child(at));
        column.set_private_data(Arc::into_raw(table.clone()).cast_mut().cast());
        column.set_release(Some(release));
        column
    }
}

/// A column that cannot be imported becomes nulls of an extension type, which the engine refuses if it is read.
fn import(array: FFI_ArrowArray, schema: &FFI_ArrowSchema) -> (Field, ArrayRef) {
    let rows = array.len();
    let imported = Field::try_from(schema).and_then(|field| {
        let column: ArrayRef = match field.data_type() {
            // Polars gives these a buffer, which Arrow refuses.
            DataType::Null => Arc::new(NullArray::new(rows)),
            // SAFETY: the producer vouches that an array of its stream has the type of its schema.
            known => make_array(unsafe { from_ffi_and_data_type(array, known.clone()) }?),
        };
        Ok((field.with_nullable(true), column))
    });
    imported.unwrap_or_else(|_| {
        let name = match schema.format() {
            "_pli128" => "Int128".to_owned(),
            "_plu128" => "UInt128".to_owned(),
            format => DataType::try_from(schema).map_or_else(|_| format!("`{format}`"), |it| it.to_string()),
        };
        let field = Field::new(schema.name().unwrap_or_default(), DataType::Null, true);
        (field.with_metadata([(EXTENSION_TYPE_NAME_KEY.to_owned(), name)]), Arc::new(NullArray::new(rows)))
    })
}
