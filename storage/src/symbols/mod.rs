//! The dictionary of byte strings.
//!
//! Strings are spread over 256 shards by hash, and an id is a string's index in its shard times 256, plus the shard.
//! An id never changes. A shard has its strings in a [`store`], and finds them through a [`table`].
//!
//! The dictionary holds at most a third of the budget in memory that cannot be evicted. Past that the largest shard
//! *spills*: its strings become evictable pages, and its table a run of the [`index`]. Looking a string up there may
//! read the disk, so a loader instead leaves it [`pending`], and all such strings [`settle`] later, shard by shard.
//! Work that reads many strings in no order has them [fetched](mod@prefetch) first.

mod context;
mod dictionary;
mod few_ids;
mod hint;
mod index;
mod intern;
mod pending;
mod prefetch;
mod record;
mod resolve;
mod settle;
mod shard;
mod stock;
mod store;
mod stored;
mod strings;
mod table;
#[cfg(test)]
mod tests;
mod text_table;
mod window;

pub use dictionary::Symbols;
pub use few_ids::FewIds;
pub use prefetch::{FetchedTexts, OPAQUE, RequestSink, TextRequests};
pub use settle::{Patcher, Settled};
pub use strings::Strings;

use draupnir_cursors::{Word, prefetch};

/// Enough that 32 threads seldom meet, and that one shard of a dictionary 100 times the budget fits in memory.
const SHARDS: usize = 256;

/// How many look-ups are prefetched together: a few more than the cache misses that a core can have in flight.
const GROUP: usize = 32;

/// Marks an id that stands for a pending string.
const PROVISIONAL: Word = 1 << 63;

#[inline]
fn join_id(index: u64, shard: usize) -> Word {
    index * SHARDS as Word + shard as Word
}

/// The shard of an id or of a hash.
#[inline]
fn shard_of(word: Word) -> usize {
    word as usize % SHARDS
}

#[inline]
fn index_of(id: Word) -> u64 {
    id / SHARDS as Word
}

/// Sorts the positions of `words` by shard, stably, into `order`, and gives each shard's start and then the end.
fn group_by_shard(words: &[Word], order: &mut [u32]) -> [usize; SHARDS + 1] {
    let mut starts = [0; SHARDS + 1];
    words.iter().for_each(|&word| starts[shard_of(word) + 1] += 1);
    (0..SHARDS).for_each(|shard| starts[shard + 1] += starts[shard]);
    let mut next = starts;
    for (position, &word) in words.iter().enumerate() {
        order[next[shard_of(word)]] = position as u32;
        next[shard_of(word)] += 1;
    }
    starts
}
