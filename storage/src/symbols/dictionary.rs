//! The shards together, and the bound on the memory that they hold.
//!
//! A thread that writes holds one shard's lock at a time. Evictions never take one, so memory may be asked for under it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use draupnir_cursors::{Gauge, Result, Usage, Word};
use parking_lot::RwLock;

use super::context::ShardContext;
use super::hint::ShardHint;
use super::shard::Shard;
use super::{SHARDS, shard_of};
use crate::memory::{Budget, Reservation};

/// The dictionary keeps this fraction of the limit from eviction, and leaves the rest to the tuples that refer to it.
const SHARE: usize = 3;

/// A string is copied a few times on its way in and out, so one may be this fraction of the limit.
const LONGEST_STRING_SHARE: usize = 8;

/// Lengths are stored in 32 bits.
const LONGEST_STRING: usize = 1 << 30;

/// The bytes by which the size of a shard's strings is counted.
const TEXT_STEP: usize = 4096;

/// A dictionary that gives each distinct byte string a stable id, and takes all its memory from a [`Budget`].
pub struct Symbols {
    pub(super) context: ShardContext,
    shards: Box<[OnceLock<Box<LockedShard>>]>,
    /// The memory of all shards that cannot be evicted.
    held: AtomicUsize,
    text: AtomicUsize,
    pub(super) longest_seen: AtomicUsize,
    spilled: AtomicBool,
    pub(super) defers: AtomicBool,
    /// Whether it is that of a database, whose readers and writer use it at once. It then never defers.
    pub(super) is_shared: AtomicBool,
}

/// A shard behind its lock, on cache lines of its own.
#[repr(align(64))]
pub(super) struct LockedShard {
    pub lock: RwLock<Shard>,
    /// The shard's sizes after its last [change](Symbols::change), to be read without the lock.
    spillable: AtomicUsize,
    held: AtomicUsize,
    pub hint: ShardHint,
    _itself: Reservation,
}

impl Gauge for Symbols {
    fn usage(&self) -> Usage {
        let disk = self.context.page_group.stored_bytes() + self.context.pending_page_group.stored_bytes();
        Usage { memory: self.resident_bytes(), disk }
    }
}

impl Symbols {
    /// Makes an empty dictionary, which takes nothing from the budget yet.
    pub fn new(budget: &Budget) -> Symbols {
        Symbols {
            context: ShardContext::new(budget),
            shards: (0..SHARDS).map(|_| OnceLock::new()).collect(),
            held: AtomicUsize::new(0),
            text: AtomicUsize::new(0),
            longest_seen: AtomicUsize::new(0),
            spilled: AtomicBool::new(false),
            defers: AtomicBool::new(false),
            is_shared: AtomicBool::new(false),
        }
    }

    /// The length of the longest string that is accepted: an eighth of the budget, and at most 1 GiB.
    #[inline]
    pub fn longest_string(&self) -> usize {
        (self.context.budget.limit() / LONGEST_STRING_SHARE).min(LONGEST_STRING)
    }

    /// The error for `what`, a string of `bytes` that is longer than [`Self::longest_string`].
    #[cold]
    pub fn too_long(&self, what: &str, bytes: usize) -> draupnir_cursors::Error {
        let way_out = match bytes {
            ..=LONGEST_STRING => {
                format!("it needs a memory budget of {}", self.context.budget.advise(bytes * LONGEST_STRING_SHARE))
            }
            _ => "no memory budget allows more than 1 GiB".to_owned(),
        };
        let longest = self.longest_string();
        draupnir_cursors::Error::Limit(format!(
            "{what} of {bytes} bytes is too long for the limit of {longest}: {way_out}"
        ))
    }

    /// The shard of an id. The strings of one shard lie on disk in the order of their ids.
    #[inline]
    pub fn shard_number(id: Word) -> Word {
        shard_of(id) as Word
    }

    /// Whether it has no string.
    pub fn is_empty(&self) -> bool {
        self.shards().next().is_none()
    }

    /// The length of the longest string so far, for those who must reserve room for one.
    #[inline]
    pub fn longest_seen(&self) -> usize {
        self.longest_seen.load(Relaxed)
    }

    /// Whether any shard has spilled, so that look-ups in random order may read the disk.
    #[inline]
    pub fn spilled(&self) -> bool {
        self.spilled.load(Relaxed) || self.context.budget.spills_everything()
    }

