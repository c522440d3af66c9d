//! From ids to strings.
//!
//! A batch is grouped by shard, and within a spilled shard sorted, so that it pins each page once.

use draupnir_cursors::{Error, Result, Word};
use smallvec::SmallVec;

use super::dictionary::LockedShard;
use super::store::{PinnedChunk, StringStore};
use super::window::Window;
use super::{GROUP, SHARDS, Strings, Symbols, group_by_shard, index_of, shard_of};

/// With fewer ids than this, grouping costs more than it saves.
const LEAST_GROUPED: usize = SHARDS / 2;

/// So many shards have a [`GROUP`] or two of the ids of a batch.
const SHARDS_AT_ONCE: usize = 16;

/// Positions in a batch have 32 bits.
const LONGEST_BATCH: usize = u32::MAX as usize;

/// Why a batch was given up.
enum Abandoned {
    /// The strings passed the bound on their bytes, when this many had been copied.
    Full(usize),
    Failed(Error),
}

impl From<Error> for Abandoned {
    fn from(error: Error) -> Abandoned {
        Abandoned::Failed(error)
    }
}

/// The strings of a batch, as they are found.
struct FoundStrings<'a> {
    strings: &'a mut Strings,
    max_bytes: usize,
    copied: usize,
}

impl FoundStrings<'_> {
    #[inline]
    fn set(&mut self, position: usize, string: &[u8]) -> Result<(), Abandoned> {
        if self.strings.total_bytes() + string.len() > self.max_bytes {
            return Err(Abandoned::Full(self.copied));
        }
        self.strings.set(position, string);
        self.copied += 1;
        Ok(())
    }
}

impl Symbols {
    /// Replaces the content of `out` with the string of each id.
    pub fn resolve(&self, ids: &[Word], out: &mut Strings) -> Result<()> {
        if ids.len() > LONGEST_BATCH {
            return Err(Error::Limit(format!("cannot resolve more than {LONGEST_BATCH} symbols at once")));
        }
        self.resolve_prefix(ids, usize::MAX, out).map(drop)
    }

    /// Replaces the content of `out` with the strings of a prefix of the ids, and says how long that is.
    ///
    /// The prefix is empty only if `ids` is, and its strings take at most `max_bytes` unless there is just one.
    pub fn resolve_some(&self, ids: &[Word], max_bytes: usize, out: &mut Strings) -> Result<usize> {
        let mut count = ids.len().min(LONGEST_BATCH);
        if let Some(&id) = ids.first() {
            // One shard is a fair sample, and the mean with a record's overhead leaves a margin.
            let store = &self.shard_of_id(id)?.lock.read().store;
            count = count.min(1 + max_bytes / (store.total_bytes() / store.len().max(1)).max(1));
        }
        self.resolve_prefix(&ids[..count], max_bytes, out)
    }

    /// Tries all the ids, and then shorter prefixes until one fits.
    fn resolve_prefix(&self, mut ids: &[Word], max_bytes: usize, out: &mut Strings) -> Result<usize> {
        let mut shrunk = false;
        loop {
            out.reset(ids.len());
            let mut order = std::mem::take(&mut out.order);
            let max_bytes = if ids.len() == 1 { usize::MAX } else { max_bytes };
            let mut output = FoundStrings { strings: out, max_bytes, copied: 0 };
            let result = self.with_window(|window| match window {
                None if ids.len() >= LEAST_GROUPED => self.copy_grouped(ids, &mut order, &mut output),
                _ => self.copy_singly(ids, window.as_deref(), &mut output),
            });
            out.order = order;
            match result {
                Ok(()) => return Ok(ids.len()),
                Err(Abandoned::Full(copied)) => ids = &ids[..(copied - copied / 4).max(1)],
                // The rest of the job has left less than the dictionary's share.
                Err(Abandoned::Failed(Error::Budget { .. }))
                    if self.held_bytes() > 0 && !std::mem::replace(&mut shrunk, true) =>
                {
                    self.shrink()?
                }
                Err(Abandoned::Failed(error)) => return Err(error),
            }
        }
    }

    fn copy_singly(&self, ids: &[Word], window: Option<&Window>, output: &mut FoundStrings) -> Result<(), Abandoned> {
        // Ids that follow each other are often in one page.
        let mut last_shard = 0;
        let mut last_pin: Option<PinnedChunk> = None;
        let mut prefetched = 0;
        for (position, &id) in ids.iter().enumerate() {
            if let Some(text) =
                last_pin.as_ref().filter(|_| last_shard == shard_of(id)).and_then(|it| it.get(index_of(id)))
            {
                output.set(position, text)?;
                continue;
            }
            // Ids that are in order mostly come from the page above, and are not in the window.
            if let Some(window) = window.filter(|_| position >= prefetched && last_pin.is_none()) {
                prefetched = ids.len().min(position + GROUP);
                window.prefetch(&ids[position..prefetched]);
            }
            if let Some(text) = window.and_then(|window| window.get(id)) {
                output.set(position, text)?;
                continue;
            }
            if std::mem::replace(&mut last_shard, shard_of(id)) != shard_of(id) {
                last_pin = None;
            }
            let store = &self.shard_of_id(id)?.lock.read().store;
            check(store, id)?;
            output.set(position, store.get(&self.context, index_of(id) as u32, &mut last_pin)?)?;
        }
        Ok(())
    }

    fn copy_grouped(&self, ids: &[Word], order: &mut Vec<u32>, output: &mut FoundStrings) -> Result<(), Abandoned> {
        order.resize(ids.len(), 0);
        let starts = group_by_shard(ids, order);
        let index_at = |&position: &u32| index_of(ids[position as usize]) as u32;
        // A batch has only a few ids of each shard, so it takes several shards to overlap enough cache misses. Their locks
        // are taken in ascending order, and a writer holds only one.
        for first in (0..SHARDS).step_by(SHARDS_AT_ONCE) {
            let guards: [_; SHARDS_AT_ONCE] = std::array::from_fn(|offset| {
                let is_wanted = starts[first + offset] < starts[first + offset + 1];
                self.shard(first + offset).filter(|_| is_wanted).map(|guarded| guarded.lock.read())
            });
            let place = |position: &u32| {
                let id = ids[*position as usize];
                let store = &guards[shard_of(id) - first].as_ref().ok_or(Error::UnknownSymbol(id))?.store;
                check(store, id).map(|()| (store, index_at(position)))
            };
            let positions = &mut order[starts[first]..starts[first + SHARDS_AT_ONCE]];
            if guards.iter().flatten().all(|shard| shard.store.sealed_chunks() == 0) {
                for group in positions.chunks(GROUP) {
                    let places: SmallVec<[_; GROUP]> = group.iter().map(place).collect::<Result<_>>()?;
                    let mut found = group.iter().zip(StringStore::get_group(&places));
                    found.try_for_each(|(&position, string)| output.set(position as usize, string))?;
                }
                continue;
            }
            for own in positions.chunk_by_mut(|&one, &next| shard_of(ids[one as usize] ^ ids[next as usize]) == 0) {
                own.sort_unstable_by_key(index_at);
                let mut last_pin = None;
                for position in &*own {
                    let (store, index) = place(position)?;
                    output.set(*position as usize, store.get(&self.context, index, &mut last_pin)?)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn shard_of_id(&self, id: Word) -> Result<&LockedShard> {
        self.shard(shard_of(id)).ok_or(Error::UnknownSymbol(id))
    }
}

#[inline]
fn check(store: &StringStore, id: Word) -> Result<()> {
    if index_of(id) < store.len() as u64 { Ok(()) } else { Err(Error::UnknownSymbol(id)) }
}
