//! Immutable bytes that live in memory, on disk or in both.
//!
//! A page is written at most once and never leaves memory while it is pinned. A pin is a share in the page's buffer,
//! so a page is unpinned exactly when it holds the only share. An absent page still costs [`BOOKKEEPING`] bytes,
//! until the list that it is in spills.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Result;
use parking_lot::Mutex;

use super::FilePlace;
use super::budget::MemoryPool;
use super::page_group::{GroupRecord, Listing};
use super::{Budget, Buffer, PageGroup, Reservation};
use crate::scratch::ScratchPlace;

/// What a page takes beside its bytes: its record, with reference counts and `malloc`'s header, a handle to it, and
/// its entries in the maps of its page group.
pub(super) const BOOKKEEPING: usize = size_of::<PageRecord>() + 64;

/// A handle to sealed bytes, which may be evicted.
#[derive(Clone)]
pub struct Page {
    record: Arc<PageRecord>,
}

pub(super) struct PageRecord {
    group: Arc<GroupRecord>,
    len: usize,
    /// What is charged for its record, and for what its owner keeps beside it.
    bookkeeping: usize,
    /// Absent if the page goes to a place of its own in the scratch file.
    home: Option<Box<Home>>,
    state: Mutex<PageState>,
}

/// Keeps alive the owner of a place.
pub(super) type Keeper = Arc<dyn Send + Sync>;

/// A place of a page on disk that the page does not own.
enum Home {
    /// In the file of a database.
    File(FilePlace),
    /// In a list that has spilled.
    Lent { place: ScratchPlace, _keeper: Keeper },
    /// In a list that has spilled. The record is in the cache of its page group, and goes when its bytes are evicted.
    Cached(ScratchPlace),
}

/// At least one of the two copies exists, unless the page has a home.
struct PageState {
    resident: Option<(Arc<Buffer>, Listing)>,
    stored: Option<ScratchPlace>,
}

impl Page {
    /// The memory that a page takes beside its bytes.
    pub const BOOKKEEPING: usize = BOOKKEEPING;

    /// The page pays for `beside` more bytes. It takes what it can of its charge from `paid`.
    pub(super) fn seal(
        group: &Arc<GroupRecord>,
        buffer: &mut Buffer,
        beside: usize,
        paid: &mut Reservation,
    ) -> Result<Page> {
        let budget = &group.budget;
        paid.hand_over(BOOKKEEPING + beside)?;
        let record = PageRecord::new(group, buffer.len(), BOOKKEEPING + beside, None);
        let mut state = record.state.lock();
        if budget.spills_everything() {
            state.stored = budget.pool.write(&[buffer])?.pop();
            group.counts.stored_bytes.fetch_add(record.len, Relaxed);
            *buffer = Buffer::empty();
        } else {
            record.admit(&mut state, Arc::new(std::mem::take(buffer)));
        }
        drop(state);
        Ok(Page { record })
    }

    /// A page that is in the file of a database, and not yet in memory.
    pub(super) fn absent(group: &Arc<GroupRecord>, file_place: FilePlace, beside: usize) -> Result<Page> {
        Self::at_home(group, file_place.place.bytes() as usize, beside, Home::File(file_place))
    }

    /// A page that takes over a place in the scratch file, which its page group counts already.
    pub(super) fn stored(group: &PageGroup, place: ScratchPlace, len: usize, beside: usize) -> Result<Page> {
        group.budget().charge(BOOKKEEPING + beside)?;
        let record = PageRecord::new(&group.group, len, BOOKKEEPING + beside, None);
        record.state.lock().stored = Some(place);
        Ok(Page { record })
    }

    /// A page at a place in the scratch file that is not freed while the `keeper` lives.
    pub(super) fn lent(
        group: &PageGroup,
        place: ScratchPlace,
        len: usize,
        beside: usize,
        keeper: Keeper,
    ) -> Result<Page> {
        Self::at_home(&group.group, len, beside, Home::Lent { place, _keeper: keeper })
    }

    /// A page for the cache of a page group.
    pub(super) fn cached(group: &Arc<GroupRecord>, place: ScratchPlace, len: usize) -> Result<Page> {
        Self::at_home(group, len, 0, Home::Cached(place))
    }

