//! The rows that loops go through. A cursor pushes rows and a loop pulls them, so those of one key wait in between: the
//! last few in memory, and any others in pages that can go to disk.

use std::rc::Rc;

use draupnir_cursors::{Batch, Columns, Cursor, Probes, Result, Word};
use draupnir_ir::Lookup;
use draupnir_planner::Ordered;
use draupnir_storage::{Budget, Pin, Spool};

use super::Site;
use super::heap::Object;
use super::machine::{Machine, Served};

/// The size of a page, which the slack of each worker covers.
const CHUNK_BYTES: usize = 64 << 10;

/// The pages of one key past this share of the budget are written at once.
const BOOKKEEPING_SHARE: usize = 256;

/// Rows of one width, one after the other.
#[derive(Default)]
pub(crate) struct RowList {
    pub width: usize,
    chunks: Option<Spool>,
    tail: Vec<Word>,
}

/// How far a loop has come.
pub(super) struct Reader {
    /// Unless it reads the items of the call.
    rows: Option<Rc<RowList>>,
    next_chunk: usize,
    shown: Option<Pin>,
    /// What it may hold.
    pub bytes: usize,
}

/// A relation that a function reads in one way.
pub(crate) struct Table<'a> {
    lookup: &'a Lookup,
    flow: &'a Ordered,
    arity: usize,
    cursor: Box<dyn Cursor + 'a>,
    batch: &'a mut Batch,
    /// The key that was last sought, with its rows.
    latest: Option<(Vec<Word>, Rc<RowList>)>,
}

impl RowList {
    pub fn clear(&mut self) {
        self.chunks = None;
        self.tail.clear();
    }

    /// Adds what a function takes of some rows that a cursor has found in a flow.
    pub fn extend(
        &mut self,
        batch: &Batch,
        rows: std::ops::Range<usize>,
        flow: &Ordered,
        budget: &Budget,
    ) -> Result<()> {
        match (flow.tag, &flow.taken[0][..]) {
            (None, &[only]) => self.tail.extend_from_slice(&batch.columns[only][rows]),
            (None, taken) => rows.for_each(|row| self.tail.extend(taken.iter().map(|&at| batch.columns[at][row]))),
            (Some(tag), _) => rows.for_each(|row| {
                let (stream, end) = (batch.columns[tag][row], self.tail.len() + self.width);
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
        self.chunks
            .get_or_insert_with(|| Spool::new(&budget.page_group(), budget.limit() / BOOKKEEPING_SHARE))
            .push(&mut chunk)
    }
}

impl<'a> Table<'a> {
    pub fn new(
        (lookup, flow): &'a (Lookup, Ordered),
        arity: usize,
        cursor: Box<dyn Cursor + 'a>,
        batch: &'a mut Batch,
    ) -> Self {
        Self { lookup, flow, arity, cursor, batch, latest: None }
    }
}

impl Machine<'_> {
    pub(super) fn read_items(&mut self) -> Served {
        self.reader(None, 0)
    }

    fn reader(&mut self, rows: Option<Rc<RowList>>, new_bytes: usize) -> Served {
        let has_chunks = rows.as_deref().unwrap_or(&self.items).chunks.is_some();
        let bytes = size_of::<Reader>() + new_bytes + if has_chunks { CHUNK_BYTES } else { 0 };
        self.heap.add(Object::Reader(Box::new(Reader { rows, next_chunk: 0, shown: None, bytes })))
    }

    /// The next rows of a reader. They stay where they are until it is advanced again or freed.
    pub(super) fn advance(&mut self, reader: Word) -> Served<&[Word]> {
        let Reader { rows, next_chunk, shown, .. } = self.heap.reader(reader);
        let (rows, chunk) = (rows.as_deref().unwrap_or(&self.items), std::mem::replace(next_chunk, *next_chunk + 1));
        *shown = None;
        Ok(match &rows.chunks {
            Some(chunks) if chunk < chunks.len() => {
                chunks.read_ahead(chunk + 1);
                shown.insert(chunks.read(chunk)?).words()
            }
            chunks if chunk == chunks.as_ref().map_or(0, Spool::len) => &rows.tail,
            _ => &[],
        })
    }

    /// The place of a table, and the words of a key unless it has a value that no row can have.
    fn seek(
        &mut self,
        lookup: &Lookup,
        site: &Site,
        operands: &[Word],
    ) -> Served<(usize, Option<smallvec::SmallVec<[Word; 4]>>)> {
        let table =
            self.tables.iter().position(|table| table.lookup == lookup).expect("each lookup of a call has a table");
        let mut key = smallvec::SmallVec::new();
        for (&value, of) in operands.iter().zip(&site.operands) {
            let Some(word) = self.id(value, of, false)? else { return Ok((table, None)) };
            key.push(word);
        }
        Ok((table, Some(key)))
    }

    pub(super) fn holds(&mut self, lookup: &Lookup, site: &Site, operands: &[Word]) -> Served<bool> {
        let ((table, key), mut found) = (self.seek(lookup, site, operands)?, [false]);
        if let Some(key) = key {
            self.tables[table].cursor.contains(&Probes::new(&key.chunks(1).collect::<Columns>(), 1), &mut found)?;
        }
        Ok(found[0])
    }

    pub(super) fn read_tuples(&mut self, lookup: &Lookup, site: &Site, operands: &[Word]) -> Served {
        let (table, Some(key)) = self.seek(lookup, site, operands)? else { return self.reader(Some(Rc::default()), 0) };
        let (Table { flow, arity, cursor, batch, latest, .. }, budget) =
            (&mut self.tables[table], self.runtime.symbols.budget());
        if let Some(rows) = latest.as_ref().filter(|(known, _)| known[..] == key[..]).map(|(_, rows)| rows.clone()) {
            return self.reader(Some(rows), 0);
        }
        let mut rows = RowList { width: lookup.taken.len(), ..RowList::default() };
        let columns: Columns = key.chunks(1).collect();
        cursor.seek_to_key(&Probes::new(&columns, 1), *arity, batch, &mut |found| {
            rows.extend(found, 0..found.len, flow, budget)
        })?;
        let bytes = size_of::<RowList>() + size_of::<Word>() * rows.tail.capacity();
        let rows = latest.insert((key.to_vec(), Rc::new(rows))).1.clone();
        self.reader(Some(rows), bytes)
    }
}
