//! Between the ids of records and their flat forms, which the file formats read and write. Neither way recurses.

use std::borrow::Cow;

use draupnir_compute::{Dictionary, Workbench};
use draupnir_cursors::{Error, Result, Word};
use draupnir_formats::flat::{self, FlatToken, FlatTokens};
use draupnir_formats::{FieldKind, MAX_LINE_BYTES, Shape, ShapeId};
use draupnir_ir::Kind;
use draupnir_storage::{Budget, Reservation, Strings};

/// The fields that are gathered before their records are made: enough to share the dictionary's locks, and few enough
/// to stay in a second-level cache.
const GROUP_FIELDS: usize = 2048;

/// Interns records level by level, the innermost first, so that the dictionary is asked for many at once.
pub struct RecordBuilder<'a> {
    dictionary: &'a Dictionary,
    shapes: &'a [Shape],
    reservation: Reservation,
    bench: Workbench,
    /// Whether it adds nothing to the dictionary, and is `Stopped` by what is not there.
    only_finds: bool,
}

/// Some values, taken apart. A slot holds a field, or a whole value.
#[derive(Default)]
struct Forest<'t> {
    slots: Vec<Word>,
    wholes: Vec<usize>,
    /// Each with its slot. `nil` is interned as the empty text.
    texts: Vec<(u32, Cow<'t, [u8]>)>,
    nodes: Vec<FlatRecord>,
}

#[derive(Clone, Copy)]
struct FlatRecord {
    /// The most records on a path down from it, its shape and its tag.
    class: [u32; 3],
    slot: u32,
    first_field: u32,
}

impl<'a> RecordBuilder<'a> {
    /// A builder of the records of some types.
    pub fn new(dictionary: &'a Dictionary, shapes: &'a [Shape], budget: &Budget) -> Result<Self> {
        Ok(Self { dictionary, shapes, reservation: budget.reserve(0)?, bench: Workbench::default(), only_finds: false })
    }

    /// The id of a flat value, if it has one already.
    pub fn find(mut self, shape: ShapeId, value: &[u8]) -> Result<Option<Word>> {
        let mut ids = Vec::new();
        self.only_finds = true;
        match self.build(shape, [value].into_iter(), &mut ids) {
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
        let mut forest = Forest::default();
        ids.clear();
        for value in values {
            self.take_apart(FlatTokens::new(value, shape, self.shapes), &mut forest)?;
            if forest.slots.len() >= GROUP_FIELDS {
                self.intern(std::mem::take(&mut forest), ids)?;
            }
        }
        self.intern(forest, ids)?;
        self.reservation.shrink(self.reservation.bytes());
        Ok(())
    }

    fn take_apart<'t>(&mut self, mut parts: FlatTokens<'t>, forest: &mut Forest<'t>) -> Result<()> {
        forest.wholes.push(forest.slots.len());
        forest.slots.push(0);
        let whole = forest.slots.len() as u32 - 1;
        let mut open = Vec::<FlatRecord>::new();
        loop {
            let slot =
                open.last().zip(parts.place()).map_or(whole, |(node, (_, field))| node.first_field + field as u32);
            match parts.next() {
                None => return Ok(()),
                Some(FlatToken::Word(_, word)) => forest.slots[slot as usize] = word,
                Some(FlatToken::Text(text)) => forest.texts.push((slot, text)),
                Some(FlatToken::Nil) => forest.texts.push((slot, Cow::Borrowed(&[]))),
                Some(FlatToken::Open(shape, tag)) => {
                    open.push(FlatRecord {
                        class: [0, shape as u32, tag as u32],
                        slot,
                        first_field: forest.slots.len() as u32,
                    });
                    forest.slots.resize(forest.slots.len() + self.shapes[shape].variants[tag].fields.len(), 0);
                    // Each slot may come to have a text or a node, in a vector that is half empty.
                    let needed = forest.slots.capacity() * size_of::<Word>()
                        + forest.texts.capacity() * 2 * size_of::<(u32, Cow<[u8]>)>()
                        + 2 * open.capacity().max(forest.nodes.capacity()) * size_of::<FlatRecord>();
                    self.reservation.grow_to(needed)?;
                }
                Some(FlatToken::Close(..)) => {
                    let closed = open.pop().inspect(|&node| forest.nodes.push(node)).map_or(0, |node| node.class[0]);
                    open.last_mut().into_iter().for_each(|outer| outer.class[0] = outer.class[0].max(closed + 1));
                }
            }
        }
    }

