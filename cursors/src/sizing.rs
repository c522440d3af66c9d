//! From the bytes that some work needs to the memory budget that a user has to give for it.

use std::fmt;

/// How the limit on a run's data follows from the budget that the user gives.
#[derive(Clone, Copy, Debug)]
pub struct Sizing {
    /// The bytes of the budget that are not for data, whatever its size.
    pub fixed: usize,
    /// The budget that each byte of data, and each fixed one, takes.
    pub factor: f64,
    /// The largest budget that the limits of the process allow.
    pub most: usize,
}

/// A memory budget to name in a refusal. It displays in whole MiB, and says so if the process cannot have that much.
#[derive(Clone, Copy, Debug)]
pub struct Advice {
    bytes: usize,
    most: usize,
}

impl Default for Sizing {
    fn default() -> Self {
        Self { fixed: 0, factor: 1.0, most: usize::MAX }
    }
}

impl Sizing {
    /// The budget under which data may take `limit` bytes.
    pub fn advise(&self, limit: usize) -> Advice {
        Advice { bytes: (limit.saturating_add(self.fixed) as f64 * self.factor).ceil() as usize, most: self.most }
    }
}

impl Advice {
    /// The budget.
    pub fn bytes(self) -> usize {
        self.bytes
    }
}

impl fmt::Display for Advice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} MiB", self.bytes.div_ceil(1 << 20))?;
        if self.bytes > self.most {
            write!(out, " (the limits of this process allow a budget of only {} MiB)", self.most >> 20)?;
        }
        Ok(())
    }
}
