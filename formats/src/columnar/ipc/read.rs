//! Shares out the batches of a file, and large ones in parts. It holds the dictionaries of the columns that are read.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use parking_lot::Mutex;

use super::body::{Body, Column};
use super::messages::{Message, Messages, Schema};
use crate::columnar::convert::{Converter, match_fields};
use crate::columnar::read::{Source, Stop};
use crate::columnar::section::Section;
use crate::{Allowance, Consumer, Layout};

/// The rows of one part of a batch that is not compressed.
const PART_ROWS: u64 = 1 << 18;

/// The text that a window should have, on average.
const WINDOW_BYTES: u64 = 256 << 10;

/// A guess at what a thread holds: its window, or the buffers that Polars' views use.
const THREAD_BYTES: usize = 4 << 20;

/// Some rows of a batch.
#[derive(Clone)]
struct Part {
    message: Arc<Message>,
    rows: Range<u64>,
    /// The rows of the file before the batch.
    before: u64,
    dictionaries: HashMap<i64, ArrayRef>,
}

struct Queue {
    messages: Messages,
    dictionaries: HashMap<i64, ArrayRef>,
    /// What is left of the latest batch, and whether that can be cut.
    rest: Option<(Part, bool)>,
    rows: u64,
}

pub struct Reader<'a> {
    layout: Layout,
    schema: Schema,
    /// The type of the values of each dictionary that a column uses.
    encoded: HashMap<i64, DataType>,
    size: u64,
    allowance: Allowance<'a>,
    queue: Mutex<Queue>,
}

impl<'a> Reader<'a> {
    pub fn open(file: File, layout: Layout, allowance: Allowance<'a>) -> Result<Self, Stop> {
        fn values(kind: &DataType) -> Vec<DataType> {
            match kind {
                DataType::Dictionary(_, inner) => [vec![(**inner).clone()], values(inner)].concat(),
                DataType::Struct(fields) => fields.iter().flat_map(|field| values(field.data_type())).collect(),
                DataType::RunEndEncoded(_, inner) => values(inner.data_type()),
                _ => Vec::new(),
            }
        }
        let file = Section::whole(file)?;
        let (size, (messages, schema)) = (file.len(), Messages::open(file, &allowance)?);
        let layout = match_fields(layout, &schema.table).map_err(Stop::Columns)?;
        let of_field = |(_, at): (usize, usize)| {
            schema.dictionaries[at].iter().copied().zip(values(schema.table.fields[at].data_type()))
        };
        let encoded = layout.read_columns().flat_map(of_field).collect();
        let queue = Mutex::new(Queue { messages, dictionaries: HashMap::new(), rest: None, rows: 0 });
        Ok(Self { layout, schema, encoded, size, allowance, queue })
    }

    fn claim(&self) -> Result<Option<Part>, Stop> {
        let queue = &mut *self.queue.lock();
        loop {
            if let Some((rest, can_be_cut)) = queue.rest.as_mut().filter(|(rest, _)| !rest.rows.is_empty()) {
                let end = if *can_be_cut { rest.rows.end.min(rest.rows.start + PART_ROWS) } else { rest.rows.end };
                return Ok(Some(Part { rows: std::mem::replace(&mut rest.rows.start, end)..end, ..rest.clone() }));
            }
            let Some(message) = queue.messages.next()?.map(Arc::new) else { return Ok(None) };
            let header = message.header()?;
            if let Some(dictionary) = header.header_as_dictionary_batch() {
                self.learn(dictionary, &message.body, &mut queue.dictionaries)?;
                continue;
            }
            let batch = header.header_as_record_batch().ok_or_else(|| Stop::damaged("a message is no batch"))?;
            let mut rows = u64::try_from(batch.length()).map_err(Stop::damaged)?;
            // With no columns, all rows are the same one, and two show that they merge.
            rows = if self.layout.read_columns().next().is_none() { rows.min(2) } else { rows };
            let (before, dictionaries) = (queue.rows, queue.dictionaries.clone());
            let part = Part { message: message.clone(), rows: 0..rows, before, dictionaries };
            (queue.rest, queue.rows) = (Some((part, batch.compression().is_none())), before.saturating_add(rows));
        }
    }

