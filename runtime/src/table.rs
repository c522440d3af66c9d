//! The rows of one relation between two epochs of a resident dataflow, in each order that its updates seek them in.

use draupnir_cursors::{BATCH, Result, Version};
use draupnir_planner::stored::Slot;
use draupnir_storage::{Frozen, Page, Workspace};

/// Enough to see a key that has a thousandth of the rows, and to count up to a million keys.
const SAMPLE_WORDS: usize = 4096;
const LEAST_SAMPLE_ROWS: usize = 1024;

/// The rows of a sample.
pub(crate) fn sample_rows(arity: usize) -> usize {
    (SAMPLE_WORDS / arity).max(LEAST_SAMPLE_ROWS)
}

/// A smaller one has a few blocks, which the planner can sample itself.
const LEAST_SAMPLED_ROWS: usize = 16 << 10;

/// The rows of one relation. It never changes, and is cheap to clone.
#[derive(Clone)]
pub struct Table {
    /// In the declared order. A relation with no columns has one of zeros.
    pub rows: Frozen,
    /// The rows in other orders of their columns.
    pub indexes: Vec<(Vec<usize>, Frozen)>,
    /// Some rows for the planner, and how many have changed since those were drawn.
    pub sample: Option<(Page, u64)>,
}

/// The tables that a job reads, by slot. None stands for one with no rows.
pub type Tables<'a> = &'a dyn Fn(Slot) -> Option<Table>;

/// What comes to a table, and what goes.
#[derive(Clone)]
pub struct Change {
    /// The rows that come.
    pub added: Frozen,
    /// The rows that go.
    pub removed: Frozen,
}

impl Change {
    /// What makes one set of rows into another.
    pub fn between(workspace: &Workspace, old: &Frozen, new: &Frozen) -> Result<Self> {
        Ok(Self { added: new.without(workspace, old)?, removed: old.without(workspace, new)? })
    }

    /// How many rows come or go.
    pub fn rows(&self) -> u64 {
        self.added.rows() + self.removed.rows()
    }
}

/// Does some work for a change of so many rows. Work for many has all workers to itself.
pub(crate) fn side_by_side<T: Send, U: Send>(
    workspace: &Workspace,
    rows: u64,
    items: Vec<T>,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    if (1..=BATCH as u64).contains(&rows) { workspace.map(items, work) } else { items.into_iter().map(work).collect() }
}

impl From<Frozen> for Table {
    fn from(rows: Frozen) -> Self {
        Self { rows, indexes: Vec::new(), sample: None }
    }
}

impl Table {
    /// A table with no rows.
    pub fn empty(columns: usize) -> Self {
        Frozen::empty(columns.max(1)).into()
    }

    /// A table of `rows` with a sample, and with the indexes that `like` has.
    pub fn of(workspace: &Workspace, rows: Frozen, like: Option<&Table>) -> Result<Self> {
        let mut table = Self::from(rows.recut(workspace)?).sampled(workspace)?;
        like.iter().flat_map(|it| &it.indexes).try_for_each(|(order, _)| table.add_index(workspace, order.clone()))?;
        Ok(table)
    }

    /// Keeps the rows in another order too, unless it has that.
    pub fn add_index(&mut self, workspace: &Workspace, order: Vec<usize>) -> Result<()> {
        if !order.is_sorted() && self.indexes.iter().all(|(other, _)| *other != order) {
            let rows = self.rows.projected(workspace, &order)?;
            self.indexes.push((order, rows));
        }
        Ok(())
    }

    /// The table after a change. It shares the leaves that the change does not touch.
    pub fn changed(&self, workspace: &Workspace, change: &Change) -> Result<Self> {
        let changed = |(order, rows): (Option<&Vec<usize>>, &Frozen)| {
            let in_order = |rows: &Frozen| order.map_or(Ok(rows.clone()), |order| rows.projected(workspace, order));
            rows.changed(workspace, &in_order(&change.added)?, &in_order(&change.removed)?)
        };
        let all = self.indexes.iter().map(|(order, rows)| (Some(order), rows)).chain([(None, &self.rows)]);
        let mut trees = side_by_side(workspace, change.rows(), all.collect(), changed)?;
        let rows = trees.swap_remove(self.indexes.len());
        let sample = self.sample.clone().map(|(page, changes)| (page, changes + change.rows()));
        let sample = sample.filter(|(_, changes)| *changes < rows.rows() / 4);
        Self { rows, indexes: self.indexes.iter().map(|(order, _)| order.clone()).zip(trees).collect(), sample }
            .sampled(workspace)
    }

    fn sampled(mut self, workspace: &Workspace) -> Result<Self> {
        if self.sample.is_none() && self.rows.rows() >= workspace.scaled(LEAST_SAMPLED_ROWS, 20) as u64 {
            let arity = self.rows.arity();
            let words = self.rows.backing(workspace, None)?.sample(Version::All, arity, sample_rows(arity))?;
            let mut buffer = workspace.budget().allocate(size_of_val(&words[..]))?;
            buffer.words_mut().copy_from_slice(&words);
            self.sample = Some((workspace.budget().page_group().put(buffer)?, 0));
        }
        Ok(self)
    }

    fn trees(&self) -> impl Iterator<Item = &Frozen> {
        [&self.rows].into_iter().chain(self.indexes.iter().map(|(_, rows)| rows))
    }

    /// What it takes in a file.
    pub fn bytes(&self) -> u64 {
        self.trees().map(Frozen::bytes).sum::<u64>() + self.sample.as_ref().map_or(0, |(page, _)| page.len() as u64)
    }

    /// Reads all its pages.
    pub fn verify(&self, workspace: &Workspace) -> Result<()> {
        self.trees().try_for_each(|rows| rows.verify(workspace))?;
        self.sample.iter().try_for_each(|(page, _)| page.pin().map(drop))
    }
}
