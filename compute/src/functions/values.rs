//! Symbols, records and containers, whether they are ids in the dictionary or handles of the heap.
//!
//! A record may be a list of millions, so nothing here recurses through one.

use std::collections::HashMap;
use std::rc::Rc;

use draupnir_cursors::{Result, Word, word};
use draupnir_ir::report::Warnings;
use draupnir_ir::scalar::quote;
use draupnir_ir::{Kind, ShapeKind, Type};
use draupnir_storage::Strings;
use smallvec::SmallVec;

use super::LinkedCode;
use super::functors::{Context, Functors};
use super::halt::{Halt, Served};
use super::heap::{Heap, Object, SortKey, entry_bytes, is_handle};
use super::outbox::Receiver;
use crate::dictionary::{Dictionary, Workbench};
use crate::foreign::Returned;
use crate::scalar::{Arithmetic, show};

/// Texts up to this long share the places of the cache, which then holds 32 KiB. Longer ones take turns in the first place.
const SHORT_BYTES: usize = 1 << 10;

/// How many records inside each other a message shows.
const SHOWN_DEPTH: usize = 2;

/// The values of one thread's calls: those on its heap, and those that it reads from the dictionary.
pub(super) struct Values<'a> {
    pub symbols: &'a Dictionary,
    pub functors: &'a Functors,
    pub warnings: &'a Warnings,
    pub linked: &'a LinkedCode,
    pub arithmetic: Arithmetic,
    pub heap: Heap<'a>,
    /// The bytes of the ids that were last asked for.
    cache: [Option<(Word, Rc<[u8]>)>; 32],
    strings: Strings,
    ids: Vec<Word>,
    bench: Workbench,
}

/// The word of a `bool`.
pub(super) fn truth(holds: bool) -> Word {
    word::from_number(holds.into())
}

/// Whether the words of a type may be handles of the heap.
pub(super) fn is_held(of: &Type) -> bool {
    of.kind().is_interned()
}

/// A record that is not `nil`: its tag and its fields.
type Fields = (u32, Rc<[Word]>);

impl<'a> Values<'a> {
    pub fn new(Context { symbols, functors, warnings, .. }: Context<'a>) -> Result<Self> {
        let linked = functors.linked(symbols)?;
        Ok(Self {
            symbols,
            functors,
            warnings,
            linked,
            arithmetic: functors.arithmetic,
            heap: Heap::new(symbols.budget(), &linked.admission)?,
            cache: Default::default(),
            strings: Strings::default(),
            ids: Vec::new(),
            bench: Workbench::default(),
        })
    }

    pub fn new_text(&mut self, text: &[u8]) -> Served {
        self.check_length(text.len())?;
        self.heap.add_text(text)
    }

    /// Makes sure that a string of so many bytes can be made.
    pub fn check_length(&mut self, bytes: usize) -> Served<()> {
        let longest = self.symbols.longest_string();
        if bytes > longest {
            return Err(Halt::Full(self.symbols.budget().limit() / longest * bytes));
        }
        self.heap.afford(2 * bytes)
    }

    pub fn text(&mut self, value: Word) -> Result<Rc<[u8]>> {
        if is_handle(value) {
            let Object::Text(text) = self.heap.get(value) else { unreachable!("it is typed as one") };
            return Ok(text.clone());
        }
        let Self { cache, strings, .. } = self;
        let place = 1 + word::scramble(value) as usize % (cache.len() - 1);
        if let Some((_, text)) = [&cache[place], &cache[0]].into_iter().flatten().find(|(id, _)| *id == value) {
            return Ok(text.clone());
        }
        self.symbols.resolve(&[value], strings)?;
        let text: Rc<[u8]> = strings.get(0).into();
        cache[if text.len() > SHORT_BYTES { 0 } else { place }] = Some((value, text.clone()));
        Ok(text)
    }

    pub fn record(&mut self, value: Word) -> Result<Option<Fields>> {
        if is_handle(value) {
            let Object::Record(tag, fields) = self.heap.get(value) else { unreachable!("it is typed as one") };
            return Ok(Some((*tag, fields.clone())));
        }
        let bytes = self.text(value)?;
        Ok(self.symbols.view(&bytes).map(|it| (it.tag, (0..it.arity()).map(|at| it.field(at)).collect())))
    }

