//! Finds out whether rows have merged because a file has fields that its relation does not read.
//!
//! Each such row leaves a hash of its columns in a set, which spills like any other. With 128 bits, two different rows do
//! not share one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use draupnir_cursors::{Backing, Result, Sink, Version, Word};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_128;

/// The rows of one relation that may have ignored fields.
pub(crate) struct Merges {
    hashes: Box<dyn Backing>,
    rows: AtomicU64,
    /// The least list of such fields, so that the order of arrival does not show.
    ignored: Mutex<Option<Arc<str>>>,
}

/// One task's way into [`Merges`].
pub(super) struct RowHashes<'a> {
    merges: &'a Merges,
    sink: Box<dyn Sink + 'a>,
    /// The low and the high word of the hash of each row of a batch.
    words: [Vec<Word>; Merges::ARITY],
}

impl Merges {
    /// The arity of the backing.
    pub const ARITY: usize = 2;

    /// The backing is empty, and keeps distinct rows.
    pub fn new(hashes: Box<dyn Backing>) -> Self {
        Self { hashes, rows: AtomicU64::new(0), ignored: Mutex::default() }
    }

    pub(super) fn open(&self) -> Result<RowHashes<'_>> {
        Ok(RowHashes { merges: self, sink: self.hashes.sink()?, words: Default::default() })
    }

    /// The fields that were ignored, if any was, and how many rows are equal to an earlier one without them.
    pub fn finish(mut self) -> Result<Option<(Arc<str>, u64)>> {
        let Some(ignored) = self.ignored.into_inner() else { return Ok(None) };
        self.hashes.commit()?;
        Ok(Some((ignored, self.rows.into_inner() - self.hashes.rows(Version::All))))
    }
}

impl RowHashes<'_> {
    /// What it holds for each row of a batch.
    pub const ROW_BYTES: usize = Merges::ARITY * size_of::<Word>();

    /// Begins a batch.
    pub fn start(&mut self, rows: usize, ignored: Option<&Arc<str>>) {
        self.words.iter_mut().for_each(|words| {
            words.clear();
            words.resize(rows, 0);
        });
        if let Some(ignored) = ignored {
            let mut least = self.merges.ignored.lock();
            *least = Some(least.take().map_or(ignored.clone(), |least| least.min(ignored.clone())));
        }
    }

    /// Takes the next column of the batch, each value as a word or as the hash of its bytes.
    pub fn add(&mut self, values: impl Iterator<Item = u128>) {
        let [lows, highs] = &mut self.words;
        for ((low, high), value) in lows.iter_mut().zip(highs).zip(values) {
            let so_far = u128::from(*high) << Word::BITS | u128::from(*low);
            let hash = xxh3_128([so_far.to_le_bytes(), value.to_le_bytes()].as_flattened());
            *low = hash as Word;
            *high = (hash >> Word::BITS) as Word;
        }
    }

    /// Ends the batch.
    pub fn push(&mut self) -> Result<()> {
        let [lows, highs] = &self.words;
        self.merges.rows.fetch_add(lows.len() as u64, Ordering::Relaxed);
        self.sink.push(&[lows, highs], lows.len())
    }

    pub fn finish(self) -> Result<()> {
        self.sink.finish()
    }
}
