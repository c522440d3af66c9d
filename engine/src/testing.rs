//! Lets tests force the paths that a run would otherwise choose for itself. No stable API.

use crate::Options;
pub use crate::tuning::{Forced, Tuning};

/// The options, with some choices forced.
pub fn tune(mut options: Options, tuning: Tuning) -> Options {
    options.tuning = tuning;
    options
}
