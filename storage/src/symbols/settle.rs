//! Interning the pending strings, and replacing the provisional ids that stood for them.
//!
//! A worker loads the index of one shard, streams its pending strings through it and spills it again, so everything is read
//! once. The shard's older strings are read only if the pending ones prove to repeat them.
//! Together the workers hold at most half the limit. A shard that outgrows even all of that, which takes a dictionary
//! of about a hundred times the limit, is finished by look-ups in its evictable pages.
//!
//! What remains is a *map* for each shard: the 32-bit index of each pending string, by its number.

use std::ops::Range;

use crossbeam_queue::SegQueue;
use draupnir_cursors::{Error, Result, Word};
use smallvec::SmallVec;

use super::context::{IDLE, ShardContext, chunk_size};
use super::dictionary::LockedShard;
use super::pending::{PendingStrings, records};
use super::shard::{Shard, Tagged};
use super::{GROUP, PROVISIONAL, SHARDS, Symbols, index_of, join_id, shard_of};
use crate::memory::{Buffer, PageGroup, Pin, Spool};
use crate::parallel;

/// The fraction of the limit that reloaded shards, and those that never spilled, take together.
const SETTLING_SHARE: usize = 2;

/// The fraction of the limit that the patchers of all workers pin together.
const PATCHING_SHARE: usize = 8;

/// A patcher pins two chunks of each map, because rows go to and fro for a while as they pass from one to the next.
const PINS_PER_MAP: usize = 2;

/// The chunks of one shard lie far apart, so the system's own reading ahead misses them.
const CHUNKS_AHEAD: usize = 64;

/// A shard's index is loaded if it has at most so many strings for each that is pending. A look-up in its pages costs about as
/// much as loading so many slots.
const SLOTS_PER_PENDING: u64 = 16;

/// Its strings may then be pinned if it has at most so many for each that is pending, which keeps all reloads linear in the
/// strings. Otherwise look-ups read only the pages of the strings that they find.
const OLDER_PER_PENDING: u64 = 2;

/// They are pinned once an older string has been found for every so many chunks, since new strings read none of them.
const CHUNKS_PER_FOUND: usize = 4;

const ENTRY_BYTES: usize = size_of::<u32>();

/// The real ids of the strings that were pending.
pub struct Settled {
    maps: Vec<Option<IdMap>>,
    /// The base-2 logarithm of the entries in a chunk of a map.
    chunk_shift: u32,
}

struct IdMap {
    numbers: Range<u64>,
    chunks: Spool,
}

/// How one call of `settle` lays out its maps.
struct MapLayout {
    page_group: PageGroup,
    chunk_shift: u32,
}

impl Symbols {
    /// Interns all that [`intern_deferred`](Self::intern_deferred) left pending, or gives `None` if that is nothing.
    ///
    /// This runs at most `workers` tasks in the current rayon pool, and allows for as many patchers afterwards.
    /// After a failure the dictionary is intact, but the provisional ids are lost.
    pub fn settle(&self, workers: usize) -> Result<Option<Settled>> {
        let waiting: Vec<_> =
            self.shards().filter(|(_, shard)| !shard.lock.read().pending.numbers.is_empty()).collect();
        let Some((&(first_number, first), rest)) = waiting.split_first() else { return Ok(None) };
        let workers = workers.max(1);
        self.context.stock.clear();
        let budget = &self.context.budget;
        let room = self.make_room_to_settle(&waiting, workers)?;
        let chunk_bytes = chunk_size(budget.limit() / PATCHING_SHARE / SHARDS / PINS_PER_MAP / workers);
        let layout =
            MapLayout { page_group: budget.sliding_page_group(), chunk_shift: (chunk_bytes / ENTRY_BYTES).ilog2() };
        layout.page_group.set_next_use(IDLE);

        // Hashing makes shards alike, so the first shows how many fit side by side, with a margin for a growing table.
        let mut maps: Vec<_> = (0..SHARDS).map(|_| None).collect();
        maps[first_number] = Some(self.settle_shard(first, &layout, room)?);
        let typical = first.lock.read().reloaded_bytes() * 5 / 4 + 2 * self.context.chunk_bytes;
        let workers = workers.min(room / typical).max(1);
        let settled = SegQueue::new();
        parallel::share(workers, rest.len(), |tasks| {
            for (number, shard) in tasks.map(|task| rest[task]) {
                settled.push((number, self.settle_shard(shard, &layout, room / workers)?));
            }
            Ok::<_, Error>(())
        })?;
        settled.into_iter().for_each(|(number, map)| maps[number] = Some(map));
        self.context.set_in_use(false);
        layout.page_group.set_next_use(0);
        Ok(Some(Settled { maps, chunk_shift: layout.chunk_shift }))
    }

    /// Closes the open pending chunks, spills the other shards if the workers may need their memory, and says how much
    /// the workers have.
    fn make_room_to_settle(&self, waiting: &[(usize, &LockedShard)], workers: usize) -> Result<usize> {
        let mut largest = 0;
        for (_, guarded) in waiting {
            let mut shard = guarded.lock.write();
            self.change(guarded, &mut shard, |shard| shard.pending.flush())?;
            largest = largest.max(shard.reloaded_bytes() + shard.pending.bytes);
        }
        let room = || (self.context.budget.limit() / SETTLING_SHARE).saturating_sub(self.held_bytes());
        if largest.saturating_mul(workers) > room() {
            self.shrink()?;
        }
        Ok(room())
    }

