//! Records, hash-consed in the dictionary of symbols, so that they spill as symbols do.
//!
//! `nil` is the empty string. Any other record is a 32-bit tag and the words of its fields. If the program puts records
//! in order, a *digest* follows, which unlike the id is the same in every run: a hash of the value, and its depth.

use std::ops::Deref;
use std::sync::{Arc, Weak};

use draupnir_cursors::{Gauge, Result, Word};
use draupnir_ir::Kind;
use draupnir_storage::{Budget, Strings, Symbols};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const TAG_BYTES: usize = size_of::<u32>();
const HASH_BYTES: usize = size_of::<u64>();
const DEPTH_BYTES: usize = size_of::<u32>();

/// The text that one thread holds at once, which the slack of each worker covers.
const HELD_BYTES: usize = 64 << 10;

/// What follows the fields of each record of a dictionary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DigestForm {
    /// Nothing follows, so the records cannot be put in order.
    Absent,
    /// The hash alone follows, as in a database of an earlier release. Equal records must have equal bytes, so it stays.
    Hash,
    /// The hash follows, and then the depth.
    HashAndDepth,
}

impl DigestForm {
    fn bytes(self) -> usize {
        match self {
            Self::Absent => 0,
            Self::Hash => HASH_BYTES,
            Self::HashAndDepth => HASH_BYTES + DEPTH_BYTES,
        }
    }
}

/// The place of a record in the order of values.
///
/// A record is made after its fields, so the shallower of two is mostly the earlier. Analyses that choose among contexts
/// count on an early one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    /// 0 for `nil`, and otherwise one more than the depth of its deepest field.
    pub depth: u32,
    /// Orders the records of one depth.
    pub hash: u64,
}

/// The symbols and the records of a run.
#[derive(Clone)]
pub struct Dictionary {
    symbols: Arc<Symbols>,
    digests: DigestForm,
    /// The budget of the run that uses the dictionary. A database's dictionary outlives that run.
    budget: Budget,
}

/// The reused buffers of one thread.
#[derive(Default)]
pub struct Workbench {
    strings: Strings,
    bytes: Vec<u8>,
    digests: Vec<Digest>,
    ids: Vec<Word>,
}

/// A record that is not `nil`, as it is stored.
#[derive(Clone, Copy)]
pub struct RecordView<'a> {
    /// The place of its branch, or 0.
    pub tag: u32,
    fields: &'a [[u8; 8]],
}

impl RecordView<'_> {
    /// The number of fields.
    pub fn arity(&self) -> usize {
        self.fields.len()
    }

    /// The fields that a type declares for its tag, unless a cast has given it a type that it is not of.
    pub fn fit<'t, F>(&self, declared: impl FnOnce(u32) -> Option<&'t [F]>) -> Option<&'t [F]> {
        declared(self.tag).filter(|fields| fields.len() == self.arity())
    }

    /// The word of a field.
    pub fn field(&self, at: usize) -> Word {
        Word::from_le_bytes(self.fields[at])
    }
}

impl Deref for Dictionary {
    type Target = Symbols;

    fn deref(&self) -> &Symbols {
        &self.symbols
    }
}

impl Dictionary {
    /// A view of some symbols for one run.
    pub fn new(symbols: impl Into<Arc<Symbols>>, digests: DigestForm, budget: &Budget) -> Self {
        Self { symbols: symbols.into(), digests, budget: budget.clone() }
    }

