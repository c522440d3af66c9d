//! From strings to ids.
//!
//! A batch is hashed and grouped by shard, so that each lock is taken once and the cache misses of a shard's strings
//! overlap. The hashes wait in the caller's ids and the order is on the stack, so nothing is allocated.

use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::{Error, Result, Word};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use super::shard::{Shard, Tagged};
use super::table::tag_of;
use super::{GROUP, PROVISIONAL, SHARDS, Symbols, group_by_shard, join_id, record, shard_of};

/// A longer batch is cut into parts that give each shard about one group, and whose strings stay in cache meanwhile.
const PART: usize = SHARDS * GROUP;

/// With fewer strings than this hardly any two share a shard, and grouping costs more than it saves.
const LEAST_GROUPED: usize = SHARDS / 2;

/// The room for the strings of a shard is prefetched so many shards ahead, of which about half have strings.
const SHARDS_AHEAD: usize = 6;

/// Other threads may take the room that a retry has made.
const RETRIES: usize = 4;

/// What to do with a string whose shard has spilled.
#[derive(Clone, Copy, PartialEq)]
enum WhenSpilled {
    LookUp,
    Defer,
}

impl Symbols {
    /// Replaces the content of `ids` with the id of each string, adding those that are new.
    ///
    /// A string longer than [`longest_string`](Self::longest_string) is an error.
    pub fn intern(&self, strings: &[&[u8]], ids: &mut Vec<Word>) -> Result<()> {
        let when_spilled = if self.defers.load(Relaxed) { WhenSpilled::Defer } else { WhenSpilled::LookUp };
        self.intern_batch(strings, ids, when_spilled)
    }

    /// Interns strings with ids that are final even while others are [deferred](Self::deferring).
    pub fn intern_now(&self, strings: &[&[u8]], ids: &mut Vec<Word>) -> Result<()> {
        self.intern_batch(strings, ids, WhenSpilled::LookUp)
    }

    /// The id of a string, if it has one.
    pub fn find(&self, string: &[u8]) -> Result<Option<Word>> {
        let hash = xxh3_64(string);
        let Some(guarded) = self.shard(shard_of(hash)) else { return Ok(None) };
        let index = guarded.lock.read().find(&self.context, (tag_of(hash), string))?;
        Ok(index.map(|index| join_id(index.into(), shard_of(hash))))
    }

    /// Makes [`intern`](Self::intern) defer on all threads while `work` runs.
    pub fn deferring<T>(&self, work: impl FnOnce() -> T) -> T {
        self.defers.store(true, Relaxed);
        let result = work();
        self.defers.store(false, Relaxed);
        result
    }

    /// Whether [`intern_deferred`](Self::intern_deferred) may by now give a provisional id.
    pub fn would_defer(&self) -> bool {
        self.spilled() && !self.is_shared.load(Relaxed)
    }

    /// Interns strings with no look-up on disk. A string of a spilled shard gets a provisional id,
    /// with the top bit set, which means nothing until [`settle`](Self::settle) gives the means to replace it.
    pub fn intern_deferred(&self, strings: &[&[u8]], ids: &mut Vec<Word>) -> Result<()> {
        self.context.set_in_use(false);
        self.intern_batch(strings, ids, WhenSpilled::Defer)
    }

    fn intern_batch(&self, strings: &[&[u8]], ids: &mut Vec<Word>, when_spilled: WhenSpilled) -> Result<()> {
        ids.resize(strings.len(), 0);
        for (strings, ids) in strings.chunks(PART).zip(ids.chunks_mut(PART)) {
            let mut outcome = self.intern_part(strings, ids, when_spilled);
            for _ in 0..RETRIES {
                // The rest of the job has left less than the dictionary's share.
                let Err(Error::Budget { .. }) = outcome else { break };
                outcome = self.shrink().and_then(|()| self.intern_part(strings, ids, when_spilled));
            }
            outcome?;
            self.context.stock.refill()?;
        }
        Ok(())
    }

    fn intern_part(&self, strings: &[&[u8]], ids: &mut [Word], when_spilled: WhenSpilled) -> Result<()> {
        let longest = self.longest_string();
        let mut seen = self.longest_seen();
        for (string, hash) in strings.iter().zip(ids.iter_mut()) {
            if string.len() > longest {
                return Err(self.too_long("a symbol", string.len()));
            }
            if string.len() > seen {
                seen = string.len().max(self.longest_seen.fetch_max(string.len(), Relaxed));
            }
            *hash = xxh3_64(string);
        }
        if strings.len() >= LEAST_GROUPED {
            return self.intern_grouped(strings, ids, when_spilled);
        }
        for (string, word) in strings.iter().zip(ids) {
            let number = shard_of(*word);
            let tagged = (tag_of(*word), *string);
            let guarded = self.shard_or_new(number)?;
            let id_in = |shard: &mut Shard| self.id_in(shard, number, tagged, when_spilled);
            *word = self.change(guarded, &mut guarded.lock.write(), id_in)?;
            self.keep_within_share()?;
        }
        Ok(())
    }

