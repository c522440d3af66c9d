//! All that a database holds at one moment.

use std::sync::Arc;
use std::time::Duration;

use draupnir_ir::RelationId;
use draupnir_planner::stored::{Role, Slot};
use draupnir_storage::page_file::{PageFile, Place, Root};
use draupnir_storage::{Budget, Frozen, Symbols};

use super::Design;
use crate::table::Table;

/// Cloning it copies no row.
#[derive(Clone)]
pub(crate) struct State {
    pub design: Arc<Design>,
    /// It only grows, so states share it.
    pub(super) symbols: Arc<Symbols>,
    /// An entry for each relation of the model.
    pub(super) entries: Vec<Entry>,
    /// The bytes of the dictionary and the rows that refer to it, when it last had nothing but what they need.
    pub(super) swept: Option<(u64, u64)>,
    /// Whether it has only what its first evaluation gave it, so that replacing it loses no update.
    pub(super) is_pristine: bool,
    /// Whether an earlier release has derived its rows, by rules that may mean something else today.
    pub(super) is_outdated: bool,
    /// The commit that it is, or that it was made from.
    pub(super) commit: Option<Commit>,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    /// None if it is not stored, or is yet to be computed.
    pub table: Option<Table>,
    /// Each row of a recursion with its rank, or each key of a partial relation with the time when it was asked for.
    pub ranks: Option<Table>,
    /// Above all those of its unit.
    pub clock: u64,
    /// What its unit took to compute from scratch.
    pub cost: Duration,
}

#[derive(Clone)]
pub(super) struct Commit {
    pub page_file: Arc<PageFile>,
    pub root: Root,
    /// The page of the program, unless that has changed since.
    pub program: Option<Place>,
}

impl State {
    /// A state in which nothing is computed yet.
    pub fn blank(design: Arc<Design>, budget: &Budget) -> Self {
        let entries = vec![Entry::default(); design.model.program.relations.len()];
        let symbols = Arc::new(Symbols::new(budget));
        Self { design, symbols, entries, swept: None, is_pristine: true, is_outdated: false, commit: None }
    }

    pub(super) fn table(&self, relation: RelationId) -> Table {
        let columns = self.design.model.program.relations[relation].columns.len();
        self.entries[relation].table.clone().unwrap_or_else(|| Table::empty(columns))
    }

    pub(super) fn rows(&self, relation: RelationId) -> Frozen {
        self.table(relation).rows
    }

    pub(super) fn table_bytes(&self) -> u64 {
        self.entries.iter().flat_map(Entry::tables).map(Table::bytes).sum()
    }

    /// What a job finds in a slot if nothing has changed.
    pub(super) fn mount(&self, (relation, role): Slot) -> Option<Table> {
        match role {
            Role::Old | Role::New | Role::Growing => self.entries[relation].table.clone(),
            Role::Ranked => self.entries[relation].ranks.clone(),
            _ => None,
        }
    }
}

impl Entry {
    pub fn tables(&self) -> impl Iterator<Item = &Table> {
        self.table.iter().chain(&self.ranks)
    }
}