    /// Fails if its run is to stop.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        self.budget.check_interrupt()
    }

    /// The budget of the run that uses it.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Tells what it takes in memory and on disk.
    pub fn gauge(&self) -> Weak<dyn Gauge> {
        Arc::<Symbols>::downgrade(&self.symbols)
    }

    /// Whether making a record reads the strings of its fields.
    pub fn has_digests(&self) -> bool {
        self.digests != DigestForm::Absent
    }

    /// The id of `nil`.
    pub fn nil(&self) -> Result<Word> {
        let mut ids = Vec::with_capacity(1);
        self.intern(&[b""], &mut ids).map(|()| ids[0])
    }

    /// Fills `out` with the record of each row of `fields`. Their ids must not be provisional.
    pub fn pack(&self, tag: u32, fields: &[(Kind, &[Word])], out: &mut [Word], bench: &mut Workbench) -> Result<()> {
        self.pack_with(tag, fields, out, bench, |records, ids| self.intern(records, ids))
    }

    /// Like [`Self::pack`], with another way from the bytes of some records to their ids.
    #[inline]
    pub fn pack_with(
        &self,
        tag: u32,
        fields: &[(Kind, &[Word])],
        out: &mut [Word],
        bench: &mut Workbench,
        mut identify: impl FnMut(&[&[u8]], &mut Vec<Word>) -> Result<()>,
    ) -> Result<()> {
        let has_digests = self.has_digests();
        let digest_start = TAG_BYTES + 8 * fields.len();
        let size = digest_start + self.digests.bytes();
        let step = HELD_BYTES.div_ceil(size);
        for (start, out) in (0..).step_by(step).zip(out.chunks_mut(step)) {
            let Workbench { strings, bytes, digests, ids } = bench;
            bytes.resize(size * out.len(), 0);
            bytes.chunks_mut(size).for_each(|record| record[..TAG_BYTES].copy_from_slice(&tag.to_le_bytes()));
            digests.clear();
            digests.resize(if has_digests { out.len() } else { 0 }, Digest { depth: 1, hash: tag.into() });
            for (at, &(kind, column)) in fields.iter().enumerate() {
                let column = &column[start..start + out.len()];
                for (record, word) in bytes.chunks_mut(size).zip(column) {
                    record[TAG_BYTES + 8 * at..][..8].copy_from_slice(&word.to_le_bytes());
                }
                let mut absorb = |row: usize, field: Digest| {
                    let whole = &mut digests[row];
                    whole.depth = whole.depth.max(field.depth.saturating_add(1));
                    whole.hash = xxh3_64_with_seed(&field.hash.to_le_bytes(), whole.hash);
                };
                let flat = |hash| Digest { depth: 0, hash };
                match kind {
                    _ if !has_digests => {}
                    Kind::Symbol => self.visit(column, strings, |row, text| absorb(row, flat(xxh3_64(text))))?,
                    Kind::Record => self.visit(column, strings, |row, bytes| absorb(row, self.digest(bytes)))?,
                    _ => column.iter().enumerate().for_each(|(row, &word)| absorb(row, flat(word))),
                }
            }
            for (record, digest) in bytes.chunks_mut(size).zip(&*digests) {
                let (hash, depth) = record[digest_start..].split_at_mut(HASH_BYTES);
                hash.copy_from_slice(&digest.hash.to_le_bytes());
                depth.copy_from_slice(&digest.depth.to_le_bytes()[..depth.len()]);
            }
            identify(&bytes.chunks(size).collect::<Vec<_>>(), ids)?;
            out.copy_from_slice(ids);
        }
        Ok(())
    }

    /// Lends each of some records, with its place, in order. `nil` is `None`.
    pub fn unpack(
        &self,
        ids: &[Word],
        bench: &mut Workbench,
        mut take: impl FnMut(usize, Option<RecordView>),
    ) -> Result<()> {
        self.visit(ids, &mut bench.strings, |row, bytes| take(row, self.view(bytes)))
    }

    /// The record that resolved to `bytes`.
    pub fn view<'a>(&self, bytes: &'a [u8]) -> Option<RecordView<'a>> {
        let (tag, rest) = bytes.split_first_chunk()?;
        let fields = rest[..rest.len().saturating_sub(self.digests.bytes())].as_chunks().0;
        Some(RecordView { tag: u32::from_le_bytes(*tag), fields })
    }

    /// The digest of the record that resolved to `bytes`, if records have digests. That of `nil` is the least.
    pub fn digest(&self, bytes: &[u8]) -> Digest {
        let digest = &bytes[bytes.len().saturating_sub(self.digests.bytes())..];
        let Some((hash, depth)) = digest.split_first_chunk() else { return Digest::default() };
        Digest { depth: depth.try_into().map_or(0, u32::from_le_bytes), hash: u64::from_le_bytes(*hash) }
    }

    /// Lends the bytes of each id, with its place, in order.
    pub fn visit(&self, ids: &[Word], strings: &mut Strings, mut take: impl FnMut(usize, &[u8])) -> Result<()> {
        let mut start = 0;
        while start < ids.len() {
            let count = self.resolve_some(&ids[start..], HELD_BYTES, strings)?;
            (start..).zip(strings.iter()).for_each(|(row, bytes)| take(row, bytes));
            start += count;
        }
        Ok(())
    }
}
