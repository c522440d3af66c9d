//! The limit on what a program in a sandbox writes.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use draupnir_ir::report::Error;

/// The bytes that the outputs of one run may take together: files, databases and standard output.
#[derive(Debug)]
pub struct OutputQuota {
    limit: u64,
    spent: AtomicU64,
}

impl OutputQuota {
    pub fn new(limit: u64) -> Self {
        Self { limit, spent: AtomicU64::new(0) }
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Error> {
        if self.spent.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= self.limit {
            return Ok(());
        }
        Err(self.exhausted())
    }

    pub fn left(&self) -> u64 {
        self.limit.saturating_sub(self.spent.load(Relaxed))
    }

    pub fn exhausted(&self) -> Error {
        let limit = draupnir_cursors::show_bytes(self.limit);
        Error::out_of_disk(format!("the outputs have reached the sandbox's limit of {limit}"))
    }
}
