//! From the flat forms of records, which the file formats read, to their ids. It does not recurse.

use std::borrow::Cow;

use draupnir_compute::{Dictionary, Forest, ForestRecord, Workbench};
use draupnir_cursors::{Error, Result, Word};
use draupnir_formats::flat::{FlatToken, FlatTokens};
use draupnir_formats::{FieldKind, Shape, ShapeId};
use draupnir_ir::Kind;
use draupnir_storage::{Budget, Reservation};
use rustc_hash::FxHashMap;

/// Interns records level by level, the innermost first, so that the dictionary is asked for many at once.
pub struct RecordBuilder<'a> {
    dictionary: &'a Dictionary,
    shapes: &'a [Shape],
    reservation: Reservation,
    bench: Workbench,
}

/// A forest whose symbols have no ids yet.
#[derive(Default)]
struct Parts<'t> {
    forest: Forest,
    /// Each with its slot. `nil` is interned as the empty text.
    texts: Vec<(u32, Cow<'t, [u8]>)>,
    /// The place of each type and tag among the variants of the forest.
    variants: FxHashMap<(ShapeId, usize), u32>,
}

/// The values of some rows in one column.
pub(crate) enum Column<'c> {
    Words(&'c [Word]),
    /// Ids that may be provisional.
    Symbols(&'c [Word]),
    Flat(ShapeId, Vec<&'c [u8]>),
}

impl<'c> Column<'c> {
    /// Its words, unless it has records that are yet to get their ids.
    pub fn words(&self) -> Option<&'c [Word]> {
        match *self {
            Self::Words(words) | Self::Symbols(words) => Some(words),
            Self::Flat(..) => None,
        }
    }
}

/// Gives the ids of some strings.
type Identify<'i> = &'i dyn Fn(&[&[u8]], &mut Vec<Word>) -> Result<()>;

impl<'a> RecordBuilder<'a> {
    /// A builder of the records of some types.
    pub fn new(dictionary: &'a Dictionary, shapes: &'a [Shape], budget: &Budget) -> Result<Self> {
        Ok(Self { dictionary, shapes, reservation: budget.reserve(0)?, bench: Workbench::default() })
    }

    /// The id of a flat value, if it has one already.
    pub fn find(mut self, shape: ShapeId, value: &[u8]) -> Result<Option<Word>> {
        let dictionary = self.dictionary;
        let identify = |strings: &[&[u8]], ids: &mut Vec<Word>| {
            *ids = strings.iter().map(|it| dictionary.find(it)?.ok_or(Error::Stopped)).collect::<Result<_>>()?;
            Ok(())
        };
        let (mut parts, mut ids) = (Parts::default(), Vec::new());
        self.take_apart(FlatTokens::new(value, shape, self.shapes), &mut parts)?;
        match self.make(parts, &identify, &mut ids) {
            Err(Error::Stopped) => Ok(None),
            outcome => outcome.map(|()| ids.pop()),
        }
    }

    /// Fills `ids` with those of some flat values.
    pub fn build<'t>(
        &mut self,
        shape: ShapeId,
        values: impl Iterator<Item = &'t [u8]>,
        ids: &mut Vec<Word>,
    ) -> Result<()>
    where
        'a: 't,
    {
        let dictionary = self.dictionary;
        let intern = |strings: &[&[u8]], ids: &mut Vec<Word>| dictionary.intern(strings, ids);
        let mut parts = Parts::default();
        ids.clear();
        for value in values {
            self.take_apart(FlatTokens::new(value, shape, self.shapes), &mut parts)?;
            if parts.forest.slots.len() >= Forest::GROUP_FIELDS {
                self.make(std::mem::take(&mut parts), &intern, ids)?;
            }
        }
        self.make(parts, &intern, ids)?;
        self.reservation.shrink(self.reservation.bytes());
        Ok(())
    }

    /// Takes some rows apart with no look-up on disk, and gives `take` forests whose values are those of row after row.
    pub(crate) fn defer(
        &mut self,
        columns: &[Column],
        rows: usize,
        take: &dyn Fn(&Forest) -> Result<()>,
    ) -> Result<()> {
        let dictionary = self.dictionary;
        let mut parts = Parts::default();
        for row in 0..rows {
            for column in columns {
                let Forest { slots, wholes, newest, .. } = &mut parts.forest;
                match column {
                    Column::Flat(shape, values) => {
                        self.take_apart(FlatTokens::new(values[row], *shape, self.shapes), &mut parts)?
                    }
                    Column::Words(words) | Column::Symbols(words) => {
                        newest.extend(matches!(column, Column::Symbols(_)).then_some(slots.len() as u32));
                        wholes.push(slots.len() as u32);
                        slots.push(words[row]);
                    }
                }
            }
            if parts.forest.slots.len() >= Forest::GROUP_FIELDS || row + 1 == rows {
                let intern = |strings: &[&[u8]], ids: &mut Vec<Word>| dictionary.intern_deferred(strings, ids);
                take(&Self::identify_texts(std::mem::take(&mut parts), &intern)?)?;
            }
        }
        self.reservation.shrink(self.reservation.bytes());
        Ok(())
    }

    fn take_apart<'t>(
        &mut self,
        mut tokens: FlatTokens<'t>,
        Parts { forest, texts, variants }: &mut Parts<'t>,
    ) -> Result<()> {
        let whole = forest.slots.len() as u32;
        forest.wholes.push(whole);
        forest.slots.push(0);
        let mut open = Vec::<ForestRecord>::new();
        loop {
            let slot =
                open.last().zip(tokens.place()).map_or(whole, |(record, (_, field))| record.first_field + field as u32);
            match tokens.next() {
                None => return Ok(()),
                Some(FlatToken::Word(_, word)) => forest.slots[slot as usize] = word,
                Some(FlatToken::Text(text)) => texts.push((slot, text)),
                Some(FlatToken::Nil) => texts.push((slot, Cow::Borrowed(&[]))),
                Some(FlatToken::Open(shape, tag)) => {
                    let kinds = &self.shapes[shape].variants[tag].fields;
                    let variant = *variants.entry((shape, tag)).or_insert_with(|| {
                        forest.variants.push((tag as u32, kinds.iter().map(|&kind| stored_kind(kind)).collect()));
                        forest.variants.len() as u32 - 1
                    });
                    open.push(ForestRecord { height: 0, variant, slot, first_field: forest.slots.len() as u32 });
                    forest.slots.resize(forest.slots.len() + kinds.len(), 0);
                    // Each slot may come to have a text or a record, in a vector that is half empty.
                    let needed = forest.slots.capacity() * size_of::<Word>()
                        + texts.capacity() * 2 * size_of::<(u32, Cow<[u8]>, u32)>()
                        + 2 * open.capacity().max(forest.records.capacity()) * size_of::<ForestRecord>();
                    self.reservation.grow_to(needed)?;
                }
                Some(FlatToken::Close(..)) => {
                    let closed = open.pop().inspect(|&record| forest.records.push(record)).map_or(0, |it| it.height);
                    open.last_mut().into_iter().for_each(|outer| outer.height = outer.height.max(closed + 1));
                }
            }
        }
    }

    fn identify_texts(Parts { mut forest, texts, .. }: Parts, identify: Identify) -> Result<Forest> {
        let mut made = Vec::new();
        for texts in texts.chunks(Forest::GROUP_FIELDS) {
            identify(&texts.iter().map(|(_, text)| &**text).collect::<Vec<_>>(), &mut made)?;
            texts.iter().zip(&made).for_each(|(&(slot, _), &id)| forest.slots[slot as usize] = id);
        }
        forest.newest.extend(texts.iter().map(|&(slot, _)| slot));
        forest.records.sort_unstable_by_key(|record| std::cmp::Reverse((record.height, record.variant)));
        Ok(forest)
    }

    /// Appends the ids of the whole values.
    fn make(&mut self, parts: Parts, identify: Identify, ids: &mut Vec<Word>) -> Result<()> {
        let mut forest = Self::identify_texts(parts, identify)?;
        while !forest.records.is_empty() {
            forest.make_level(self.dictionary, &mut self.bench, identify)?;
        }
        ids.extend(forest.values());
        Ok(())
    }
}

fn stored_kind(kind: FieldKind) -> Kind {
    match kind {
        FieldKind::Number | FieldKind::Enum(_) => Kind::Number,
        FieldKind::Unsigned => Kind::Unsigned,
        FieldKind::Float => Kind::Float,
        FieldKind::Symbol => Kind::Symbol,
        FieldKind::Nested(_) => Kind::Record,
    }
}
