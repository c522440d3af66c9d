//! The symbols and records of the dictionary, by the ids that a library knows.
//!
//! A library packs records without saying their types, so those are *raw records*: a mark, and then the words just as the
//! library has them. They are interned beside the records of the rules, so they spill too, and equal records have one id
//! for the whole run. A symbol has its own id, and a raw record its id plus one, since 0 is `nil`.

use draupnir_cursors::{Error, Result, Word};
use draupnir_storage::{Reservation, Strings};
use smallvec::SmallVec;

use crate::dictionary::Dictionary;
use crate::foreign::closure::Cause;

/// Starts a raw record. It is no tag of a record, and no text in any encoding is likely to start so.
const MARK: &[u8] = b"\xff\xff\xff\xff\0\xfe\0\xff";

/// Memory is reserved in steps of this size, so that threads seldom meet at the budget.
const RESERVED_STEP: usize = 8 << 10;

/// A word as a library has it. One of 32 bits is extended by its sign.
pub(super) type Raw = i64;

/// One thread's view of the dictionary, and its account with the budget.
pub(super) struct Store {
    pub dictionary: Dictionary,
    pub is_narrow: bool,
    /// Why a method of the tables has failed during the call at hand.
    pub failure: Option<Cause>,
    strings: Strings,
    record: Vec<u8>,
    ids: Vec<Word>,
    /// The bytes of all that is remembered for this thread.
    held: usize,
    memory: Reservation,
}

impl Store {
    pub fn new(dictionary: &Dictionary, is_narrow: bool) -> Result<Self> {
        Ok(Self {
            dictionary: dictionary.clone(),
            is_narrow,
            failure: None,
            strings: Strings::new(),
            record: Vec::new(),
            ids: Vec::new(),
            held: 0,
            memory: dictionary.budget().reserve(RESERVED_STEP)?,
        })
    }

    /// Pays for some bytes until [`Self::release`].
    pub fn charge(&mut self, bytes: usize) -> Result<()> {
        self.held += bytes;
        self.memory.grow_to(self.held_bytes().next_multiple_of(RESERVED_STEP))
    }

    pub fn held_bytes(&self) -> usize {
        self.held + self.strings.capacity() + self.record.capacity()
    }

    /// Frees its buffers, and gives back what has been charged.
    pub fn release(&mut self) {
        self.strings = Strings::new();
        self.record = Vec::new();
        self.held = 0;
        self.memory.shrink(self.memory.bytes() - RESERVED_STEP);
    }

    /// The word that has some bits.
    pub fn signed(&self, bits: u64) -> Raw {
        if self.is_narrow { (bits as i32).into() } else { bits as i64 }
    }

    /// An id as a library has it.
    pub fn fit(&self, id: Word) -> Result<Raw, Cause> {
        if self.is_narrow && id > i32::MAX as Word {
            let message = "a `stateful` functor of 32 bits cannot tell more than 2^31 symbols and records apart";
            return Err(Error::Limit(format!("{message}; compile it for `--word-size 64`")).into());
        }
        Ok(id as Raw)
    }

    pub fn encode(&mut self, text: &[u8]) -> Result<Raw, Cause> {
        self.dictionary.intern_now(&[text], &mut self.ids)?;
        self.fit(self.ids[0])
    }

    pub fn decode(&mut self, id: Raw) -> Result<&[u8], Cause> {
        let text = self.resolve(id as Word)?.filter(|text| !text.starts_with(MARK));
        text.ok_or_else(|| format!("no symbol has the id {id}").into())
    }

    /// The bytes that the dictionary has for an id, if it has given that out.
    pub fn resolve(&mut self, id: Word) -> Result<Option<&[u8]>> {
        match self.dictionary.resolve(&[id], &mut self.strings) {
            Err(Error::UnknownSymbol(_)) => Ok(None),
            outcome => outcome.map(|()| Some(self.strings.get(0))),
        }
    }

    /// The raw record of some fields, given as they are in a library's memory.
    pub fn pack_bytes(&mut self, fields: &[u8]) -> Result<Raw, Cause> {
        if fields.len() > self.dictionary.longest_string() {
            return Err(self.dictionary.too_long("a record", fields.len()).into());
        }
        self.record.clear();
        self.record.extend_from_slice(MARK);
        self.record.extend_from_slice(fields);
        self.dictionary.intern_now(&[&self.record], &mut self.ids)?;
        self.fit(self.ids[0] + 1)
    }

    /// The fields of a raw record, as they are in a library's memory.
    pub fn unpack_bytes(&mut self, id: Raw, arity: usize) -> Result<&[u8], Cause> {
        let word_bytes = if self.is_narrow { 4 } else { 8 };
        let own = (id as Word).checked_sub(1).ok_or("the id 0 is `nil`, which has no fields")?;
        let fields = self.resolve(own)?.and_then(|bytes| bytes.strip_prefix(MARK));
        match fields.ok_or_else(|| format!("no record has the id {id}"))? {
            fields if fields.len() / word_bytes == arity => Ok(fields),
            fields => Err(format!("the record {id} has the arity {}, not {arity}", fields.len() / word_bytes).into()),
        }
    }

    pub fn pack(&mut self, fields: &[Raw]) -> Result<Raw, Cause> {
        let bytes: SmallVec<[u8; 64]> = match self.is_narrow {
            true => fields.iter().flat_map(|&field| (field as i32).to_ne_bytes()).collect(),
            false => fields.iter().flat_map(|field| field.to_ne_bytes()).collect(),
        };
        self.pack_bytes(&bytes)
    }

    pub fn unpack(&mut self, id: Raw, arity: usize) -> Result<SmallVec<[Raw; 4]>, Cause> {
        let is_narrow = self.is_narrow;
        let bytes = self.unpack_bytes(id, arity)?;
        Ok(match is_narrow {
            true => bytes.as_chunks().0.iter().map(|&field| i32::from_ne_bytes(field).into()).collect(),
            false => bytes.as_chunks().0.iter().map(|&field| i64::from_ne_bytes(field)).collect(),
        })
    }
}
