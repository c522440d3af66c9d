//! The pages of one data operator, which are evicted by one policy.
//!
//! A page group lists its resident pages in order of arrival and usually gives up the newest first: a scan that is
//! repeated then finds a fixed part of its pages in memory, where evicting the oldest would miss on every one.
//!
//! The pages of a list that has spilled have no records. A page group caches those that are read, by their places.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use draupnir_cursors::{Gauge, Result, Usage};
use parking_lot::Mutex;

use super::FilePlace;
use super::eviction::EvictionRank;
use super::page::{PageRecord, Victims};
use super::{Budget, Buffer, Page, Pin, Reservation};
use crate::scratch::ScratchPlace;

/// Pages that are on disk already cost no write to evict, so a page group with this fraction of the limit in them goes
/// first. With no such floor, a few pages in steady use would be read again and again while idle ones stayed.
const CLEAN_SHARE: usize = 4;

/// Page groups below this size rank alike, so that a tiny one is ranked only once.
const SMALLEST_SIZE_CLASS: usize = 64 << 10;

/// How many pages are listed for the evictor under one lock.
const PAGES_PER_LOOK: usize = 32;

/// A holder of pins that it keeps only as a cache.
pub trait Release: Send + Sync {
    /// Drops the pins that are not in use.
    ///
    /// Any thread that asks the budget for memory may call this, even one that holds the holder's own lock. So it must
    /// use `try_lock`, and must not ask for memory itself.
    fn release(&self);
}

/// A handle to a group of evictable pages.
#[derive(Clone)]
pub struct PageGroup {
    pub(super) group: Arc<GroupRecord>,
}

/// Which of a page group's resident pages go first.
pub(super) enum EvictionOrder {
    NewestFirst,
    OldestFirst,
}

pub(super) struct GroupRecord {
    pub budget: Budget,
    order: EvictionOrder,
    pub counts: Counts,
    state: Mutex<GroupState>,
    /// Resident pages of spilled lists, by offset. A list takes its pages out before it frees their places.
    cache: Mutex<BTreeMap<usize, Page>>,
}

/// What can be read of a page group without its lock.
#[derive(Default)]
pub(super) struct Counts {
    /// The pages that are not in memory. A list that has spilled counts as one.
    pub absent: AtomicUsize,
    resident_bytes: AtomicUsize,
    pub stored_bytes: AtomicUsize,
}

#[derive(Default)]
struct GroupState {
    /// The greatest key goes first.
    resident: BTreeMap<u64, Weak<PageRecord>>,
    arrivals: u64,
    clean_bytes: usize,
    next_use: u32,
    holders: Vec<Weak<dyn Release>>,
    rank: Option<EvictionRank>,
}

/// A resident page's entry in its page group.
pub(super) struct Listing {
    key: u64,
    bytes: usize,
    clean: bool,
}

impl PageGroup {
    pub(super) fn new(budget: Budget, order: EvictionOrder) -> PageGroup {
        let group =
            GroupRecord { budget, order, counts: Counts::default(), state: Mutex::default(), cache: Mutex::default() };
        PageGroup { group: Arc::new(group) }
    }

    /// Seals a buffer as an immutable page that may be evicted.
    pub fn put(&self, mut buffer: Buffer) -> Result<Page> {
        self.put_from(&mut buffer)
    }

    /// Seals a buffer as a page and leaves an empty buffer. A failure leaves the bytes with the caller.
    pub fn put_from(&self, buffer: &mut Buffer) -> Result<Page> {
        self.put_paid(buffer, &mut Reservation::empty(self.budget()))
    }

    /// Seals a buffer as [`put_from`](Self::put_from) does. With [`Page::BOOKKEEPING`] in `paid` it needs no room.
    pub fn put_paid(&self, buffer: &mut Buffer, paid: &mut Reservation) -> Result<Page> {
        Page::seal(&self.group, buffer, 0, paid)
    }

    /// Seals a buffer as a page, which also pays for `beside` bytes that describe it.
    pub fn put_described(&self, mut buffer: Buffer, beside: usize) -> Result<Page> {
        Page::seal(&self.group, &mut buffer, beside, &mut Reservation::empty(self.budget()))
    }

    /// Adds a page of a database's file, which is read when it is first pinned, and pays for `beside` more bytes.
    pub(crate) fn put_absent(&self, file_place: FilePlace, beside: usize) -> Result<Page> {
        Page::absent(&self.group, file_place, beside)
    }

    /// Pins `len` bytes at a place that a spilled list owns.
    pub(super) fn pin_cached(&self, place: ScratchPlace, len: usize) -> Result<Pin> {
        // An empty page may have the offset of another.
        let cached = self.group.cache.lock().get(&place.offset).filter(|page| page.len() == len).cloned();
        if let Some(pin) = cached.and_then(|page| page.pin_if_resident()) {
            return Ok(pin);
        }
        let page = Page::cached(&self.group, place, len)?;
        let pin = page.pin()?;
        if !self.budget().spills_everything() {
            // A page that another thread has put there is dropped after the lock is released.
            let _replaced = self.group.cache.lock().insert(place.offset, page);
        }
        Ok(pin)
    }

    pub(super) fn forget_cached(&self, place: ScratchPlace) {
        self.group.forget_cached(place);
    }

    pub(super) fn clear_cache(&self) {
        let _cached = std::mem::take(&mut *self.group.cache.lock());
    }

    /// Counts the tree of a spilled list that `comes` or goes.
    pub(super) fn count_tree(&self, comes: bool) {
        let absent = &self.group.counts.absent;
        if comes {
            absent.fetch_add(1, Relaxed)
        } else {
            absent.fetch_sub(1, Relaxed)
        };
    }