    fn intern(&mut self, Forest { mut slots, wholes, texts, mut nodes }: Forest, ids: &mut Vec<Word>) -> Result<()> {
        let mut made = Vec::new();
        let dictionary = self.dictionary;
        let only_finds = self.only_finds;
        let identify = |strings: &[&[u8]], ids: &mut Vec<Word>| {
            if !only_finds {
                return dictionary.intern(strings, ids);
            }
            *ids = strings.iter().map(|it| dictionary.find(it)?.ok_or(Error::Stopped)).collect::<Result<_>>()?;
            Ok(())
        };
        for texts in texts.chunks(GROUP_FIELDS) {
            identify(&texts.iter().map(|(_, text)| &**text).collect::<Vec<_>>(), &mut made)?;
            texts.iter().zip(&made).for_each(|(&(slot, _), &id)| slots[slot as usize] = id);
        }
        nodes.sort_unstable_by_key(|node| node.class);
        for alike in nodes.chunk_by(|one, other| one.class == other.class) {
            let [_, shape, tag] = alike[0].class;
            let kinds = &self.shapes[shape as usize].variants[tag as usize].fields;
            for alike in alike.chunks(GROUP_FIELDS.div_ceil(kinds.len().max(1))) {
                let column = |field: usize| alike.iter().map(|node| slots[node.first_field as usize + field]).collect();
                let columns: Vec<Vec<Word>> = (0..kinds.len()).map(column).collect();
                let fields: Vec<_> =
                    kinds.iter().map(|&kind| stored_kind(kind)).zip(columns.iter().map(Vec::as_slice)).collect();
                made.resize(alike.len(), 0);
                dictionary.pack_with(tag, &fields, &mut made, &mut self.bench, identify)?;
                alike.iter().zip(&made).for_each(|(node, &id)| slots[node.slot as usize] = id);
            }
        }
        ids.extend(wholes.into_iter().map(|slot| slots[slot]));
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

/// Writes records out with all that they hold.
pub(crate) struct Flattener<'a> {
    dictionary: &'a Dictionary,
    shapes: &'a [Shape],
    reservation: Reservation,
    fetched: Strings,
    waiting: Vec<(FieldKind, Word)>,
    flat: Vec<u8>,
}

impl<'a> Flattener<'a> {
    pub fn new(dictionary: &'a Dictionary, shapes: &'a [Shape], budget: &Budget) -> Result<Self> {
        Ok(Self {
            dictionary,
            shapes,
            reservation: budget.reserve(0)?,
            fetched: Strings::new(),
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
            self.flatten(shape, id)?;
            out.push(&self.flat);
            total += self.flat.len();
        }
        Ok(ids.len())
    }

    fn flatten(&mut self, whole: ShapeId, id: Word) -> Result<()> {
        self.flat.clear();
        self.waiting.push((FieldKind::Nested(whole), id));
        while let Some((kind, word)) = self.waiting.pop() {
            if !kind.has_bytes() {
                flat::push_word(word, &mut self.flat);
                continue;
            }
            self.dictionary.resolve(&[word], &mut self.fetched)?;
            let FieldKind::Nested(shape) = kind else {
                flat::push_text(self.fetched.get(0), &mut self.flat);
                continue;
            };
            let shape = &self.shapes[shape];
            let stored = self.dictionary.view(self.fetched.get(0));
            let variant = stored.and_then(|it| {
                shape.variants.get(it.tag as usize).filter(|variant| variant.fields.len() == it.arity())
            });
            match stored.zip(variant) {
                Some((stored, variant)) => {
                    self.waiting
                        .extend(variant.fields.iter().enumerate().rev().map(|(at, &kind)| (kind, stored.field(at))));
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
        let needed = 2 * self.flat.capacity() + self.waiting.capacity() * size_of::<(FieldKind, Word)>();
        self.reservation.grow_to(needed)
    }
}
