//! Picks the backing of a data operator from its readers' properties, its size and the budget.
//!
//! This is the only place that names the backings.

use draupnir_cursors::{Adapter, Backing, Merge, Property};
use draupnir_planner::Promise;
use draupnir_storage::{HashTable, Memtable, Morsels, Tree, Workspace};

use crate::tuning::Forced;

/// A backing, by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Morsels,
    /// On this many leading columns.
    Hash(usize),
    Tree,
}

/// What is asked of a data operator.
pub struct Demand<'a> {
    /// The number of its columns.
    pub arity: usize,
    /// How it coalesces, if it must.
    pub merge: Option<Merge>,
    /// The properties that its readers need. A data operator that receives a flow has none yet.
    pub properties: &'a [Property],
    /// Whether it will stay in memory while it is probed.
    pub fits: bool,
}

impl Demand<'_> {
    fn keys(&self) -> impl Iterator<Item = usize> {
        self.properties
            .iter()
            .filter_map(|property| if let Property::Clustered(key) = property { Some(*key) } else { None })
    }

    pub(crate) fn choose(&self) -> Choice {
        let sorted = self.properties.iter().any(|property| matches!(property, Property::Sorted(_)));
        match self.keys().min() {
            _ if self.merge.is_none() => Choice::Morsels,
            // The tree finds one column through its directories, and a second in a set, but searches for any more.
            // A flow on disk is probed in order, which the rows of a join are far more often in than hashes are.
            Some(key)
                if key >= 2 && self.arity >= 3 && self.keys().all(|other| other == key) && !sorted && self.fits =>
            {
                Choice::Hash(key)
            }
            _ => Choice::Tree,
        }
    }

    /// Like [`Self::build`], for rows that come round by round, and have done so for some `rounds` already.
    pub(crate) fn build_for_rounds(
        &self,
        workspace: &Workspace,
        forced: Option<&Forced>,
        rounds: usize,
    ) -> Box<dyn Backing> {
        match self.choose() {
            _ if forced.is_some() || self.merge != Some(Merge::Distinct) => self.build(workspace, forced),
            Choice::Hash(key_len) => Box::new(Memtable::new(workspace, self.arity, Some(key_len), rounds)),
            _ => Box::new(Memtable::new(workspace, self.arity.max(1), None, rounds)),
        }
    }

    /// An empty backing that meets the demand, through an adapter if the one that is forced cannot.
    pub fn build(&self, workspace: &Workspace, forced: Option<&Forced>) -> Box<dyn Backing> {
        // A flow of no columns is stored as one of zeros.
        let arity = self.arity.max(1);
        let merge = self.merge.unwrap_or(Merge::Distinct);
        let standard = |choice| -> Box<dyn Backing> {
            match choice {
                Choice::Morsels => Box::new(Morsels::new(workspace, arity)),
                Choice::Hash(key_len) => Box::new(HashTable::new(workspace, arity, key_len, merge)),
                Choice::Tree => Box::new(Tree::new(workspace, arity, merge)),
            }
        };
        let backing = match forced {
            None => standard(self.choose()),
            Some(Forced::Morsels) => standard(Choice::Morsels),
            Some(Forced::Hash) => {
                standard(Choice::Hash(self.keys().min().unwrap_or(arity - 1).min(merge.key_len(arity))))
            }
            Some(Forced::Tree) => standard(Choice::Tree),
            Some(Forced::Custom(factory)) => factory(arity, merge),
        };
        let mut properties = self.properties.iter().copied().chain(self.merge.map(|_| Property::Coalesced));
        if properties.all(|property| backing.serves(property)) {
            return backing;
        }
        Box::new(Adapter::new(arity, backing, standard(Choice::Tree)))
    }
}

impl Choice {
    pub fn name(self) -> &'static str {
        match self {
            Self::Morsels => "morsels",
            Self::Hash(_) => "hash",
            Self::Tree => "B-tree",
        }
    }

    pub fn promise(self) -> Promise {
        match self {
            Self::Morsels => Promise::Nothing,
            Self::Hash(key_len) => Promise::Clustered(key_len),
            Self::Tree => Promise::Sorted,
        }
    }
}

/// What the cursors of any backing promise.
pub(super) fn promise_of(backing: &dyn Backing, arity: usize) -> Promise {
    let least_key = (0..=arity).find(|&key_len| backing.serves(Property::Clustered(key_len)));
    match least_key.filter(|_| backing.serves(Property::Coalesced)) {
        Some(0) if backing.serves(Property::Sorted(arity)) => Promise::Sorted,
        Some(key_len) => Promise::Clustered(key_len),
        None => Promise::Nothing,
    }
}

/// The bytes of data operators that one compute operator may keep in memory, when `held` of `limit` cannot leave it.
///
/// A third of the limit is the workers' scratch, and a sixth is left for the blocks that pass through.
pub(crate) fn room(limit: usize, held: usize) -> usize {
    (limit / 2).saturating_sub(held).max(limit / 8)
}

/// Whether rows that have not been organised yet are likely to fit that room, beside others.
pub(crate) fn likely_fits(rows: f64, arity: usize, room: usize) -> bool {
    3.0 * rows * arity as f64 <= room as f64
}