    /// Counts bytes of a spilled list that `come` or go.
    pub(super) fn count_stored(&self, bytes: usize, come: bool) {
        let stored = &self.group.counts.stored_bytes;
        if come {
            stored.fetch_add(bytes, Relaxed)
        } else {
            stored.fetch_sub(bytes, Relaxed)
        };
    }

    /// Says how far off the next read is. The page group with the highest is evicted first; the default is 0.
    pub fn set_next_use(&self, next_use: u32) {
        self.group.update(|state| state.next_use = next_use);
    }

    /// Registers a holder of cached pins, to be called before each eviction from this page group for as long as it
    /// lives.
    pub(crate) fn on_pressure(&self, holder: Weak<dyn Release>) {
        self.group.update(|state| {
            if state.holders.len() == state.holders.capacity() {
                state.holders.retain(|holder| holder.strong_count() > 0);
                // Room for as many again keeps the cost of these sweeps constant per holder.
                state.holders.reserve(state.holders.len());
            }
            state.holders.push(holder);
        });
    }

    /// The memory that the page group's resident pages take.
    pub fn resident_bytes(&self) -> usize {
        self.group.counts.resident_bytes.load(Relaxed)
    }

    /// The bytes of the page group's pages in the scratch file.
    pub fn stored_bytes(&self) -> usize {
        self.group.counts.stored_bytes.load(Relaxed)
    }

    /// A gauge that tells what the pages take, and keeps none of them alive.
    pub fn gauge(&self) -> Weak<dyn Gauge> {
        Arc::<GroupRecord>::downgrade(&self.group)
    }

    /// Whether any of the page group's pages is now absent from memory.
    pub fn spilled(&self) -> bool {
        self.group.counts.absent.load(Relaxed) > 0
    }

    /// The budget that the page group belongs to.
    pub fn budget(&self) -> &Budget {
        &self.group.budget
    }
}

impl GroupRecord {
    pub fn forget_cached(&self, place: ScratchPlace) {
        // The page is dropped after the lock is released.
        let _cached = self.cache.lock().remove(&place.offset);
    }

    /// Lists a page that has come into memory. It is `clean` if it is on disk too.
    pub fn list(self: &Arc<Self>, page: Weak<PageRecord>, bytes: usize, clean: bool) -> Listing {
        self.update(|state| {
            state.arrivals += 1;
            let key = match self.order {
                EvictionOrder::NewestFirst => state.arrivals,
                EvictionOrder::OldestFirst => u64::MAX - state.arrivals,
            };
            state.resident.insert(key, page);
            state.clean_bytes += if clean { bytes } else { 0 };
            self.counts.resident_bytes.fetch_add(bytes, Relaxed);
            self.budget.pool.page_bytes.fetch_add(bytes, Relaxed);
            Listing { key, bytes, clean }
        })
    }

    /// Takes off the list a page that has left memory.
    pub fn unlist(self: &Arc<Self>, listing: &Listing) {
        self.update(|state| {
            state.resident.remove(&listing.key);
            state.clean_bytes -= if listing.clean { listing.bytes } else { 0 };
            self.counts.resident_bytes.fetch_sub(listing.bytes, Relaxed);
            self.budget.pool.page_bytes.fetch_sub(listing.bytes, Relaxed);
        });
    }

    /// Calls the holders of cached pins, and forgets the dead ones.
    pub fn release_pins(self: &Arc<Self>) {
        let holders = self.update(|state| {
            state.holders.retain(|holder| holder.strong_count() > 0);
            state.holders.clone()
        });
        holders.iter().filter_map(Weak::upgrade).for_each(|holder| holder.release());
    }

    /// Offers the resident pages as victims, in the page group's order, until there are `enough`.
    pub fn offer_pages(&self, victims: &mut Victims, enough: impl Fn(&Victims) -> bool) {
        let mut before = u64::MAX;
        loop {
            let state = self.state.lock();
            let next = state.resident.range(..before).rev().take(PAGES_PER_LOOK);
            let pages: Vec<_> = next.map(|(&key, page)| (key, page.clone())).collect();
            drop(state);
            if pages.is_empty() {
                return;
            }
            for (key, page) in pages {
                if enough(victims) {
                    return;
                }
                before = key;
                if let Some(page) = page.upgrade() {
                    victims.offer(page);
                }
            }
        }
    }

    /// Changes the state, and then the page group's rank if that no longer fits.
    fn update<T>(self: &Arc<Self>, change: impl FnOnce(&mut GroupState) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let has_pages = !state.resident.is_empty();
        let rank = (has_pages || !state.holders.is_empty()).then(|| EvictionRank {
            has_pages,
            next_use: state.next_use,
            cheap_to_evict: state.clean_bytes > self.budget.limit() / CLEAN_SHARE,
            size_class: self.counts.resident_bytes.load(Relaxed).max(SMALLEST_SIZE_CLASS / 2).ilog2(),
            address: Arc::as_ptr(self).addr(),
        });
        if rank != state.rank {
            self.budget.pool.evictor.rerank(state.rank, rank.map(|rank| (rank, Arc::downgrade(self))));
            state.rank = rank;
        }
        result
    }
}

impl Gauge for GroupRecord {
    fn usage(&self) -> Usage {
        Usage { memory: self.counts.resident_bytes.load(Relaxed), disk: self.counts.stored_bytes.load(Relaxed) }
    }
}

impl Drop for GroupRecord {
    fn drop(&mut self) {
        if let Some(rank) = self.state.get_mut().rank {
            self.budget.pool.evictor.rerank(Some(rank), None);
        }
    }
}