    fn field_types(&self, of: &Type, tag: u32) -> &'a [Type] {
        if let &Type::Record(shape) = of { &self.linked.fields[shape][tag as usize] } else { &[] }
    }

    /// The id of a symbol or a record, which enters the dictionary if it must. Any other value is its own word.
    pub fn intern(&mut self, value: Word, of: &Type) -> Served {
        Ok(self.id(value, of, true)?.expect("what enters the dictionary has an id"))
    }

    /// Like [`Self::intern`], but a value that is new to the dictionary has no id unless it `enters`.
    pub fn id(&mut self, value: Word, of: &Type, enters: bool) -> Served<Option<Word>> {
        let is_own = |value: Word, of: &Type| is_held(of) && is_handle(value);
        if !is_own(value, of) {
            return Ok(Some(value));
        }
        let symbols = self.symbols;
        let identify = |bytes: &[u8], ids: &mut Vec<Word>| match enters {
            true => symbols.intern_now(&[bytes], ids).map(|()| Some(ids[0])),
            false => symbols.find(bytes),
        };
        if of.kind() == Kind::Symbol {
            return Ok(identify(&self.text(value)?, &mut self.ids)?);
        }
        let mut ids = HashMap::new();
        let mut waiting = vec![(value, of)];
        while let Some(&(record, of)) = waiting.last() {
            symbols.check_interrupt()?;
            // An entry of either collection takes at most 48 bytes, with the room that it has to grow.
            self.heap.afford(48 * (ids.len() + waiting.len()))?;
            let (tag, fields) = self.record(record)?.unwrap_or_default();
            let fields: Vec<(Word, &Type)> = fields.iter().copied().zip(self.field_types(of, tag)).collect();
            let is_new =
                |(it, of): &&(Word, &Type)| of.kind() == Kind::Record && is_handle(*it) && !ids.contains_key(it);
            let before = waiting.len();
            waiting.extend(fields.iter().filter(is_new));
            if waiting.len() > before {
                continue;
            }
            let mut words = Vec::new();
            for &(field, of) in &fields {
                let known = ids.get(&field).copied().filter(|_| is_own(field, of));
                let id = if known.is_some() { known } else { self.id(field, of, enters)? };
                let Some(id) = id else { return Ok(None) };
                words.push(id);
            }
            let columns = Vec::from_iter(fields.iter().map(|(_, of)| of.kind()).zip(words.chunks(1)));
            let mut id = None;
            symbols.pack_with(tag, &columns, &mut [0], &mut self.bench, |records, ids| {
                id = identify(records[0], ids)?;
                ids.resize(1, 0);
                Ok(())
            })?;
            let Some(id) = id else { return Ok(None) };
            ids.insert(record, id);
            waiting.pop();
        }
        Ok(Some(ids[&value]))
    }

    /// Hands a value out of the call. Only its parts enter the dictionary here.
    #[inline]
    pub fn export(&mut self, value: Word, of: &Type, give: Receiver) -> Served<()> {
        if !is_held(of) || !is_handle(value) {
            return Ok(give(Returned::Word(value))?);
        }
        if of.kind() == Kind::Symbol {
            return Ok(give(Returned::Bytes(&self.text(value)?))?);
        }
        let (tag, fields) = self.record(value)?.unwrap_or_default();
        let types = self.field_types(of, tag);
        let mut words = SmallVec::<[Word; 8]>::from_slice(&fields);
        words.iter_mut().zip(types).try_for_each(|(word, of)| self.intern(*word, of).map(|id| *word = id))?;
        let columns: SmallVec<[_; 8]> = types.iter().map(Type::kind).zip(words.chunks(1)).collect();
        let identify =
            |records: &[&[u8]], ids: &mut Vec<Word>| give(Returned::Bytes(records[0])).map(|()| ids.resize(1, 0));
        Ok(self.symbols.pack_with(tag, &columns, &mut [0], &mut self.bench, identify)?)
    }

    /// Whether two values are the same. Floats are if their bits are.
    pub fn same(&mut self, one: Word, other: Word, of: &Type) -> Served<bool> {
        let mut next = Some((one, other, of));
        let mut waiting = Vec::new();
        while let Some((one, other, of)) = next.take().or_else(|| waiting.pop()) {
            self.symbols.check_interrupt()?;
            let may_be_same = match of {
                _ if one == other => true,
                _ if !is_held(of) || !(is_handle(one) || is_handle(other)) => false,
                Type::Record(_) => match (self.record(one)?, self.record(other)?) {
                    (Some((tag, ours)), Some((their_tag, theirs))) if tag == their_tag => {
                        let pairs = ours.iter().zip(&*theirs).zip(self.field_types(of, tag));
                        waiting.extend(pairs.map(|((&one, &other), of)| (one, other, of)).rev());
                        true
                    }
                    _ => false,
                },
                Type::Vector(_) | Type::Dictionary(_) => self.key(one, of)? == self.key(other, of)?,
                _ => self.text(one)? == self.text(other)?,
            };
            if !may_be_same {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Bytes that are in the order of the values of a type, and that are equal if those are the same.
    pub fn key(&mut self, value: Word, of: &Type) -> Served<SortKey> {
        if !is_held(of) {
            return Ok(SortKey::from_slice(&value.to_be_bytes()));
        }
        // A value with no type stands for one byte.
        let mut bytes = Vec::new();
        let mut waiting = vec![(value, Some(of))];
        while let Some((value, of)) = waiting.pop() {
            self.symbols.check_interrupt()?;
            self.heap.afford(3 * bytes.len() + 2 * size_of_val(&waiting[..]))?;
            let first = waiting.len();
            match of {
                None => bytes.push(value as u8),
                Some(&Type::SYMBOL) => draupnir_ir::scalar::push_text(&self.text(value)?, &mut bytes),
                Some(of @ Type::Record(_)) => {
                    let record = self.record(value)?;
                    bytes.extend(record.as_ref().map_or(0, |(tag, _)| tag + 1).to_be_bytes());
                    let (tag, fields) = record.unwrap_or_default();
                    waiting.extend(fields.iter().copied().zip(self.field_types(of, tag).iter().map(Some)));
                }
                Some(Type::Vector(of)) => {
                    let element = |&element: &Word| [(1, None), (element, Some(&**of))];
                    waiting.extend(self.heap.vector(value).iter().flat_map(element).chain([(0, None)]));
                }
                Some(Type::Dictionary(of)) => {
                    let entry = |&[key, value]: &[Word; 2]| [(1, None), (key, Some(&of[0])), (value, Some(&of[1]))];
                    waiting.extend(self.heap.dictionary(value).values().flat_map(entry).chain([(0, None)]));
                }
                Some(_) => bytes.extend(value.to_be_bytes()),
            }
            waiting[first..].reverse();
        }
        Ok(SortKey::from_slice(&bytes))
    }

    /// A value as a message shows it, `depth` records deep inside the whole value.
    pub fn show(&mut self, value: Word, of: &Type, depth: usize) -> Served<String> {
        Ok(match of {
            &Type::SYMBOL => quote(&self.text(value)?),
            Type::Bool => (value == truth(true)).to_string(),
            &Type::Record(shape) => {
                let Some((tag, fields)) = self.record(value)? else { return Ok("nil".into()) };
                let types = self.field_types(of, tag);
                let inner =
                    |(&it, of)| if depth < SHOWN_DEPTH { self.show(it, of, depth + 1) } else { Ok("...".into()) };
                let fields: Vec<String> = fields.iter().zip(types).map(inner).collect::<Served<_>>()?;
                match &self.functors.shapes[shape].form {
                    ShapeKind::Branches(branches) => format!("${}({})", branches[tag as usize].name, fields.join(", ")),
                    _ => format!("[{}]", fields.join(", ")),
                }
            }
            _ => show(value, of.kind(), self.symbols)?,
        })
    }

    /// A value that shares no container with another.
    pub fn copy(&mut self, value: Word, of: &Type) -> Served {
        match of {
            Type::Vector(of) => {
                let count = self.heap.vector(value).len();
                self.new_vector(count, of, |heap| heap.vector(value).clone())
            }
            Type::Dictionary(of) => {
                let bytes = self.heap.dictionary(value).keys().map(entry_bytes).sum();
                self.heap.afford(bytes)?;
                let mut entries = self.heap.dictionary(value).clone();
                // No key is ever changed in place.
                entries.values_mut().try_for_each(|[_, value]| self.copy(*value, &of[1]).map(|copy| *value = copy))?;
                self.heap.add(Object::Dictionary(entries))
            }
            _ => Ok(value),
        }
    }

    /// A vector of copies of so many elements, which are gathered once there is room for them.
    pub fn new_vector(&mut self, count: usize, of: &Type, gather: impl FnOnce(&mut Heap) -> Vec<Word>) -> Served {
        self.heap.afford(count.saturating_mul(size_of::<Word>()))?;
        let elements = gather(&mut self.heap);
        let vector = self.heap.add(Object::Vector(elements))?;
        for at in (0..count).take_while(|_| of.is_container()) {
            self.symbols.check_interrupt()?;
            let element = self.heap.vector(vector)[at];
            self.heap.vector(vector)[at] = self.copy(element, of)?;
        }
        Ok(vector)
    }
}