    /// The size of all strings, in memory or not, to within a megabyte.
    pub fn text_bytes(&self) -> usize {
        self.text.load(Relaxed)
    }

    /// The memory that the dictionary takes now, evictable or not.
    pub fn resident_bytes(&self) -> usize {
        let ShardContext { stock, page_group, pending_page_group, .. } = &self.context;
        self.held_bytes() + stock.bytes() + page_group.resident_bytes() + pending_page_group.resident_bytes()
    }

    /// The part of [`resident_bytes`](Self::resident_bytes) that only [`shrink`](Self::shrink) makes evictable.
    pub fn held_bytes(&self) -> usize {
        self.held.load(Relaxed)
    }

    /// Spills every shard, and makes the dictionary's pages the first to be evicted until they are next read.
    pub fn shrink(&self) -> Result<()> {
        self.context.set_in_use(false);
        self.context.stock.clear();
        self.shards().try_for_each(|(_, guarded)| {
            self.change(guarded, &mut guarded.lock.write(), |shard| {
                self.spill(shard)?;
                shard.pending.flush()
            })
        })
    }

    /// The shards that exist, with their numbers.
    pub(super) fn shards(&self) -> impl Iterator<Item = (usize, &LockedShard)> {
        (0..SHARDS).filter_map(|number| Some((number, self.shard(number)?)))
    }

    #[inline]
    pub(super) fn shard(&self, number: usize) -> Option<&LockedShard> {
        self.shards[number].get().map(|guarded| &**guarded)
    }

    #[inline]
    pub(super) fn shard_or_new(&self, number: usize) -> Result<&LockedShard> {
        if let Some(guarded) = self.shard(number) {
            return Ok(guarded);
        }
        let itself = self.context.budget.reserve(size_of::<LockedShard>())?;
        Ok(self.shards[number].get_or_init(|| {
            let lock = RwLock::new(Shard::new(&self.context));
            let [spillable, held] = Default::default();
            Box::new(LockedShard { lock, spillable, held, hint: ShardHint::default(), _itself: itself })
        }))
    }

    /// Works on a locked shard, and then counts its memory, whether the work failed or not.
    #[inline]
    pub(super) fn change<T>(&self, guarded: &LockedShard, shard: &mut Shard, work: impl FnOnce(&mut Shard) -> T) -> T {
        let text_before = shard.store.total_bytes();
        let result = work(shard);
        guarded.hint.follow(shard);
        // Counting in steps keeps threads off this one cache line.
        let steps = shard.store.total_bytes() / TEXT_STEP - text_before / TEXT_STEP;
        if steps > 0 {
            self.text.fetch_add(steps * TEXT_STEP, Relaxed);
        }
        let spillable = shard.spillable_bytes();
        let held = spillable + shard.pending.footprint();
        let held_before = guarded.held.load(Relaxed);
        guarded.spillable.store(spillable, Relaxed);
        if held != held_before {
            guarded.held.store(held, Relaxed);
            self.held.fetch_add(held.wrapping_sub(held_before), Relaxed);
        }
        result
    }

    /// Spills the largest shards until the dictionary is within its share. The caller must hold no shard's lock.
    #[inline]
    pub(super) fn keep_within_share(&self) -> Result<()> {
        let budget = &self.context.budget;
        // A reader may have reserved half of a small budget, and the sinks still need some of the rest. With less than
        // half of its share, though, it would spill so often that the descriptions of its runs fill the budget.
        let most = budget.limit() / SHARE;
        let least = budget.limit() / SHARE / 2;
        let spare = (budget.limit() - least).saturating_sub(budget.charged());
        let share = if budget.spills_everything() { 0 } else { spare.clamp(least, most) };
        while self.held_bytes() > share {
            let sizes = self.shards().map(|(_, guarded)| (guarded.spillable.load(Relaxed), guarded));
            let Some((1.., largest)) = sizes.max_by_key(|&(size, _)| size) else { break };
            let mut shard = largest.lock.write();
            // Another thread may have made room while this one waited for the lock.
            if self.held_bytes() > share {
                self.change(largest, &mut shard, |shard| self.spill(shard))?;
            }
        }
        Ok(())
    }

    pub(super) fn spill(&self, shard: &mut Shard) -> Result<()> {
        self.spilled.store(true, Relaxed);
        shard.spill(&self.context)
    }
}
