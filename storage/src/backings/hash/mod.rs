//! The hash backing: radix partitions that split as they grow, each resident or spilled.
//!
//! The top bits of a key's hash pick a partition, which is about one block, and that block has a hash table of its keys
//! (see [`crate::block::buckets`]). A probe so takes one look to find its rows, however wide or sparse the key is.
//!
//! Each run has as many partitions as its size calls for, and they split when runs are merged into a larger one. The
//! rows of a partition are sorted, which drops duplicates and keeps a key's values as a set. A key with very many rows
//! makes a partition of several blocks, among which a probe searches by their first and last rows.
//!
//! Its lists of blocks never spill, so it is only for rows that are about as large as the budget at most.

mod build;
mod locate;

use std::sync::Arc;

use draupnir_cursors::{Cursor, Merge, Result};

use self::build::Partitioned;
use self::locate::Partitions;
use super::keyed::Keyed;
use super::layers::Structure;
use super::seek::Seeker;
use crate::Workspace;
use crate::block::Fragments;
use crate::run::{KnownRows, Run, RunBuilder};

/// Coalesced rows, clustered by one key. Rows that fold by a sum come in one commit.
pub type HashTable = Keyed<Partitions>;

impl HashTable {
    /// An empty table on the first `key_len` columns, none of which is folded.
    pub fn new(workspace: &Workspace, arity: usize, key_len: usize, merge: Merge) -> Self {
        Self::with_builder(RunBuilder { hashed_len: Some(key_len), ..RunBuilder::new(workspace, arity, merge) })
    }
}

impl Structure for Partitions {
    fn build(builder: &RunBuilder, fragments: Fragments, known: Option<KnownRows>) -> Result<Option<Run<Self>>> {
        build::run(builder, vec![vec![fragments.into_blocks()?]], known)
    }

    fn merge(builder: &RunBuilder, runs: Vec<Arc<Run<Self>>>) -> Result<Option<Run<Self>>> {
        let partitioned = |run: Arc<Run<Self>>| -> Partitioned {
            (0..run.directory.count()).map(|partition| run.blocks[run.directory.blocks(partition)].to_vec()).collect()
        };
        build::run(builder, runs.into_iter().map(partitioned).collect(), None)
    }

    fn cursor<'a>(seeker: Seeker<'a, Self>) -> Box<dyn Cursor + 'a> {
        Box::new(seeker)
    }
}
