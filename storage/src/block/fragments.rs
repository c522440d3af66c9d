//! The fragments that wait for a commit. However many there are, they hold what one [`ListBag`] does.

use draupnir_cursors::{Merge, Result};

use super::{LeafList, LeafRef, LeafWords, Row};
use crate::memory::ListBag;

/// Lists of blocks. Those of a B-tree ascend.
pub struct Fragments {
    pub lists: ListBag<LeafRef>,
    merge: Merge,
}

impl Fragments {
    pub fn new(merge: Merge) -> Self {
        Self { lists: ListBag::default(), merge }
    }

    pub fn of(fragment: LeafList, merge: Merge) -> Result<Self> {
        let mut fragments = Self::new(merge);
        fragments.push(fragment).map(|()| fragments)
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    pub fn push(&mut self, fragment: LeafList) -> Result<()> {
        self.lists.push(fragment, joins(self.merge))
    }

    pub fn append(&mut self, other: Self) -> Result<()> {
        self.lists.append(other.lists, joins(self.merge))
    }

    /// Brings the blocks of all fragments into one list in memory.
    pub fn into_blocks(mut self) -> Result<Vec<LeafRef>> {
        let mut blocks = Vec::new();
        while let Some(fragment) = self.lists.pop()? {
            blocks.extend(fragment.into_vec()?);
        }
        Ok(blocks)
    }

    /// Joins fragments end to end where they do not overlap, into few sequences.
    pub fn chain(mut self) -> Result<Vec<LeafList>> {
        let fragments = self.lists.take(self.lists.len())?;
        if fragments.len() <= 1 {
            return Ok(fragments);
        }
        let with_ends = |fragment: LeafList| {
            let (first, last) = match fragment.in_memory() {
                blocks if fragment.spilled_len() == 0 => {
                    (blocks[0].first.clone(), blocks[blocks.len() - 1].last.clone())
                }
                _ => {
                    let mut reader = fragment.reader();
                    let first = reader.describe(0, |words| Row::from(LeafWords(words).first()))?;
                    (first, reader.describe(fragment.len() - 1, |words| Row::from(LeafWords(words).last()))?)
                }
            };
            Ok((first, last, fragment))
        };
        let mut fragments = fragments.into_iter().map(with_ends).collect::<Result<Vec<_>>>()?;
        fragments.sort_by(|one, other| one.0.cmp(&other.0));
        let mut chains: Vec<(Row, LeafList)> = Vec::new();
        for (first, last, fragment) in fragments {
            let start = cut_at(first, self.merge);
            // Fragments that overlap this many others are random, and searching on would be quadratic.
            match chains.iter_mut().take(64).find(|(end, _)| *end < start) {
                Some((end, chain)) => {
                    *end = last;
                    chain.append(fragment)?;
                }
                None => chains.push((last, fragment)),
            }
        }
        Ok(chains.into_iter().map(|(_, chain)| chain).collect())
    }
}

/// The cut at or just before a row.
pub fn cut_at(mut row: Row, merge: Merge) -> Row {
    let arity = row.len();
    row[arity - 1] &= !63;
    row[merge.key_len(arity)..].fill(0);
    row
}

/// Whether a block may follow another in one sequence.
fn joins(merge: Merge) -> impl Fn(&LeafRef, &LeafRef) -> bool {
    move |one, next| one.last < cut_at(next.first.clone(), merge)
}
