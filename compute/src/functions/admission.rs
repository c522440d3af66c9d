//! Admission control, which keeps calls that each fit in the budget from failing because they run at once.
//!
//! The calls of a run share a part of the budget. A call that finds too little left waits for its turn to be the one large
//! call, which waits for no other.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use draupnir_cursors::Result;
use draupnir_storage::Budget;
use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

/// The part of the budget that all calls but the large one have together.
const COMMON_SHARE: usize = 8;

/// How long a call waits between two looks at whether to stop: less than a person notices.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct Admission {
    /// The bytes of the common share that no call has.
    left: AtomicUsize,
    /// A thread may take it again, for a call on what the large one emits.
    large: ReentrantMutex<()>,
}

/// What one call has been admitted with.
pub(super) struct Claim<'a> {
    admission: &'a Admission,
    budget: &'a Budget,
    bytes: usize,
    turn: Option<ReentrantMutexGuard<'a, ()>>,
}

impl Admission {
    pub fn new(budget: &Budget) -> Self {
        Self { left: (budget.limit() / COMMON_SHARE).into(), large: ReentrantMutex::new(()) }
    }
}

impl<'a> Claim<'a> {
    pub fn new(admission: &'a Admission, budget: &'a Budget) -> Self {
        Self { admission, budget, bytes: 0, turn: None }
    }

    /// Returns when the call may hold so many bytes.
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let more = bytes.saturating_sub(self.bytes);
        if more == 0 || self.turn.is_some() {
            return Ok(());
        }
        if self.admission.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(more)).is_ok()
        {
            self.bytes = bytes;
            return Ok(());
        }
        let turn = loop {
            match self.admission.large.try_lock_for(POLL_INTERVAL) {
                Some(turn) => break turn,
                None => self.budget.check_interrupt()?,
            }
        };
        self.release();
        self.turn = Some(turn);
        Ok(())
    }

    pub fn release(&mut self) {
        if self.bytes > 0 {
            self.admission.left.fetch_add(std::mem::take(&mut self.bytes), Ordering::Relaxed);
        }
        self.turn = None;
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