    fn at_home(group: &Arc<GroupRecord>, len: usize, beside: usize, home: Home) -> Result<Page> {
        let bookkeeping = BOOKKEEPING + size_of::<Home>() + beside;
        group.budget.charge(bookkeeping)?;
        Ok(Page { record: PageRecord::new(group, len, bookkeeping, Some(Box::new(home))) })
    }

    pub(crate) fn file_place(&self) -> Option<&FilePlace> {
        if let Some(Home::File(file_place)) = self.record.home.as_deref() { Some(file_place) } else { None }
    }

    #[inline]
    pub(super) fn budget(&self) -> &Budget {
        &self.record.group.budget
    }

    pub(super) fn group(&self) -> PageGroup {
        PageGroup { group: self.record.group.clone() }
    }

    /// The place that it owns in the scratch file, if this is its only handle.
    pub(super) fn sole_place(&self) -> Option<ScratchPlace> {
        self.record.state.lock().stored.filter(|_| Arc::strong_count(&self.record) == 1)
    }

    /// Leaves its [sole place](Self::sole_place) to the caller. It must not be read afterwards.
    pub(super) fn give_up_place(&self) {
        self.record.state.lock().stored = None;
        self.record.group.counts.stored_bytes.fetch_sub(self.len(), Relaxed);
    }

    /// Reads the page from the file of its database, if it is in one, unless the work of `budget` is to stop.
    pub(crate) fn verify(&self, budget: &Budget) -> Result<()> {
        budget.check_interrupt()?;
        self.file_place().map_or(Ok(()), |at| at.file.read(at.place).map(drop))
    }

    /// Keeps the page in memory, reading it back first if it was evicted.
    pub fn pin(&self) -> Result<Pin> {
        if let Some(pin) = self.pin_if_resident() {
            return Ok(pin);
        }
        let budget = &self.record.group.budget;
        let mut buffer = budget.allocate(self.len())?;
        let place = self.record.scratch_place(&self.record.state.lock());
        let mut staging = budget.allocate(place.map_or(0, |place| place.compressed))?;
        // The read is under the lock, so that threads that miss on one page together read it once.
        let mut state = self.record.state.lock();
        match (&state.resident, self.record.scratch_place(&state), self.file_place()) {
            (Some((resident, _)), ..) => return Ok(Pin::new(resident.clone())),
            (None, Some(stored), _) => budget.pool.scratch.read(&stored, &mut buffer, &mut staging)?,
            (None, None, Some(file_place)) => file_place.file.fill(file_place.place, &mut buffer)?,
            (None, None, None) => unreachable!("a page leaves memory only once it is on disk"),
        }
        let buffer = Arc::new(buffer);
        if !budget.spills_everything() {
            self.record.admit(&mut state, buffer.clone());
        }
        Ok(Pin::new(buffer))
    }

    /// Hints that the page will soon be pinned. That takes no memory from the budget.
    pub fn read_ahead(&self) {
        let state = self.record.state.lock();
        if let Some(stored) = self.record.scratch_place(&state).filter(|_| state.resident.is_none()) {
            self.budget().pool.scratch.read_ahead(&stored, self.len());
        }
    }

    /// Pins the page only if that needs no read.
    pub fn pin_if_resident(&self) -> Option<Pin> {
        self.record.state.lock().resident.as_ref().map(|(buffer, _)| Pin::new(buffer.clone()))
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.record.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the page is in memory at this moment.
    #[cfg(test)]
    pub fn is_resident(&self) -> bool {
        self.record.state.lock().resident.is_some()
    }
}

impl PageRecord {
    /// The record of a page that is not in memory. Its bookkeeping has been charged.
    fn new(group: &Arc<GroupRecord>, len: usize, bookkeeping: usize, home: Option<Box<Home>>) -> Arc<Self> {
        group.counts.absent.fetch_add(1, Relaxed);
        if home.is_none() {
            group.budget.pool.bookkeeping.fetch_add(bookkeeping, Relaxed);
        }
        let state = Mutex::new(PageState { resident: None, stored: None });
        Arc::new(Self { group: group.clone(), len, bookkeeping, home, state })
    }

    fn scratch_place(&self, state: &PageState) -> Option<ScratchPlace> {
        match self.home.as_deref() {
            Some(Home::Lent { place, .. } | Home::Cached(place)) => Some(*place),
            _ => state.stored,
        }
    }

    fn is_on_disk(&self, state: &PageState) -> bool {
        state.stored.is_some() || self.home.is_some()
    }

