//! Translates values between the words of the rules and those of a library, by their declared types.
//!
//! In Soufflé's layout a number is its bits and `nil` is 0. A branch is the record `[tag, payload]`, whose payload is its
//! one field, or else the record of its fields. A record may be a list of millions, so nothing here recurses through one.

use std::sync::Arc;

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_float, from_number, to_float, to_number};
use draupnir_ir::{Field, Kind, Shape, ShapeId, ShapeKind};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::store::{Raw, Store};
use crate::dictionary::Workbench;
use crate::foreign::closure::Cause;

/// An entry of both maps, each with the room that it has to grow, and the frame that it has had.
const RECORD_BYTES: usize = 2 * 3 * size_of::<(Typed, u64)>() + 2 * size_of::<Frame>();

/// Stands in a map for a record whose fields are being translated. It is no id on either side.
const OPEN: u64 = u64::MAX;

/// The id of a record on either side, and its type.
type Typed = (u64, ShapeId);

type Fields = SmallVec<[u64; 4]>;

/// The way that a value goes. It also indexes the maps.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    ToLibrary,
    FromLibrary,
}

/// A record of which the first `done` fields are translated.
struct Frame {
    record: Typed,
    tag: u32,
    fields: Fields,
    done: usize,
}

/// Translates the values of one thread's calls.
pub(super) struct Translator {
    shapes: Arc<[Shape]>,
    /// For each direction, what the records that have been met become.
    known: [FxHashMap<Typed, u64>; 2],
    /// The records that the last call took and gave, each with its id in the library.
    latest: Vec<(Typed, Raw)>,
    bench: Workbench,
}

impl Translator {
    pub fn new(shapes: Arc<[Shape]>) -> Self {
        Self { shapes, known: Default::default(), latest: Vec::new(), bench: Workbench::default() }
    }

    pub fn start_call(&mut self) {
        self.latest.clear();
    }

    /// Forgets all records but those of the last call. So a fold that adds to a long list never goes through it again.
    pub fn forget(&mut self) {
        let to_library = self.latest.iter().map(|&(record, raw)| (record, raw as u64));
        let from_library = self.latest.iter().map(|&((word, shape), raw)| ((raw as u64, shape), word));
        self.known = [to_library.collect(), from_library.collect()];
    }

    /// A value of the rules as a library has it.
    pub fn export(&mut self, store: &mut Store, word: Word, kind: Kind, shape: Option<ShapeId>) -> Result<Raw, Cause> {
        let Some(shape) = shape.filter(|_| kind == Kind::Record) else { return export_plain(store, word, kind) };
        let raw = self.record(store, Direction::ToLibrary, (word, shape))? as Raw;
        self.latest.push(((word, shape), raw));
        Ok(raw)
    }

    /// A value of a library as the rules have it. All its ids are checked.
    pub fn import(&mut self, store: &mut Store, raw: Raw, kind: Kind, shape: Option<ShapeId>) -> Result<Word, Cause> {
        let Some(shape) = shape.filter(|_| kind == Kind::Record) else {
            return import_plain(store, raw, kind, shape.map(|shape| &self.shapes[shape]));
        };
        let word = self.record(store, Direction::FromLibrary, (raw as u64, shape))?;
        self.latest.push(((word, shape), raw));
        Ok(word)
    }

    fn record(&mut self, store: &mut Store, direction: Direction, whole: Typed) -> Result<u64, Cause> {
        if let Some(&known) = self.known[direction as usize].get(&whole) {
            return Ok(known);
        }
        // A failure leaves records open.
        self.traverse(store, direction, whole).inspect_err(|_| self.known = Default::default())
    }

    /// Translates a record after its fields, depth first.
    fn traverse(&mut self, store: &mut Store, direction: Direction, whole: Typed) -> Result<u64, Cause> {
        let shapes = self.shapes.clone();
        let mut path: SmallVec<[Frame; 4]> = SmallVec::new();
        self.open(store, direction, whole, &mut path)?;
        while let Some(frame) = path.last_mut() {
            let shape = &shapes[frame.record.1];
            let Some(&Field { kind, shape: inner, .. }) = shape.fields(frame.tag).get(frame.done) else {
                let made = match direction {
                    Direction::ToLibrary => pack_raw(store, shape, frame)? as u64,
                    Direction::FromLibrary => pack_own(store, shape, frame, &mut self.bench)?,
                };
                self.remember(direction, frame.record, made);
                path.pop();
                continue;
            };
            let field = frame.fields[frame.done];
            frame.fields[frame.done] = match (inner.filter(|_| kind == Kind::Record), direction) {
                (None, Direction::ToLibrary) => export_plain(store, field, kind)? as u64,
                (None, Direction::FromLibrary) => import_plain(store, field as Raw, kind, inner.map(|it| &shapes[it]))?,
                (Some(inner), _) => match self.known[direction as usize].get(&(field, inner)) {
                    Some(&OPEN) => return Err(format!("the record {field} contains itself").into()),
                    Some(&known) => known,
                    None => {
                        self.open(store, direction, (field, inner), &mut path)?;
                        continue;
                    }
                },
            };
            frame.done += 1;
        }
        Ok(self.known[direction as usize][&whole])
    }