    fn learn(
        &self,
        dictionary: arrow_ipc::DictionaryBatch,
        bytes: &Section,
        known: &mut HashMap<i64, ArrayRef>,
    ) -> Result<(), Stop> {
        let (Some(kind), Some(batch)) = (self.encoded.get(&dictionary.id()), dictionary.data()) else { return Ok(()) };
        let old = known.get(&dictionary.id()).filter(|_| dictionary.isDelta());
        let mut held: usize = known.values().chain(old).map(|values| values.get_buffer_memory_size()).sum();
        let charge = &mut |bytes: usize, _| {
            held = held.saturating_add(bytes.saturating_mul(1 + usize::from(old.is_some())));
            let way_out = "write that column as plain strings";
            Ok((self.allowance.hold)(self.allowance.check(held, "a dictionary", way_out)?)?)
        };
        let mut column = Body::new(batch, bytes).open(kind, 0, &mut std::iter::empty(), charge)?;
        let mut values = column.read(usize::try_from(batch.length()).map_err(Stop::damaged)?, charge)?;
        if let Some(old) = old {
            values = arrow_select::concat::concat(&[old, &values]).map_err(Stop::damaged)?;
        }
        known.insert(dictionary.id(), values);
        Ok(())
    }
}

impl Source for Reader<'_> {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn appetite(&self) -> (usize, usize) {
        (self.size.div_ceil(WINDOW_BYTES) as usize, THREAD_BYTES)
    }

    fn read_part(&self, batch_rows: usize, consumer: &mut dyn Consumer) -> Result<bool, Stop> {
        let Some(Part { message, mut rows, before, dictionaries }) = self.claim()? else { return Ok(false) };
        let Some(batch) = message.header()?.header_as_record_batch() else { return Ok(true) };
        let mut converter = Converter::new(&self.layout, batch_rows, before + rows.start, consumer);
        // What lasts, what the window has, and what is reserved. The last only grows, so most windows ask for nothing.
        let mut held = [0_usize; 3];
        let charge = |held: &mut [usize; 3], converter: &mut Converter, bytes: usize, lasts: bool| {
            held[usize::from(!lasts)] = held[usize::from(!lasts)].saturating_add(bytes);
            let (total, way_out) = (held[0].saturating_add(held[1]), "write it with no compression");
            if total > held[2] {
                held[2] = self.allowance.check(total, "decoding a few rows", way_out)?;
                converter.reserve(total)?;
            }
            Ok(())
        };
        let mut body = Body::new(batch, &message.body);
        let sources: Vec<usize> = self.layout.read_columns().map(|(_, field)| field).collect();
        let mut columns: Vec<(usize, Column)> = Vec::new();
        for (at, field) in self.schema.table.fields.iter().enumerate().take(self.layout.width()) {
            if !sources.contains(&at) {
                body.skip(field.data_type())?;
                continue;
            }
            let used = &mut self.schema.dictionaries[at].iter().map(|id| dictionaries.get(id).cloned());
            let charge = &mut |bytes, lasts| charge(&mut held, &mut converter, bytes, lasts);
            columns.push((at, body.open(field.data_type(), rows.start, used, charge)?));
        }
        let text = columns.iter().map(|(_, column)| column.text_bytes()).fold(0, u64::saturating_add);
        let row_bytes = text / batch.length().max(1) as u64 + 16 * columns.len() as u64;
        let window = (WINDOW_BYTES / row_bytes.max(1)).max(1).next_multiple_of(8);
        while !rows.is_empty() {
            let count = window.min(rows.end - rows.start) as usize;
            held[1] = 0;
            let charge = &mut |bytes, lasts| charge(&mut held, &mut converter, bytes, lasts);
            let read = columns.iter_mut().map(|(at, column)| Ok((*at, column.read(count, charge)?)));
            let read = read.collect::<Result<HashMap<usize, ArrayRef>, Stop>>()?;
            converter.push(&sources.iter().map(|at| read[at].clone()).collect::<Vec<_>>(), count)?;
            rows.start += count as u64;
        }
        Ok(true)
    }
}