    fn admit(self: &Arc<Self>, state: &mut PageState, buffer: Arc<Buffer>) {
        let listing = self.group.list(Arc::downgrade(self), buffer.footprint(), self.is_on_disk(state));
        state.resident = Some((buffer, listing));
        self.group.counts.absent.fetch_sub(1, Relaxed);
    }

    /// Drops the copy in memory if it is unpinned, and says whether it was. The page must be on disk.
    fn dismiss(&self, state: &mut PageState) -> bool {
        let Some((_, listing)) = state.resident.take_if(|(buffer, _)| Arc::strong_count(buffer) == 1) else {
            return false;
        };
        self.group.unlist(&listing);
        self.group.counts.absent.fetch_add(1, Relaxed);
        if let Some(Home::Cached(place)) = self.home.as_deref() {
            self.group.forget_cached(*place);
        }
        true
    }
}

impl Drop for PageRecord {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if let Some((_, listing)) = &state.resident {
            self.group.unlist(listing);
        } else {
            self.group.counts.absent.fetch_sub(1, Relaxed);
        }
        let budget = &self.group.budget.pool;
        if let Some(stored) = &state.stored {
            budget.scratch.free(stored, self.len);
            self.group.counts.stored_bytes.fetch_sub(self.len, Relaxed);
        }
        if self.home.is_none() {
            budget.bookkeeping.fetch_sub(self.bookkeeping, Relaxed);
        }
        budget.ledger.refund(self.bookkeeping);
    }
}

/// The pages that one eviction has chosen. Those that need a write are held by a pin, which keeps other evictions off.
#[derive(Default)]
pub(super) struct Victims {
    unwritten: Vec<(Arc<PageRecord>, Arc<Buffer>)>,
    bytes: usize,
    found_any: bool,
}

impl Victims {
    /// The memory that [`write_out`](Self::write_out) would free.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Whether any page that was offered could be evicted.
    pub fn found_any(&self) -> bool {
        self.found_any
    }

    /// Takes a page unless it is pinned. One that is on disk already leaves memory at once.
    pub fn offer(&mut self, page: Arc<PageRecord>) {
        let mut state = page.state.lock();
        if page.is_on_disk(&state) {
            self.found_any |= page.dismiss(&mut state);
        } else if let Some((buffer, _)) = &state.resident
            && Arc::strong_count(buffer) == 1
        {
            self.found_any = true;
            self.bytes += buffer.footprint();
            self.unwritten.push((page.clone(), buffer.clone()));
        }
    }

    /// Writes the pages, and drops from memory those that were not pinned meanwhile. On failure they all stay.
    pub fn write_out(mut self, pool: &MemoryPool) -> Result<()> {
        // Most page groups offer their newest first, and they will be read oldest first.
        self.unwritten.reverse();
        let contents: Vec<&[u8]> = self.unwritten.iter().map(|(_, buffer)| &buffer[..]).collect();
        let places = pool.write(&contents)?;
        for ((page, buffer), stored) in self.unwritten.into_iter().zip(places) {
            let mut state = page.state.lock();
            drop(buffer);
            state.stored = Some(stored);
            page.group.counts.stored_bytes.fetch_add(page.len, Relaxed);
            page.dismiss(&mut state);
        }
        Ok(())
    }
}

/// The bytes of a page, at an address that holds for as long as any clone lives, even if the page does not.
#[derive(Clone)]
pub struct Pin {
    /// A copy of the buffer's slice, so that readers stay off the cache line of the reference count.
    bytes: NonNull<[u8]>,
    buffer: Arc<Buffer>,
}

// SAFETY: a pin is an `Arc<Buffer>` and a pointer to the bytes of that buffer, which nobody changes.
unsafe impl Send for Pin {}
// SAFETY: a shared pin only lends bytes that nobody changes.
unsafe impl Sync for Pin {}

impl Pin {
    pub(super) fn new(buffer: Arc<Buffer>) -> Pin {
        Pin { bytes: NonNull::from(&buffer[..]), buffer }
    }

    /// The whole words among the bytes.
    #[inline]
    pub fn words(&self) -> &[u64] {
        self.buffer.words()
    }
}

impl Deref for Pin {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: our share keeps the buffer alive, and a shared buffer is never changed.
        unsafe { self.bytes.as_ref() }
    }
}
