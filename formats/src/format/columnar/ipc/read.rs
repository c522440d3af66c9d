//! Shares out the batches of a file, and large ones in splits. It holds the dictionaries of the columns that are read.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_ipc::DictionaryBatch;
use arrow_schema::DataType;
use parking_lot::Mutex;

use super::body::{BatchBody, ColumnReader};
use super::messages::{IpcMessage, IpcSchema, Messages};
use crate::format::abort::Abort;
use crate::format::columnar::arrow::file_range::FileRange;
use crate::format::columnar::arrow::load::{ArrayLoader, match_fields};
use crate::format::columnar::codec::FileDecoder;
use crate::{Consumer, Layout, ReadBudget};

/// The rows of one split of a batch that is not compressed: a few milliseconds of work, beside which opening it is cheap.
const SPLIT_ROWS: u64 = 1 << 18;

/// The text that a window should have on average, so that it stays in a second-level cache.
const WINDOW_BYTES: u64 = 256 << 10;

/// A guess at what a thread holds: its window, or the buffers that Polars' views use.
const THREAD_BYTES: usize = 4 << 20;

/// The values of each dictionary, by its id.
type Dictionaries = HashMap<i64, ArrayRef>;

/// Some rows of a batch.
#[derive(Clone)]
struct BatchSplit {
    message: Arc<IpcMessage>,
    rows: Range<u64>,
    /// The rows of the file before the batch.
    before: u64,
    dictionaries: Dictionaries,
}

struct SplitQueue {
    messages: Messages,
    dictionaries: Dictionaries,
    /// What is left of the latest batch, and whether that can be cut.
    rest: Option<(BatchSplit, bool)>,
    rows: u64,
}

struct IpcDecoder<'a> {
    layout: Layout,
    schema: IpcSchema,
    /// The type of the values of each dictionary that a column uses.
    encoded: HashMap<i64, DataType>,
    size: u64,
    allowance: ReadBudget<'a>,
    queue: Mutex<SplitQueue>,
}

pub fn open<'a>(file: File, layout: Layout, allowance: ReadBudget<'a>) -> Result<Box<dyn FileDecoder + 'a>, Abort> {
    let file = FileRange::whole(file)?;
    let size = file.len();
    let (messages, schema) = Messages::open(file, &allowance)?;
    let layout = match_fields(layout, &schema.table).map_err(Abort::Columns)?;
    let types =
        |at: usize| schema.dictionaries[at].iter().copied().zip(dictionary_types(schema.table.fields[at].data_type()));
    let encoded = layout.read_columns().flat_map(|(_, field)| types(field)).collect();
    let queue = Mutex::new(SplitQueue { messages, dictionaries: HashMap::new(), rest: None, rows: 0 });
    Ok(Box::new(IpcDecoder { layout, schema, encoded, size, allowance, queue }))
}

/// The type of the values of each dictionary in a type, in preorder.
fn dictionary_types(kind: &DataType) -> Vec<DataType> {
    match kind {
        DataType::Dictionary(_, inner) => [vec![(**inner).clone()], dictionary_types(inner)].concat(),
        DataType::Struct(fields) => fields.iter().flat_map(|field| dictionary_types(field.data_type())).collect(),
        DataType::RunEndEncoded(_, inner) => dictionary_types(inner.data_type()),
        _ => Vec::new(),
    }
}

