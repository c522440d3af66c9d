//! The workloads in crepe, one binary each. It has no aggregates, so `shortest` and `components` are missing.

/// The hasher of every relation. crepe's default, SipHash, is made to resist attacks and not to be fast.
pub type Hasher = rustc_hash::FxBuildHasher;
