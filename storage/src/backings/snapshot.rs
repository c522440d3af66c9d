//! From a backing to a [`Frozen`] set and back, so that no other crate knows which structure holds the rows.

use std::any::Any;

use draupnir_cursors::{Access, Backing, Batch, Merge, Morsel, Result, Sink, Version};

use super::{Frozen, Memtable, Tree};
use crate::{Page, Workspace};

impl Frozen {
    /// The rows of a closed backing. It shares the leaves of a B-tree, and copies from any other.
    pub fn of(workspace: &Workspace, backing: &dyn Backing, arity: usize) -> Result<Self> {
        let backing = (backing as &dyn Any).downcast_ref().and_then(Memtable::keyed).unwrap_or(backing);
        if let Some(tree) = (backing as &dyn Any).downcast_ref::<Tree>() {
            return tree.frozen();
        }
        Self::collect(workspace, arity, |sink| {
            let mut copy = |batch: &mut Batch| sink.push(&batch.leading(arity), batch.len);
            backing.cursor(Version::All, Access::Paged)?.scan(Morsel::WHOLE, arity, &mut Batch::new(arity), &mut copy)
        })
    }

    /// The rows that `fill` pushes.
    pub fn collect(
        workspace: &Workspace,
        arity: usize,
        fill: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<Self> {
        let tree = Tree::new(workspace, arity, Merge::Distinct);
        let mut sink = tree.sink_of_new_rows()?;
        fill(sink.as_mut())?;
        sink.finish()?;
        tree.freeze()
    }

    /// A `Sorted` backing that starts with these rows, and perhaps with a sample of them. What it takes later, they do
    /// not.
    pub fn backing(&self, workspace: &Workspace, sample: Option<Page>) -> Result<Box<dyn Backing>> {
        Ok(Box::new(Tree::over(workspace, self, sample)?))
    }
}
