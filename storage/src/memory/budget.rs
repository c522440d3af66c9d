//! The one owner of all memory that grows with the data.
//!
//! A request that does not fit evicts pages until it does. It fails only when the rest is pinned, mutable or reserved.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use draupnir_cursors::{Advice, Error, Result, Sizing};

use super::eviction::Evictor;
use super::ledger::Ledger;
use super::overhead::OverheadGauge;
use super::page_group::EvictionOrder;
use super::staging::Staging;
use super::{Buffer, PageGroup, Reservation};
use crate::scratch::{Disk, ScratchPlace, ScratchSpace};

/// How to make a [`Budget`].
#[derive(Clone)]
pub struct BudgetOptions {
    /// The most bytes that are ever in memory at once.
    pub limit: usize,
    /// Where evicted pages go.
    pub disk: Arc<dyn Disk>,
    /// Keep no page in memory but for its pins, so that tests reach the disk with little data.
    pub spill_everything: bool,
}

/// A handle to a limited amount of memory, and to the scratch file that takes the overflow.
#[derive(Clone)]
pub struct Budget {
    pub(super) pool: Arc<MemoryPool>,
    state: Arc<ShareState>,
}

/// What each of the runs that share a budget has for itself.
#[derive(Default)]
struct ShareState {
    limit: usize,
    sizing: Sizing,
    switch: OnceLock<Arc<AtomicBool>>,
    is_stopped: AtomicBool,
    is_over: AtomicBool,
    /// For an attempt, the state of its run, and when it is given up.
    attempt: Option<(Arc<ShareState>, Instant)>,
}

impl ShareState {
    #[inline]
    fn must_stop(&self) -> bool {
        let is_set = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        let is_stopped = is_set(&self.is_stopped) || self.switch.get().is_some_and(|flag| is_set(flag));
        is_stopped && !is_set(&self.is_over)
            || self.attempt.as_ref().is_some_and(|(run, deadline)| self.must_stop_attempt(run, *deadline))
    }

    /// What an attempt has made outlives it, and still stops with the run.
    #[cold]
    fn must_stop_attempt(&self, run: &Self, deadline: Instant) -> bool {
        run.must_stop() || !self.is_over.load(Ordering::Relaxed) && Instant::now() >= deadline
    }
}

pub(super) struct MemoryPool {
    pub ledger: Arc<Ledger>,
    pub evictor: Evictor,
    pub scratch: ScratchSpace,
    pub staging: Staging,
    /// What the pages cost beside their bytes, but for those whose lists cannot spill.
    pub bookkeeping: AtomicUsize,
    /// The memory of the pages that are resident.
    pub page_bytes: AtomicUsize,
    spill_everything: bool,
}

impl MemoryPool {
    /// Stores some pages in the scratch file, compressed if that pays and there is a buffer to do it in.
    pub fn write(&self, pages: &[&[u8]]) -> Result<Vec<ScratchPlace>> {
        // A buffer that was made for nothing would look like room to be won, again and again.
        if pages.is_empty() {
            return Ok(Vec::new());
        }
        self.staging.lend(&self.ledger, self.scratch.is_slow(), |staging| self.scratch.write(pages, staging))
    }
}

impl Budget {
    /// Makes a budget. It maps no memory and opens no file until it must.
    pub fn new(options: BudgetOptions) -> Budget {
        let BudgetOptions { limit, disk, spill_everything } = options;
        let ledger = Arc::new(Ledger::new(limit));
        let evictor = Evictor::default();
        let scratch = ScratchSpace::new(disk, limit);
        let bookkeeping = AtomicUsize::new(0);
        let state = Arc::new(ShareState { limit, ..ShareState::default() });
        let pool = MemoryPool {
            ledger,
            evictor,
            scratch,
            staging: Staging::default(),
            bookkeeping,
            page_bytes: AtomicUsize::new(0),
            spill_everything,
        };
        Budget { pool: Arc::new(pool), state }
    }

    /// Evicts sooner than the limit demands, to leave room for the overhead of the process.
    ///
    /// If the process has a `bound` on what it has resident, and the system tells that, the overhead is measured. Otherwise a
    /// fixed reserve is kept.
    pub fn allow_for_overhead(&self, bound: Option<usize>) {
        let ledger = &self.pool.ledger;
        let gauge =
            || bound.and_then(OverheadGauge::of_process).unwrap_or_else(|| OverheadGauge::assumed(ledger.limit));
        ledger.gauge.get_or_init(gauge);
    }

    /// A handle for one of several runs, which sizes its work by a smaller limit and is stopped on its own.
    ///
    /// All draw on the same memory and evict each other's pages. They have room as long as their limits add up to this
    /// one.
    pub fn share(&self, limit: usize) -> Budget {
        self.sized(limit, self.state.sizing)
    }

    /// A [share](Self::share) whose refusals name budgets by another sizing.
    pub fn sized(&self, limit: usize, sizing: Sizing) -> Budget {
        Budget { pool: self.pool.clone(), state: Arc::new(ShareState { limit, sizing, ..ShareState::default() }) }
    }

    /// The budget that a user has to give for [`Self::limit`] to be `limit`.
    pub fn advise(&self, limit: usize) -> Advice {
        self.state.sizing.advise(limit)
    }

    /// A handle for a part of a run, which stops with the run or else at a deadline.
    pub fn attempt(&self, deadline: Instant) -> Budget {
        let attempt = Some((self.state.clone(), deadline));
        let state = ShareState { limit: self.limit(), sizing: self.state.sizing, attempt, ..ShareState::default() };
        Budget { pool: self.pool.clone(), state: Arc::new(state) }
    }