impl IpcDecoder<'_> {
    fn claim(&self) -> Result<Option<BatchSplit>, Abort> {
        let queue = &mut *self.queue.lock();
        loop {
            if let Some((rest, can_be_cut)) = queue.rest.as_mut().filter(|(rest, _)| !rest.rows.is_empty()) {
                let end = if *can_be_cut { rest.rows.end.min(rest.rows.start + SPLIT_ROWS) } else { rest.rows.end };
                return Ok(Some(BatchSplit {
                    rows: std::mem::replace(&mut rest.rows.start, end)..end,
                    ..rest.clone()
                }));
            }
            let Some(message) = queue.messages.next()?.map(Arc::new) else { return Ok(None) };
            let header = message.header()?;
            if let Some(dictionary) = header.header_as_dictionary_batch() {
                self.add_dictionary(dictionary, &message.body, &mut queue.dictionaries)?;
                continue;
            }
            let batch = header.header_as_record_batch().ok_or_else(|| Abort::damaged("a message is no batch"))?;
            let mut rows = u64::try_from(batch.length()).map_err(Abort::damaged)?;
            // With no columns, all rows are the same one, and two show that they merge.
            rows = if self.layout.read_columns().next().is_none() { rows.min(2) } else { rows };
            let dictionaries = queue.dictionaries.clone();
            let whole = BatchSplit { message: message.clone(), rows: 0..rows, before: queue.rows, dictionaries };
            queue.rest = Some((whole, batch.compression().is_none()));
            queue.rows = queue.rows.saturating_add(rows);
        }
    }

    fn add_dictionary(
        &self,
        dictionary: DictionaryBatch,
        bytes: &FileRange,
        known: &mut Dictionaries,
    ) -> Result<(), Abort> {
        let (Some(kind), Some(batch)) = (self.encoded.get(&dictionary.id()), dictionary.data()) else { return Ok(()) };
        let old = known.get(&dictionary.id()).filter(|_| dictionary.isDelta());
        let mut held: usize = known.values().chain(old).map(|values| values.get_buffer_memory_size()).sum();
        let charge = &mut |bytes: usize, _| {
            held = held.saturating_add(bytes.saturating_mul(1 + usize::from(old.is_some())));
            self.allowance.reserve(held, "a dictionary", "write that column as plain strings")
        };
        let mut column = BatchBody::new(batch, bytes).open(kind, 0, &mut std::iter::empty(), charge)?;
        let mut values = column.read(usize::try_from(batch.length()).map_err(Abort::damaged)?, charge)?;
        if let Some(old) = old {
            values = arrow_select::concat::concat(&[old, &values]).map_err(Abort::damaged)?;
        }
        known.insert(dictionary.id(), values);
        Ok(())
    }
}

impl FileDecoder for IpcDecoder<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn parallelism(&self) -> (usize, usize) {
        (self.size.div_ceil(WINDOW_BYTES) as usize, THREAD_BYTES)
    }

    fn read_split(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Abort> {
        let Some(BatchSplit { message, mut rows, before, dictionaries }) = self.claim()? else { return Ok(false) };
        let Some(batch) = message.header()?.header_as_record_batch() else { return Ok(true) };
        let mut loader = ArrayLoader::new(&self.layout, batch_rows, before + rows.start, consumer);
        // What lasts, what the window has, and what is reserved. The last only grows, so most windows ask for nothing.
        let mut held = [0_usize; 3];
        let charge = |held: &mut [usize; 3], loader: &mut ArrayLoader, bytes: usize, lasts: bool| {
            held[usize::from(!lasts)] = held[usize::from(!lasts)].saturating_add(bytes);
            let total = held[0].saturating_add(held[1]);
            if total > held[2] {
                held[2] = self.allowance.check(total, "decoding a few rows", "write it with no compression")?;
                loader.reserve(total)?;
            }
            Ok(())
        };
        let mut body = BatchBody::new(batch, &message.body);
        let sources: Vec<usize> = self.layout.read_columns().map(|(_, field)| field).collect();
        let mut columns: Vec<(usize, ColumnReader)> = Vec::new();
        for (at, field) in self.schema.table.fields.iter().enumerate().take(self.layout.width()) {
            if !sources.contains(&at) {
                body.skip(field.data_type())?;
                continue;
            }
            let used = &mut self.schema.dictionaries[at].iter().map(|id| dictionaries.get(id).cloned());
            let charge = &mut |bytes, lasts| charge(&mut held, &mut loader, bytes, lasts);
            columns.push((at, body.open(field.data_type(), rows.start, used, charge)?));
        }
        let text = columns.iter().map(|(_, column)| column.text_bytes()).fold(0, u64::saturating_add);
        let row_bytes = text / batch.length().max(1) as u64 + 16 * columns.len() as u64;
        let window = (WINDOW_BYTES / row_bytes.max(1)).max(1).next_multiple_of(8);
        while !rows.is_empty() {
            let count = window.min(rows.end - rows.start) as usize;
            held[1] = 0;
            let charge = &mut |bytes, lasts| charge(&mut held, &mut loader, bytes, lasts);
            let read = columns.iter_mut().map(|(at, column)| Ok((*at, column.read(count, charge)?)));
            let read = read.collect::<Result<HashMap<usize, ArrayRef>, Abort>>()?;
            loader.push(&sources.iter().map(|at| read[at].clone()).collect::<Vec<_>>(), count)?;
            rows.start += count as u64;
        }
        Ok(true)
    }
}
