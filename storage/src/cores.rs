//! The number of cores.

use std::sync::LazyLock;
use std::thread;

/// The cores that this process may use. The system is asked once, since that takes as long as a small run.
pub fn count() -> usize {
    static COUNT: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    *COUNT
}
