//! The on-disk hash backing: radix partitions of the hashes of a key, each one block, resident or spilled.
//!
//! A row is stored behind the hash of its key and in that order. A block is then a range of hash prefixes, the
//! directory of a run sends a probe to its partition, and the directory of the block to its bucket: two steps, however
//! wide or skewed the key. A partition that outgrows its block is split when its generation is merged into the next.

use std::sync::Weak;

use draupnir_cursors::{
    Access, Backing, Batch, Columns, Consumer, Cursor, Error, Footprint, Gauge, Merge, Morsel, Probes, Property,
    Result, Set, SetConsumer, Sink, Version, Word, word,
};

use super::Tree;
use crate::Workspace;
use crate::block::Row;

/// Keeps buckets short up to tens of millions of keys, and leaves 40 bits of a packed sort key to the row.
const HASH_BITS: u32 = 24;

/// Coalesced rows, clustered by one key. Rows that fold by a sum come in one commit.
pub struct HashTable {
    partitions: Tree,
    key_len: usize,
}

impl HashTable {
    /// An empty table on the first `key_len` columns, none of which is folded.
    pub fn new(workspace: &Workspace, arity: usize, key_len: usize, merge: Merge) -> Self {
        Self { partitions: Tree::new(workspace, arity + 1, merge), key_len }
    }
}

#[inline]
fn absorb(hash: u64, word: Word) -> u64 {
    word::scramble(hash ^ word)
}

#[inline]
fn finish(hash: u64) -> Word {
    hash >> (u64::BITS - HASH_BITS)
}

/// Puts the hashes of the first `key_len` columns in front of `columns`.
fn hashed<'a>(hashes: &'a mut Vec<Word>, columns: &[&'a [Word]], key_len: usize, rows: usize) -> Result<Columns<'a>> {
    let key = columns.get(..key_len).ok_or(Error::Unserved(Property::Clustered(columns.len())))?;
    hashes.clear();
    hashes.resize(rows, 0);
    for column in key {
        hashes.iter_mut().zip(*column).for_each(|(hash, &word)| *hash = absorb(*hash, word));
    }
    hashes.iter_mut().for_each(|hash| *hash = finish(*hash));
    Ok([&hashes[..]].into_iter().chain(columns.iter().copied()).collect())
}

/// Puts the hash of the first `key_len` columns in front of one key, which has at least `key_len` columns.
fn hashed_key(key: &[Word], key_len: usize) -> Row {
    let hash = key[..key_len].iter().fold(0, |hash, &word| absorb(hash, word));
    [finish(hash)].into_iter().chain(key.iter().copied()).collect()
}

impl Backing for HashTable {
    fn serves(&self, property: Property) -> bool {
        match property {
            Property::Coalesced | Property::Closed => true,
            Property::Clustered(key_len) => key_len >= self.key_len,
            Property::Sorted(_) => false,
        }
    }

    fn sink(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(Hashing { inner: self.partitions.sink()?, key_len: self.key_len, hashes: Vec::new() }))
    }

    fn sink_of_new_rows(&self) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(Hashing { inner: self.partitions.sink_of_new_rows()?, key_len: self.key_len, hashes: Vec::new() }))
    }

    fn commit(&mut self) -> Result<()> {
        self.partitions.commit()
    }

    fn close(&mut self) -> Result<()> {
        self.partitions.close()
    }

    fn cursor(&self, version: Version, access: Access) -> Result<Box<dyn Cursor + '_>> {
        let inner = self.partitions.cursor(version, access)?;
        Ok(Box::new(Hashing { inner, key_len: self.key_len, hashes: Vec::new() }))
    }

    fn rows(&self, version: Version) -> u64 {
        self.partitions.rows(version)
    }

    fn footprint(&self, version: Version) -> Footprint {
        self.partitions.footprint(version)
    }

    fn gauge(&self) -> Option<Weak<dyn Gauge>> {
        self.partitions.gauge()
    }

    fn set_next_use(&self, distance: u32) {
        self.partitions.set_next_use(distance);
    }

    fn sample(&self, version: Version, arity: usize, size: usize) -> Result<Vec<Word>> {
        let rows = self.partitions.sample(version, arity + 1, size)?;
        Ok(rows.chunks(arity + 1).flat_map(|row| &row[1..]).copied().collect())
    }
}

/// A sink or a cursor of the partitions, with the hash hidden from its user.
struct Hashing<T> {
    inner: T,
    key_len: usize,
    hashes: Vec<Word>,
}

impl Sink for Hashing<Box<dyn Sink + '_>> {
    fn push(&mut self, columns: &[&[Word]], rows: usize) -> Result<()> {
        self.inner.push(&hashed(&mut self.hashes, columns, self.key_len, rows)?, rows)
    }

    fn push_set(&mut self, key: &[Word], set: Set<'_>) -> Result<()> {
        if key.len() < self.key_len {
            return draupnir_cursors::push_as_rows(self, key, set);
        }
        self.inner.push_set(&hashed_key(key, self.key_len), set)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.inner.finish()
    }
}

impl Cursor for Hashing<Box<dyn Cursor + '_>> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        // A spare column goes in front while the partitions fill the batch, and behind while it is consumed.
        batch.columns.insert(0, vec![0; Batch::CAPACITY]);
        let result = self.inner.scan(morsel, depth + 1, batch, &mut |batch| {
            batch.columns.rotate_left(1);
            let result = consume(batch);
            batch.columns.rotate_right(1);
            result
        });
        batch.columns.remove(0);
        result
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let keys = hashed(&mut self.hashes, probes.keys, self.key_len, probes.len)?;
        self.inner.seek_to_key(&Probes { keys: &keys, ..*probes }, depth + 1, batch, consume)
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        let keys = hashed(&mut self.hashes, probes.keys, self.key_len, probes.len)?;
        self.inner.contains(&Probes::new(&keys, probes.len), found)
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        let keys = hashed(&mut self.hashes, probes.keys, self.key_len, probes.len)?;
        self.inner.weigh(&Probes::new(&keys, probes.len), sizes)
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let keys = hashed(&mut self.hashes, probes.keys, self.key_len, probes.len)?;
        self.inner.sets(&Probes::new(&keys, probes.len), consume)
    }
}