    /// Puts a record on the path, or translates it at once if it is `nil`.
    fn open(
        &mut self,
        store: &mut Store,
        direction: Direction,
        record: Typed,
        path: &mut SmallVec<[Frame; 4]>,
    ) -> Result<(), Cause> {
        store.dictionary.check_interrupt()?;
        let shape = &self.shapes[record.1];
        let opened = match direction {
            Direction::ToLibrary => unpack_own(store, shape, record.0)?,
            Direction::FromLibrary => unpack_raw(store, shape, record.0 as Raw)?,
        };
        store.charge(RECORD_BYTES + opened.as_ref().map_or(0, |(_, fields)| size_of_val(&fields[..])))?;
        match opened {
            Some((tag, fields)) => {
                self.known[direction as usize].insert(record, OPEN);
                path.push(Frame { record, tag, fields, done: 0 });
            }
            None if direction == Direction::ToLibrary => self.remember(direction, record, 0),
            None => self.remember(direction, record, store.encode(b"")? as Word),
        }
        Ok(())
    }

    fn remember(&mut self, direction: Direction, (from, shape): Typed, to: u64) {
        self.known[direction as usize].insert((from, shape), to);
        self.known[1 - direction as usize].insert((to, shape), from);
    }
}

fn export_plain(store: &Store, word: Word, kind: Kind) -> Result<Raw, Cause> {
    Ok(match kind {
        Kind::Number => to_number(word),
        Kind::Unsigned => store.signed(word),
        Kind::Float if store.is_narrow => store.signed((to_float(word) as f32).to_bits().into()),
        Kind::Float => to_float(word).to_bits() as Raw,
        Kind::Symbol | Kind::Record => store.fit(word)?,
    })
}

/// `shape` is that of an algebraic type whose values are numbers, if the value has one.
fn import_plain(store: &mut Store, raw: Raw, kind: Kind, shape: Option<&Shape>) -> Result<Word, Cause> {
    Ok(match (kind, shape) {
        (_, Some(shape)) => from_number(branch(shape, raw)?.into()),
        (Kind::Number, _) => from_number(raw),
        (Kind::Unsigned, _) if store.is_narrow => (raw as u32).into(),
        (Kind::Unsigned, _) => raw as Word,
        (Kind::Float, _) if store.is_narrow => from_float(f32::from_bits(raw as u32).into()),
        (Kind::Float, _) => from_float(f64::from_bits(raw as u64)),
        (Kind::Symbol | Kind::Record, _) => store.decode(raw).map(|_| raw as Word)?,
    })
}

/// The tag with a number, if a type has it.
fn branch(shape: &Shape, number: Raw) -> Result<u32, Cause> {
    let count = match &shape.form {
        ShapeKind::Record(_) => 1,
        ShapeKind::Branches(branches) => branches.len(),
        ShapeKind::Enum(names) => names.len(),
    };
    let tag = u32::try_from(number).ok().filter(|&tag| (tag as usize) < count);
    tag.ok_or_else(|| format!("`{}` has no branch with the number {number}", shape.name).into())
}

/// The tag and the fields of a record of the rules, unless it is `nil`.
fn unpack_own(store: &mut Store, shape: &Shape, id: Word) -> Result<Option<(u32, Fields)>, Cause> {
    // A cast can give a record the type of another.
    let mistyped = || format!("an argument that was cast to `{}` is none", shape.name);
    let bytes: SmallVec<[u8; 64]> = store.resolve(id)?.ok_or_else(mistyped)?.into();
    let Some(record) = store.dictionary.view(&bytes) else { return Ok(None) };
    if !branch(shape, record.tag.into()).is_ok_and(|tag| shape.fields(tag).len() == record.arity()) {
        return Err(mistyped().into());
    }
    Ok(Some((record.tag, (0..record.arity()).map(|at| record.field(at)).collect())))
}

/// The tag and the fields of a record of a library, unless it is `nil`.
fn unpack_raw(store: &mut Store, shape: &Shape, id: Raw) -> Result<Option<(u32, Fields)>, Cause> {
    let (tag, fields) = match &shape.form {
        ShapeKind::Record(_) if id == 0 => return Ok(None),
        ShapeKind::Record(fields) => (0, store.unpack(id, fields.len())?),
        _ => {
            let pair = store.unpack(id, 2)?;
            let tag = branch(shape, pair[0])?;
            let fields = match shape.fields(tag).len() {
                0 => SmallVec::new(),
                1 => smallvec![pair[1]],
                arity => store.unpack(pair[1], arity)?,
            };
            (tag, fields)
        }
    };
    Ok(Some((tag, fields.iter().map(|&field| field as u64).collect())))
}

fn pack_raw(store: &mut Store, shape: &Shape, frame: &Frame) -> Result<Raw, Cause> {
    let fields: SmallVec<[Raw; 4]> = frame.fields.iter().map(|&field| field as Raw).collect();
    let payload = match (&shape.form, &fields[..]) {
        (ShapeKind::Record(_), _) => return store.pack(&fields),
        (_, &[only]) => only,
        _ => store.pack(&fields)?,
    };
    store.pack(&[frame.tag.into(), payload])
}

fn pack_own(store: &Store, shape: &Shape, frame: &Frame, bench: &mut Workbench) -> Result<Word, Cause> {
    let kinds = shape.fields(frame.tag).iter().map(|field| field.kind);
    let columns: SmallVec<[_; 4]> = kinds.zip(frame.fields.chunks(1)).collect();
    let dictionary = &store.dictionary;
    let mut id = [0];
    dictionary.pack_with(frame.tag, &columns, &mut id, bench, |records, ids| dictionary.intern_now(records, ids))?;
    Ok(id[0])
}