    /// Refuses every request once `flag` is set, so that all work that makes or reads blocks ends soon after.
    pub fn stop_on(&self, flag: Arc<AtomicBool>) {
        self.state.switch.get_or_init(|| flag);
    }

    /// Refuses every request from here on, so that all work that makes or reads blocks ends soon after.
    pub fn stop(&self) {
        self.state.is_stopped.store(true, Ordering::Relaxed);
    }

    /// Takes no more notice of [`stop_on`](Self::stop_on) or [`stop`](Self::stop), so that what a run has left can be
    /// read.
    pub fn ignore_stops(&self) {
        self.state.is_over.store(true, Ordering::Relaxed);
    }

    /// Fails if the run is to stop. Loops that ask for no memory call this now and then.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        if self.state.must_stop() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// The most bytes that are ever in memory at once, or the part of them that a [share](Self::share) can count on.
    #[inline]
    pub fn limit(&self) -> usize {
        self.state.limit
    }

    /// The bytes of all buffers, resident pages and reservations.
    pub fn used(&self) -> usize {
        self.pool.ledger.used()
    }

    /// The bytes that can be had with no eviction.
    pub fn free(&self) -> usize {
        self.pool.ledger.free().min(self.limit())
    }

    /// The part of [`used`](Self::used) that is reservations, bookkeeping and small buffers. Little of it can be
    /// evicted. A share is taken to have its proportion.
    pub fn charged(&self) -> usize {
        self.proportion(self.pool.ledger.charged.load(Ordering::Relaxed))
    }

    /// The part of [`used`](Self::used) that is not pages. A share is taken to have its proportion.
    pub(crate) fn beside_pages(&self) -> usize {
        self.proportion(self.used().saturating_sub(self.pool.page_bytes.load(Ordering::Relaxed)))
    }

    fn proportion(&self, all: usize) -> usize {
        if self.limit() == self.pool.ledger.limit {
            return all;
        }
        (all as u128 * self.limit() as u128 / self.pool.ledger.limit.max(1) as u128) as usize
    }

    /// The highest that [`used`](Self::used) has been.
    pub fn peak(&self) -> usize {
        self.pool.ledger.peak.load(Ordering::Relaxed)
    }

    /// The bytes written to the scratch file so far.
    pub fn bytes_written(&self) -> u64 {
        self.pool.scratch.bytes_written.load(Ordering::Relaxed)
    }

    /// The bytes of the pages that are in the scratch file now.
    pub fn bytes_on_disk(&self) -> usize {
        self.pool.scratch.bytes_taken()
    }

    /// The length of the scratch file, which never shrinks.
    pub fn peak_on_disk(&self) -> usize {
        self.pool.scratch.file_bytes()
    }

    /// The bytes read from the scratch file so far.
    pub fn bytes_read(&self) -> u64 {
        self.pool.scratch.bytes_read.load(Ordering::Relaxed)
    }

    /// Gives the system back the memory that was freed and kept for reuse, unless that is little.
    pub fn release_idle(&self) -> Result<()> {
        self.pool.ledger.purge_all()
    }

    /// Whether pages go to disk as soon as they are sealed.
    pub fn spills_everything(&self) -> bool {
        self.pool.spill_everything
    }

    /// Allocates `bytes` of unspecified contents, evicting pages as needed.
    #[inline]
    pub fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.buffer(bytes, false)
    }

    /// Allocates `bytes` of zeros, evicting pages as needed.
    #[inline]
    pub fn allocate_zeroed(&self, bytes: usize) -> Result<Buffer> {
        self.buffer(bytes, true)
    }

    /// Pays for `bytes` that the caller allocates elsewhere, evicting pages as needed.
    pub fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let mut reservation = Reservation::empty(self);
        reservation.grow(bytes)?;
        Ok(reservation)
    }

    /// Makes an empty page group.
    pub fn page_group(&self) -> PageGroup {
        PageGroup::new(self.clone(), EvictionOrder::NewestFirst)
    }

    /// Makes a page group that evicts its oldest pages first, for readers that come back to a page soon or not at all.
    pub fn sliding_page_group(&self) -> PageGroup {
        PageGroup::new(self.clone(), EvictionOrder::OldestFirst)
    }

    pub(super) fn bookkeeping(&self) -> usize {
        self.pool.bookkeeping.load(Ordering::Relaxed)
    }

    pub(super) fn charge(&self, bytes: usize) -> Result<()> {
        self.with_room(bytes, || Ok(self.pool.ledger.charge(bytes)?.then_some(())))
    }

    fn buffer(&self, bytes: usize, zeroed: bool) -> Result<Buffer> {
        let ledger = &self.pool.ledger;
        self.with_room(Buffer::cost(ledger, bytes), || Buffer::try_new(ledger, bytes, zeroed))
    }

    /// Repeats an attempt to take `wanted` bytes, with evictions between, for as long as those get anywhere.
    #[inline]
    fn with_room<T>(&self, wanted: usize, attempt: impl Fn() -> Result<Option<T>>) -> Result<T> {
        let mut hopeful = wanted <= self.limit();
        loop {
            self.check_interrupt()?;
            let was_lowered = self.pool.ledger.is_lowered();
            if let Some(taken) = attempt()? {
                self.pool.ledger.note_allocation(wanted);
                return Ok(taken);
            }
            // A measurement only makes the budget evict. Whether a request fits must not depend on one.
            if !hopeful && !self.pool.ledger.lift_ceiling() && !was_lowered {
                let advice = self.advise(self.limit().saturating_add(wanted).saturating_mul(2));
                return Err(Error::Budget { wanted, advice });
            }
            hopeful = hopeful && self.pool.evictor.make_room(&self.pool, wanted)?;
        }
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Budget({} of {} bytes)", self.used(), self.limit())
    }
}
