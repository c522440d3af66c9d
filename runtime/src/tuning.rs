//! Choices that tests force. None of them may change a result.

use std::fmt;
use std::sync::Arc;

use draupnir_cursors::{Backing, Merge};
use draupnir_storage::Disk;
use draupnir_storage::page_file::Volume;
use parking_lot::Mutex;

/// What a test forces. The default forces nothing.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// The backing of every data operator.
    pub forced: Option<Forced>,
    /// Whether each block goes to disk as soon as it is sealed.
    pub spill_everything: bool,
    /// Whether blocks, buffers and thresholds are tiny, so that small data takes the paths of large data.
    pub miniature: bool,
    /// Makes the planner see random sizes.
    pub seed: Option<u64>,
    /// Takes the scratch files, in place of a folder.
    pub disk: Option<Arc<dyn Disk>>,
    /// Takes the files of a database, whose folder is then only locked.
    pub volume: Option<Arc<dyn Volume>>,
    /// Whether a database maintains all that it can, however long that takes, and gives none of it up at an error.
    pub never_recomputes: bool,
    /// Counts some kinds of work, such as those that a resident dataflow does only once.
    pub counts: Option<Arc<Mutex<Counts>>>,
}

/// How often some costly things were done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The threads that were started.
    pub threads: usize,
    /// The flow graphs that were lowered to load, maintain or hand out views.
    pub graphs: usize,
    /// The queries that were planned.
    pub plans: usize,
    /// The compute operators that were compiled.
    pub operators: usize,
    /// The strata that ran ahead of their turn, to their end or to a pause.
    pub strata_ahead: usize,
}

impl Tuning {
    pub(crate) fn count(&self, change: impl FnOnce(&mut Counts)) {
        if let Some(counts) = &self.counts {
            change(&mut counts.lock());
        }
    }
}

/// Makes an empty backing from an arity and a merge.
type Factory = dyn Fn(usize, Merge) -> Box<dyn Backing> + Send + Sync;

/// A backing for all data operators. An adapter supplies the properties that it lacks.
#[derive(Clone)]
pub enum Forced {
    /// Morsels.
    Morsels,
    /// The hash table.
    Hash,
    /// The B-tree.
    Tree,
    /// A backing that the engine does not know.
    Custom(Arc<Factory>),
}

impl fmt::Debug for Forced {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Morsels => "Morsels",
            Self::Hash => "Hash",
            Self::Tree => "Tree",
            Self::Custom(_) => "Custom",
        })
    }
}