    /// Replaces the hashes in `words` with ids.
    #[inline(never)]
    fn intern_grouped(&self, strings: &[&[u8]], words: &mut [Word], when_spilled: WhenSpilled) -> Result<()> {
        // Few strings share a shard, and so have no group in which their cache misses would overlap.
        let is_sparse = words.len() <= PART / 4;
        for &hash in words.iter().filter(|_| is_sparse) {
            self.shard(shard_of(hash)).into_iter().for_each(|guarded| guarded.hint.prefetch_slot(tag_of(hash)));
        }
        let mut order = [0; PART];
        let starts = group_by_shard(words, &mut order);
        // Threads start at different shards and put off the busy ones, so that they do not queue behind each other.
        let first = shard_of(words[0]);
        let mut busy = SmallVec::<[usize; GROUP]>::new();
        let mut visit = |number: usize, wait: bool| {
            let later = (number + SHARDS_AHEAD) % SHARDS;
            if let (Some(guarded), own @ [_, ..]) = (self.shard(later), &order[starts[later]..starts[later + 1]]) {
                guarded.hint.prefetch_gap(own.len() * record::size(strings[own[0] as usize]));
            }
            let positions = &order[starts[number]..starts[number + 1]];
            if positions.is_empty() {
                return Ok(true);
            }
            let guarded = self.shard_or_new(number)?;
            let missing;
            let (mut shard, positions) = match guarded.lock.try_write() {
                Some(shard) => (shard, positions),
                None if !wait => return Ok(false),
                // A shard is busy twice if its strings are frequent. Threads then find those side by side, as readers.
                None => {
                    missing = self.find_group(&guarded.lock.read(), number, strings, words, positions)?;
                    if missing.is_empty() {
                        return Ok(true);
                    }
                    (guarded.lock.write(), &missing[..])
                }
            };
            self.change(guarded, &mut shard, |shard| {
                let mut groups = positions.chunks(2 * GROUP);
                groups.try_for_each(|group| self.intern_group(shard, number, strings, words, group, when_spilled))
            })?;
            drop(shard);
            self.keep_within_share().map(|()| true)
        };
        for number in (first..SHARDS).chain(0..first) {
            if !visit(number, false)? {
                busy.push(number);
            }
        }
        busy.into_iter().try_for_each(|number| visit(number, true).map(drop))
    }

    /// Replaces the hashes of those strings with ids that a shard has in memory, and gives the positions of the others.
    #[cold]
    fn find_group(
        &self,
        shard: &Shard,
        number: usize,
        strings: &[&[u8]],
        words: &mut [Word],
        positions: &[u32],
    ) -> Result<Vec<u32>> {
        let mut missing = Vec::new();
        for &position in positions {
            let (word, string) = (&mut words[position as usize], strings[position as usize]);
            match if shard.spilled { None } else { shard.find(&self.context, (tag_of(*word), string))? } {
                Some(index) => *word = join_id(index.into(), number),
                None => missing.push(position),
            }
        }
        Ok(missing)
    }

    #[inline]
    fn intern_group(
        &self,
        shard: &mut Shard,
        number: usize,
        strings: &[&[u8]],
        words: &mut [Word],
        positions: &[u32],
        when_spilled: WhenSpilled,
    ) -> Result<()> {
        let tag = |&position: &u32| (tag_of(words[position as usize]), strings[position as usize]);
        let group: SmallVec<[Tagged; 2 * GROUP]> = positions.iter().map(tag).collect();
        shard.prefetch(&group);
        let mut id = 0;
        for (place, &position) in positions.iter().enumerate() {
            // A column that is sorted or skewed repeats its strings, and each repeat would be a pending record.
            if place == 0 || group[place] != group[place - 1] {
                id = self.id_in(shard, number, group[place], when_spilled)?;
            }
            words[position as usize] = id;
        }
        Ok(())
    }

    #[inline]
    fn id_in(&self, shard: &mut Shard, number: usize, tagged: Tagged, when_spilled: WhenSpilled) -> Result<Word> {
        if shard.spilled && when_spilled == WhenSpilled::Defer && !self.is_shared.load(Relaxed) {
            Ok(PROVISIONAL | join_id(shard.pending.push(&self.context, tagged.0, tagged.1)?, number))
        } else {
            Ok(join_id(shard.intern(&self.context, tagged)?.into(), number))
        }
    }
}
