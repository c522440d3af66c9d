//! All that a database holds at one moment.

use std::sync::Arc;

use draupnir_runtime::{Definition, Table, View, Views};
use draupnir_storage::page_file::{PageFile, Place, Root};

/// Cloning it copies no row.
#[derive(Clone)]
pub struct State {
    /// The relations.
    pub views: Views,
    /// The bytes of the dictionary and the rows that refer to it, when it last had nothing but what they need.
    pub(crate) swept: Option<(u64, u64)>,
    /// Whether it has only what its first evaluation gave it, so that replacing it loses no update.
    pub(crate) is_pristine: bool,
    /// Whether an earlier release has derived its rows, by rules that may mean something else today.
    pub(crate) is_outdated: bool,
    /// The commit that it is, or that it was made from.
    pub(crate) commit: Option<Commit>,
}

#[derive(Clone)]
pub(crate) struct Commit {
    pub page_file: Arc<PageFile>,
    pub root: Root,
    /// The page of the program, unless that has changed since.
    pub program: Option<Place>,
}

impl State {
    /// A state that has had no update and no commit.
    pub(crate) fn new(views: Views) -> Self {
        Self { views, swept: None, is_pristine: true, is_outdated: false, commit: None }
    }

    /// The state that follows this one, with other views.
    pub fn with_views(&self, views: Views) -> Self {
        let keeps_program = Arc::ptr_eq(&views.catalog, &self.views.catalog);
        let commit = self.commit.clone().map(|it| Commit { program: it.program.filter(|_| keeps_program), ..it });
        Self { views, commit, ..*self }
    }

    /// The program, as it was given.
    pub fn program(&self) -> &Definition {
        &self.views.catalog.program
    }

    pub(crate) fn table_bytes(&self) -> u64 {
        self.views.entries.iter().flat_map(View::tables).map(Table::bytes).sum()
    }
}
