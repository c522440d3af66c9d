//! Immutable bytes that live in memory, on disk or in both.
//!
//! A page is written at most once and never leaves memory while it is pinned. A pin is a share in the page's buffer,
//! so a page is unpinned exactly when it holds the only share. An absent page still costs [`BOOKKEEPING`] bytes.

use std::fmt;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_cursors::Result;
use parking_lot::Mutex;

use super::Home;
use super::page_group::{Listing, Stock};
use super::{Buffer, Reservation};
use crate::scratch::{Scratch, Stored};

/// What a page takes beside its bytes: its record, with reference counts and `malloc`'s header, a handle to it, and
/// its share of the records of free space in the scratch file.
pub(super) const BOOKKEEPING: usize = size_of::<Sealed>() + 64;

/// A handle to sealed bytes, which may be evicted.
#[derive(Clone)]
pub struct Page {
    sealed: Arc<Sealed>,
}

pub(super) struct Sealed {
    stock: Arc<Stock>,
    len: usize,
    /// What is charged for its record, and for what its owner keeps beside it.
    bookkeeping: usize,
    /// The page's place in the file of a database. Such a page never goes to the scratch file.
    home: Option<Box<Home>>,
    state: Mutex<State>,
}

/// At least one of the two copies exists, unless the page has a home.
struct State {
    resident: Option<(Arc<Buffer>, Listing)>,
    stored: Option<Stored>,
}

impl Page {
    /// The memory that a page takes beside its bytes.
    pub const BOOKKEEPING: usize = BOOKKEEPING;

    /// The page pays for `beside` more bytes. It takes what it can of its charge from `paid`.
    pub(super) fn seal(stock: &Arc<Stock>, buffer: &mut Buffer, beside: usize, paid: &mut Reservation) -> Result<Page> {
        let (budget, bookkeeping) = (&stock.budget, BOOKKEEPING + beside);
        paid.hand_over(bookkeeping)?;
        stock.absent.fetch_add(1, Relaxed);
        let state = Mutex::new(State { resident: None, stored: None });
        let sealed = Arc::new(Sealed { stock: stock.clone(), len: buffer.len(), bookkeeping, home: None, state });
        let mut state = sealed.state.lock();
        if budget.spills_everything() {
            state.stored = budget.shared.scratch.write(&[buffer])?.pop();
            stock.stored_bytes.fetch_add(sealed.len, Relaxed);
            *buffer = Buffer::empty();
        } else {
            sealed.admit(&mut state, Arc::new(std::mem::take(buffer)));
        }
        drop(state);
        Ok(Page { sealed })
    }

    /// A page that is in the file of a database, and not yet in memory.
    pub(super) fn absent(stock: &Arc<Stock>, home: Home, beside: usize) -> Result<Page> {
        let (len, bookkeeping) = (home.place.bytes() as usize, BOOKKEEPING + size_of::<Home>() + beside);
        stock.budget.charge(bookkeeping)?;
        stock.absent.fetch_add(1, Relaxed);
        let (home, state) = (Some(Box::new(home)), Mutex::new(State { resident: None, stored: None }));
        Ok(Page { sealed: Arc::new(Sealed { stock: stock.clone(), len, bookkeeping, home, state }) })
    }

    pub(crate) fn home(&self) -> Option<&Home> {
        self.sealed.home.as_deref()
    }

    /// Keeps the page in memory, reading it back first if it was evicted.
    pub fn pin(&self) -> Result<Pin> {
        if let Some(pin) = self.pin_if_resident() {
            return Ok(pin);
        }
        let budget = &self.sealed.stock.budget;
        let mut buffer = budget.allocate(self.len())?;
        // The read is under the lock, so that threads that miss on one page together read it once.
        let mut state = self.sealed.state.lock();
        match (&state.resident, &state.stored, self.home()) {
            (Some((resident, _)), ..) => return Ok(Pin::new(resident.clone())),
            (None, Some(stored), _) => budget.shared.scratch.read(stored, &mut buffer)?,
            (None, None, Some(home)) => home.file.fill(home.place, &mut buffer)?,
            (None, None, None) => unreachable!("a page leaves memory only once it is on disk"),
        }
        let buffer = Arc::new(buffer);
        if !budget.spills_everything() {
            self.sealed.admit(&mut state, buffer.clone());
        }
        Ok(Pin::new(buffer))
    }

    /// Hints that the page will soon be pinned. That takes no memory from the budget.
    pub fn read_ahead(&self) {
        if let State { resident: None, stored: Some(stored) } = &*self.sealed.state.lock() {
            self.sealed.stock.budget.shared.scratch.read_ahead(stored, self.len());
        }
    }

    /// Pins the page only if that needs no read.
    pub fn pin_if_resident(&self) -> Option<Pin> {
        self.sealed.state.lock().resident.as_ref().map(|(buffer, _)| Pin::new(buffer.clone()))
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.sealed.len
    }

    /// Whether there are no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the page is in memory at this moment.
    #[cfg(test)]
    pub fn is_resident(&self) -> bool {
        self.sealed.state.lock().resident.is_some()
    }
}

impl Sealed {
    fn is_on_disk(&self, state: &State) -> bool {
        state.stored.is_some() || self.home.is_some()
    }

    fn admit(self: &Arc<Self>, state: &mut State, buffer: Arc<Buffer>) {
        let listing = self.stock.list(Arc::downgrade(self), buffer.footprint(), self.is_on_disk(state));
        state.resident = Some((buffer, listing));
        self.stock.absent.fetch_sub(1, Relaxed);
    }

    /// Drops the copy in memory if it is unpinned, and says whether it was. The page must be on disk.
    fn dismiss(&self, state: &mut State) -> bool {
        let Some((_, listing)) = state.resident.take_if(|(buffer, _)| Arc::strong_count(buffer) == 1) else {
            return false;
        };
        self.stock.unlist(&listing);
        self.stock.absent.fetch_add(1, Relaxed);
        true
    }
}

impl Drop for Sealed {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if let Some((_, listing)) = &state.resident {
            self.stock.unlist(listing);
        } else {
            self.stock.absent.fetch_sub(1, Relaxed);
        }
        let budget = &self.stock.budget.shared;
        if let Some(stored) = &state.stored {
            budget.scratch.free(stored, self.len);
            self.stock.stored_bytes.fetch_sub(self.len, Relaxed);
        }
        budget.ledger.refund(self.bookkeeping);
    }
}

/// The pages that one eviction has chosen. Those that need a write are held by a pin, which keeps other evictions off.
#[derive(Default)]
pub(super) struct Victims {
    unwritten: Vec<(Arc<Sealed>, Arc<Buffer>)>,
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
    pub fn offer(&mut self, page: Arc<Sealed>) {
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
    pub fn write_out(mut self, scratch: &Scratch) -> Result<()> {
        // Most page groups offer their newest first, and they will be read oldest first.
        self.unwritten.reverse();
        let contents: Vec<&[u8]> = self.unwritten.iter().map(|(_, buffer)| &buffer[..]).collect();
        let places = scratch.write(&contents)?;
        for ((page, buffer), stored) in self.unwritten.into_iter().zip(places) {
            let mut state = page.state.lock();
            drop(buffer);
            state.stored = Some(stored);
            page.stock.stored_bytes.fetch_add(page.len, Relaxed);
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
// SAFETY: as above.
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

impl fmt::Debug for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Page({} bytes)", self.len())
    }
}

impl fmt::Debug for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Pin({} bytes)", self.len())
    }
}
