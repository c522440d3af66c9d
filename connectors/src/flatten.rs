//! From the ids of records to their flat forms, which the file formats write. It does not recurse.
//!
//! The upper levels of some values are resolved together, so that their cache misses overlap. What lies deeper is resolved one by one.

use draupnir_compute::{Dictionary, RecordView};
use draupnir_cursors::{Error, Result, Word};
use draupnir_formats::{FieldKind, MAX_LINE_BYTES, Shape, ShapeId, flat};
use draupnir_storage::{Budget, Reservation, Strings};

/// The values whose levels are resolved together, and the most levels and fields in one that are.
const VALUES: usize = 256;
const MOST_LEVELS: usize = 8;
const WIDEST_LEVEL: usize = 8 * VALUES;

/// The symbols and records at one depth of some values, in the order in which they are written.
#[derive(Default)]
struct Level {
    /// The first few of them, or all.
    strings: Strings,
    /// For each of those, the place in the next level of its first field that has bytes.
    first_fields: Vec<u32>,
}

/// A value that is yet to be written, with its depth and its place in that level. A place may be past the end.
type Waiting = (FieldKind, Word, [u32; 2]);

/// The fields of a record, if it is of a type.
fn fields_of<'s>(shape: &'s Shape, record: Option<RecordView>) -> Option<&'s [FieldKind]> {
    record?.fit(|tag| shape.variants.get(tag as usize).map(|variant| &variant.fields[..]))
}

/// Writes records out with all that they hold.
pub(crate) struct Flattener<'a> {
    dictionary: &'a Dictionary,
    shapes: &'a [Shape],
    reservation: Reservation,
    fetched: Strings,
    levels: Vec<Level>,
    waiting: Vec<Waiting>,
    flat: Vec<u8>,
}

impl<'a> Flattener<'a> {
    pub fn new(dictionary: &'a Dictionary, shapes: &'a [Shape], budget: &Budget) -> Result<Self> {
        Ok(Self {
            dictionary,
            shapes,
            reservation: budget.reserve(0)?,
            fetched: Strings::new(),
            levels: Vec::new(),
            waiting: Vec::new(),
            flat: Vec::new(),
        })
    }

    /// Fills `out` with the flat forms of the leading ids: one at least, and no more once it has `bytes`. Says how many.
    pub fn flatten_some(&mut self, shape: ShapeId, ids: &[Word], bytes: usize, out: &mut Strings) -> Result<usize> {
        let mut total = 0;
        out.clear();
        for (done, &id) in ids.iter().enumerate() {
            if total > bytes {
                return Ok(done);
            }
            if done % VALUES == 0 {
                self.resolve_levels(shape, &ids[done..ids.len().min(done + VALUES)], bytes)?;
            }
            self.flatten(shape, id, done % VALUES)?;
            out.push(&self.flat);
            total += self.flat.len();
        }
        Ok(ids.len())
    }

    /// Resolves the upper levels of some values, up to about so many bytes.
    fn resolve_levels(&mut self, whole: ShapeId, ids: &[Word], mut bytes: usize) -> Result<()> {
        let (mut kinds, mut ids) = (vec![FieldKind::Nested(whole); ids.len()], ids.to_vec());
        let mut levels = std::mem::take(&mut self.levels).into_iter();
        while ids.len() > 1 && bytes > 0 && self.levels.len() < MOST_LEVELS {
            let Level { mut strings, mut first_fields } = levels.next().unwrap_or_default();
            self.dictionary.resolve_some(&ids, bytes, &mut strings)?;
            bytes = bytes.saturating_sub(strings.total_bytes());
            ids.clear();
            first_fields.clear();
            for (kind, string) in std::mem::take(&mut kinds).into_iter().zip(strings.iter()) {
                first_fields.push(ids.len() as u32);
                let FieldKind::Nested(shape) = kind else { continue };
                let record = self.dictionary.view(string).filter(|_| ids.len() < WIDEST_LEVEL);
                let Some((record, fields)) = record.zip(fields_of(&self.shapes[shape], record)) else { continue };
                for (at, &kind) in fields.iter().enumerate().filter(|(_, kind)| kind.has_bytes()) {
                    kinds.push(kind);
                    ids.push(record.field(at));
                }
            }
            self.levels.push(Level { strings, first_fields });
        }
        Ok(())
    }

    fn flatten(&mut self, whole: ShapeId, id: Word, place: usize) -> Result<()> {
        self.flat.clear();
        self.waiting.push((FieldKind::Nested(whole), id, [0, place as u32]));
        while let Some((kind, word, [depth, place])) = self.waiting.pop() {
            if !kind.has_bytes() {
                flat::push_word(word, &mut self.flat);
                continue;
            }
            let level = self.levels.get(depth as usize).filter(|level| (place as usize) < level.strings.len());
            let (string, first_field) = match level {
                Some(level) => (level.strings.get(place as usize), level.first_fields[place as usize]),
                None => {
                    self.dictionary.resolve(&[word], &mut self.fetched).map(|()| (self.fetched.get(0), u32::MAX))?
                }
            };
            let FieldKind::Nested(shape) = kind else {
                flat::push_text(string, &mut self.flat);
                continue;
            };
            let shape = &self.shapes[shape];
            let stored = self.dictionary.view(string);
            match stored.zip(fields_of(shape, stored)) {
                Some((stored, fields)) => {
                    let (start, mut next) = (self.waiting.len(), first_field);
                    self.waiting.extend(fields.iter().enumerate().map(|(at, &kind)| {
                        let own = next;
                        next = next.saturating_add(kind.has_bytes().into());
                        (kind, stored.field(at), [depth.saturating_add(1), own])
                    }));
                    self.waiting[start..].reverse();
                }
                None if stored.is_none() && shape.is_record => {}
                None => {
                    return Err(Error::Limit(format!(
                        "`as` has given the type `{}` to a value that is not of it",
                        shape.name
                    )));
                }
            }
            flat::push_variant(stored.map(|stored| stored.tag as usize), &mut self.flat);
            self.account(whole)?;
        }
        Ok(())
    }

    /// A record that holds another twice may be exponentially larger when it is written out.
    fn account(&mut self, whole: ShapeId) -> Result<()> {
        if self.flat.len() > MAX_LINE_BYTES {
            let name = &self.shapes[whole].name;
            let limit = MAX_LINE_BYTES >> 20;
            return Err(Error::Limit(format!(
                "a `{name}` takes more than the limit of {limit} MiB when it is written out"
            )));
        }
        let resolved =
            |level: &Level| level.strings.capacity() + level.first_fields.capacity() * size_of::<[usize; 3]>();
        let needed = 2 * self.flat.capacity()
            + self.waiting.capacity() * size_of::<Waiting>()
            + self.levels.iter().map(resolved).sum::<usize>();
        self.reservation.grow_to(needed)
    }
}
