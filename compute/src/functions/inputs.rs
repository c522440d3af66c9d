//! What a call reads: the items of its group, and the tuples of relations.

use std::rc::Rc;

use draupnir_cursors::{Batch, Columns, Cursor, Probes, Word};
use draupnir_ir::Lookup;
use draupnir_planner::Ordered;
use smallvec::SmallVec;

use super::Site;
use super::halt::Served;
use super::heap::{Heap, Object};
use super::rows::{RowList, RowReader};
use super::values::Values;

/// The inputs of one thread's calls.
pub(crate) struct Inputs<'a> {
    /// The items that the next call reads.
    pub items: RowList,
    pub relations: Vec<RelationReader<'a>>,
}

/// A relation that a function reads in one way.
pub(crate) struct RelationReader<'a> {
    pub lookup: &'a Lookup,
    pub flow: &'a Ordered,
    pub arity: usize,
    pub cursor: Box<dyn Cursor + 'a>,
    pub batch: &'a mut Batch,
    /// The key that was last sought, with its rows.
    pub latest: Option<(SoughtKey, Rc<RowList>)>,
}

type SoughtKey = SmallVec<[Word; 4]>;

impl<'a> Inputs<'a> {
    pub(super) fn new(item_width: usize) -> Self {
        Self { items: RowList::new(item_width), relations: Vec::new() }
    }

    /// The handle of a reader of the items.
    pub(super) fn read_items(&self, heap: &mut Heap) -> Served {
        heap.add(Object::Reader(RowReader::new(None, &self.items, 0)))
    }

    /// The handle of a reader of the tuples that have a key.
    pub(super) fn read_tuples(&mut self, values: &mut Values, lookup: &Lookup, site: &Site, key: &[Word]) -> Served {
        let RelationReader { flow, arity, cursor, batch, latest, .. } = self.relation(lookup);
        let (rows, new_bytes) = match (sought_key(values, site, key)?, &*latest) {
            (None, _) => (Rc::new(RowList::new(0)), 0),
            (Some(key), Some((known, rows))) if key == *known => (rows.clone(), 0),
            (Some(key), _) => {
                let mut rows = RowList::new(lookup.taken.len());
                let gather = &mut |found: &mut Batch| rows.extend(found, 0..found.len, flow, values.symbols.budget());
                cursor.seek_to_key(&Probes::new(&key.chunks(1).collect::<Columns>(), 1), *arity, batch, gather)?;
                let bytes = rows.resident_bytes();
                (latest.insert((key, Rc::new(rows))).1.clone(), bytes)
            }
        };
        values.heap.add(Object::Reader(RowReader::new(Some(rows), &self.items, new_bytes)))
    }

    /// Whether any tuple has a key.
    pub(super) fn holds(&mut self, values: &mut Values, lookup: &Lookup, site: &Site, key: &[Word]) -> Served<bool> {
        let mut found = [false];
        if let Some(key) = sought_key(values, site, key)? {
            self.relation(lookup).cursor.contains(&Probes::new(&key.chunks(1).collect::<Columns>(), 1), &mut found)?;
        }
        Ok(found[0])
    }

    fn relation(&mut self, lookup: &Lookup) -> &mut RelationReader<'a> {
        self.relations.iter_mut().find(|it| it.lookup == lookup).expect("each lookup of a call has a reader")
    }
}

/// The words of a key, unless it has a value that is new to the dictionary, which no row can have.
fn sought_key(values: &mut Values, site: &Site, key: &[Word]) -> Served<Option<SoughtKey>> {
    key.iter().zip(&site.operands).map(|(&value, of)| values.id(value, of, false)).collect()
}
