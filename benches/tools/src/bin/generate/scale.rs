//! How large a data set is, beside its usual size.

use std::io::{Error, Result};

/// A positive factor on the number of rows.
#[derive(Clone, Copy)]
pub struct Scale(f64);

impl Scale {
    pub fn parse(text: &str) -> Result<Self> {
        let factor = text.parse().ok().filter(|factor: &f64| factor.is_finite() && *factor > 0.0);
        factor.map(Self).ok_or_else(|| Error::other(format!("the scale {text} is not a positive number")))
    }

    /// `usual` scaled, but at least 16, which leaves every generator something to choose from.
    pub fn count(self, usual: u64) -> u64 {
        ((usual as f64 * self.0).round() as u64).max(16)
    }

    /// The side of a square whose area is scaled.
    pub fn side(self, usual: u64) -> u64 {
        ((usual as f64 * self.0.sqrt()).round() as u64).max(4)
    }

    /// The bits of an id, where the number of ids is scaled to the nearest power of two.
    pub fn bits(self, usual: u32) -> u32 {
        (f64::from(usual) + self.0.log2()).round().max(4.0) as u32
    }
}
