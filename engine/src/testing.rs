//! Lets tests force the paths that a run would otherwise choose for itself. No stable API.

use crate::Options;
pub use draupnir_runtime::{Counts, Forced, Tuning};

/// The options, with some choices forced.
pub fn tune(mut options: Options, tuning: Tuning) -> Options {
    options.0.resources.tuning = tuning;
    options
}