    fn settle_shard(&self, guarded: &LockedShard, layout: &MapLayout, room: usize) -> Result<IdMap> {
        self.change(guarded, &mut guarded.lock.write(), |shard| {
            shard.pending.flush()?;
            let later = PendingStrings::new(&self.context, shard.pending.numbers.end);
            let pending = std::mem::replace(&mut shard.pending, later);
            let map = absorb(&self.context, shard, &pending, layout, room);
            drop(pending);
            let spilled = shard.spill(&self.context);
            map.and_then(|map| spilled.map(|()| map))
        })
    }
}

/// Interns a shard's pending strings, holding about `room` bytes at most.
fn absorb(
    context: &ShardContext,
    shard: &mut Shard,
    pending: &PendingStrings,
    layout: &MapLayout,
    room: usize,
) -> Result<IdMap> {
    let count = pending.numbers.end - pending.numbers.start;
    let older = shard.store.len() as u64;
    let mut may_pin = count * OLDER_PER_PENDING >= older && shard.reloaded_bytes() <= room;
    if older > 0 && count * SLOTS_PER_PENDING >= older && shard.index.loaded_bytes() <= room {
        if_room(context, shard, |shard| shard.index.load(context))?;
    }
    let mut found = 0;
    let mut chunks = crate::Spool::new(&layout.page_group);
    let mut open = Buffer::empty();
    let mut filled = 0;
    (0..CHUNKS_AHEAD).for_each(|number| pending.chunks.read_ahead(number));
    for number in 0..pending.chunks.len() {
        pending.chunks.read_ahead(number + CHUNKS_AHEAD);
        let chunk = with_spill(context, shard, |_| pending.chunks.read(number))?;
        let mut records = records(&chunk).peekable();
        while records.peek().is_some() {
            let group: SmallVec<[Tagged; GROUP]> = records.by_ref().take(GROUP).collect();
            shard.prefetch(&group);
            for &tagged in &group {
                let index = with_spill(context, shard, |shard| shard.intern(context, tagged))?;
                found += usize::from(u64::from(index) < older);
                if open.is_empty() {
                    open = with_spill(context, shard, |_| context.budget.allocate(ENTRY_BYTES << layout.chunk_shift))?;
                }
                open[filled..][..ENTRY_BYTES].copy_from_slice(&index.to_ne_bytes());
                filled += ENTRY_BYTES;
                if filled == open.len() {
                    with_spill(context, shard, |_| chunks.push(&mut open))?;
                    filled = 0;
                }
            }
        }
        // A shard that has spilled again has no room for them.
        if may_pin && shard.index.copy.is_some() && found * CHUNKS_PER_FOUND >= shard.store.sealed_chunks() {
            may_pin = false;
            if_room(context, shard, |shard| shard.store.pin_all())?;
        }
        if shard.spillable_bytes() > room {
            shard.spill(context)?;
        }
    }
    if filled > 0 {
        open.truncate(filled);
        with_spill(context, shard, |_| chunks.push(&mut open))?;
    }
    Ok(IdMap { numbers: pending.numbers.clone(), chunks })
}

/// Brings a part of a shard into memory, or spills the shard if the rest of the job has left no room for that.
fn if_room(context: &ShardContext, shard: &mut Shard, load: impl FnOnce(&mut Shard) -> Result<()>) -> Result<()> {
    match load(shard) {
        Err(Error::Budget { .. }) => shard.spill(context),
        result => result,
    }
}

/// Takes a step, and if the rest of the job has left no memory for it, spills the shard and takes it again.
#[inline]
fn with_spill<T>(
    context: &ShardContext,
    shard: &mut Shard,
    mut step: impl FnMut(&mut Shard) -> Result<T>,
) -> Result<T> {
    match step(shard) {
        Err(Error::Budget { .. }) => shard.spill(context).and_then(|()| step(shard)),
        result => result,
    }
}

impl Settled {
    /// Makes a patcher for one thread.
    pub fn patcher(&self) -> Patcher<'_> {
        Patcher { settled: self, pins: vec![None; SHARDS * PINS_PER_MAP] }
    }
}

/// Replaces provisional ids. If they come roughly in the order of loading, it reads the maps about once.
pub struct Patcher<'a> {
    settled: &'a Settled,
    /// For each shard, the last even and the last odd chunk of its map, with their numbers.
    pins: Vec<Option<(usize, Pin)>>,
}

impl Patcher<'_> {
    /// Makes each provisional id real. All the words must be symbols, since numbers use the top bit too.
    pub fn patch(&mut self, ids: &mut [Word]) -> Result<()> {
        for id in ids.iter_mut().filter(|id| **id & PROVISIONAL != 0) {
            *id = self.real_id(*id)?;
        }
        Ok(())
    }

    #[inline]
    fn real_id(&mut self, id: Word) -> Result<Word> {
        let shard = shard_of(id);
        let number = index_of(id ^ PROVISIONAL);
        let Some(map) = self.settled.maps[shard].as_ref().filter(|map| map.numbers.contains(&number)) else {
            return Err(Error::UnknownSymbol(id));
        };
        let position = (number - map.numbers.start) as usize;
        let shift = self.settled.chunk_shift;
        let chunk = position >> shift;
        let entry = position & ((1 << shift) - 1);
        let pin = match &mut self.pins[shard * PINS_PER_MAP + chunk % PINS_PER_MAP] {
            Some((pinned, pin)) if *pinned == chunk => pin,
            place => {
                map.chunks.read_ahead(chunk + 1);
                &mut place.insert((chunk, map.chunks.read(chunk)?)).1
            }
        };
        Ok(join_id(u32::from_ne_bytes(pin.as_chunks().0[entry]).into(), shard))
    }
}
