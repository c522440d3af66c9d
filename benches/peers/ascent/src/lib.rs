//! The workloads in Ascent, one binary each. The feature `parallel` chooses between Ascent's two back ends.

#[cfg(not(feature = "parallel"))]
pub use ascent::ascent as program;
#[cfg(feature = "parallel")]
pub use ascent::ascent_par as program;

/// A row of a lattice.
#[cfg(not(feature = "parallel"))]
pub fn lattice_row<T: Copy>(row: &T) -> T {
    *row
}

/// A row of a lattice, which the parallel back end keeps behind a lock.
#[cfg(feature = "parallel")]
pub fn lattice_row<T: Copy>(row: &std::sync::RwLock<T>) -> T {
    *row.read().expect("no rule panicked")
}
