//! The rows that loops go through. A cursor pushes rows and a loop pulls them, so those of one key wait in between: the
//! last few in memory, and any others in pages that can go to disk.

use std::ops::Range;
use std::rc::Rc;

use draupnir_cursors::{BATCH, Batch, Result, Word};
use draupnir_planner::Ordered;
use draupnir_storage::{Budget, Pin, Spool, Symbols};

/// The size of one page of rows, which the slack of each worker covers.
const CHUNK_BYTES: usize = 64 << 10;

/// Rows of one width, one after the other.
pub(crate) struct RowList {
    width: usize,
    chunks: Option<Spool>,
    tail: Vec<Word>,
    len: u64,
    /// If the strings of the rows have been fetched, the place of the first row in its part.
    pub position: Option<u64>,
}

/// How far a loop has come.
pub(super) struct RowReader {
    /// The rows, unless the reader reads the items of the call.
    rows: Option<Rc<RowList>>,
    /// The chunk at hand, where the tail comes after the last, and its words that have been shown.
    chunk: usize,
    shown: usize,
    pin: Option<Pin>,
    rows_shown: u64,
    /// The most that the reader holds.
    pub bytes: usize,
}

impl RowList {
    pub fn new(width: usize) -> Self {
        Self { width, chunks: None, tail: Vec::new(), len: 0, position: None }
    }

    /// The bytes that cannot go to disk.
    pub fn resident_bytes(&self) -> usize {
        size_of::<Self>() + size_of::<Word>() * self.tail.capacity()
    }

    pub fn clear(&mut self) {
        self.position = self.position.map(|first| first + self.len);
        self.len = 0;
        self.chunks = None;
        self.tail.clear();
    }

    /// Adds what a function takes of some rows that a cursor has found in a flow.
    pub fn extend(&mut self, batch: &Batch, rows: Range<usize>, flow: &Ordered, budget: &Budget) -> Result<()> {
        self.len += rows.len() as u64;
        match (flow.tag, &flow.taken[0][..]) {
            (None, &[only]) => self.tail.extend_from_slice(&batch.columns[only][rows]),
            (None, taken) => rows.for_each(|row| self.tail.extend(taken.iter().map(|&at| batch.columns[at][row]))),
            (Some(tag), _) => rows.for_each(|row| {
                let stream = batch.columns[tag][row];
                let end = self.tail.len() + self.width;
                self.tail.push(stream);
                self.tail.extend(flow.taken[stream as usize].iter().map(|&at| batch.columns[at][row]));
                self.tail.resize(end, 0);
            }),
        }
        if size_of_val(&self.tail[..]) < CHUNK_BYTES {
            return Ok(());
        }
        let mut chunk = budget.allocate(size_of_val(&self.tail[..]))?;
        chunk.words_mut().copy_from_slice(&self.tail);
        self.tail.clear();
        self.chunks.get_or_insert_with(|| Spool::new(&budget.page_group())).push(&mut chunk)
    }
}

impl RowReader {
    /// Reads `rows`, or with none the `items` of the call. It pays for the `new_bytes` that were gathered for it.
    pub fn new(rows: Option<Rc<RowList>>, items: &RowList, new_bytes: usize) -> Box<Self> {
        let has_chunks = rows.as_deref().unwrap_or(items).chunks.is_some();
        let bytes = size_of::<Self>() + new_bytes + if has_chunks { CHUNK_BYTES } else { 0 };
        Box::new(Self { rows, chunk: 0, shown: 0, pin: None, rows_shown: 0, bytes })
    }

    /// The next rows. They stay where they are until the reader is advanced again or freed.
    pub fn advance<'r>(&'r mut self, items: &'r RowList, symbols: &Symbols) -> Result<&'r [Word]> {
        let rows = self.rows.as_deref().unwrap_or(items);
        if self.pin.take_if(|pin| pin.words().len() == self.shown).is_some() {
            self.chunk += 1;
            self.shown = 0;
        }
        if let Some(chunks) = rows.chunks.as_ref().filter(|chunks| self.pin.is_none() && self.chunk < chunks.len()) {
            chunks.read_ahead(self.chunk + 1);
            self.pin = Some(chunks.read(self.chunk)?);
        }
        let mut words = &self.pin.as_ref().map_or(&rows.tail[..], Pin::words)[self.shown..];
        if let Some(first) = rows.position {
            words = &words[..words.len().min(BATCH * rows.width)];
            let start = first + self.rows_shown;
            self.rows_shown += (words.len() / rows.width) as u64;
            symbols.will_read(start..first + self.rows_shown)?;
        }
        self.shown += words.len();
        Ok(words)
    }
}
