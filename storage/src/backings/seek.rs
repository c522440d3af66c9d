//! The cursor of the keyed backings, over the layers of one version, newest first.

use std::sync::Arc;

use draupnir_cursors::{
    Batch, Columns, Consumer, Cursor, Error, Merge, Morsel, Probes, Result, Set, SetConsumer, Word,
};
use smallvec::SmallVec;

use super::filler::{Filler, blocks_of};
use super::locate::{Hit, Part, Search};
use super::range;
use crate::Workspace;
use crate::block::Row;
use crate::collect::Marker;
use crate::run::Members;

/// A search in a set costs about as much as marking this many of its entries.
const SEARCH_COST: isize = 8;

/// The set of the key that values were last tested against.
struct Hot {
    key: Row,
    /// What the searches in it have cost, less what marking it would. It is unknown before the first.
    credit: Option<isize>,
    marker: Marker,
    marked: bool,
}

pub struct Seeker<'a> {
    pub parts: SmallVec<[Part<'a>; 1]>,
    workspace: &'a Workspace,
    arity: usize,
    merge: Merge,
    hot: Option<Box<Hot>>,
    /// For a lone column: the values that were tested against it, and its bitmap once they have paid for that.
    tested: u64,
    members: Option<Arc<Members>>,
}

impl<'a> Seeker<'a> {
    pub fn new(workspace: &'a Workspace, arity: usize, merge: Merge) -> Self {
        Self { parts: SmallVec::new(), workspace, arity, merge, hot: None, tested: 0, members: None }
    }

    #[inline]
    fn find(&mut self, probes: &Probes, any: bool, take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        Search::new(probes, self.arity, self.merge != Merge::Distinct, any).run(&mut self.parts, take)
    }

    fn sets_of(&mut self, key: &[Word], mut take: impl FnMut(Set) -> Result<()>) -> Result<()> {
        let keys: Columns = key.chunks(1).collect();
        let lend = |hits: &[Hit]| hits.iter().try_for_each(|hit| hit.block.try_pieces(hit.groups(), &mut take));
        self.find(&Probes::new(&keys, 1), false, lend)
    }

    /// Tests values against the set of `key` in a marker, if that key is asked about often enough to pay for marking it.
    fn test_marked(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<bool> {
        let mut hot = self.hot.take().unwrap_or_else(|| {
            let marker = Marker::new(self.workspace.budget(), self.workspace.marker_bytes() / 2);
            Box::new(Hot { key: key.into(), credit: None, marker, marked: false })
        });
        if !hot.key.iter().eq(key) {
            if std::mem::take(&mut hot.marked) {
                hot.marker.clear();
            }
            (hot.key, hot.credit) = (key.into(), None);
        }
        if !hot.marked {
            let saved = SEARCH_COST * values.len() as isize;
            let credit = match hot.credit {
                // Most keys are asked about once, so a few values do not even pay for finding the size of the set.
                None if values.len() < 8 => 0,
                None | Some(0) => saved - self.entries_of(key)? - 1,
                Some(credit) => credit + saved,
            };
            hot.credit = Some(credit);
            if credit > 0 {
                hot.marked = true;
                match self.sets_of(key, |set| hot.marker.unite_in_bitmap(set)) {
                    // The set is too wide for a marker, or memory is short.
                    Err(Error::Stopped | Error::Budget { .. }) => {
                        hot.marker.clear();
                        (hot.marked, hot.credit) = (false, Some(isize::MIN));
                    }
                    outcome => outcome?,
                }
            }
        }
        if hot.marked {
            hot.marker.test_bits(values, found);
        }
        Ok(self.hot.insert(hot).marked)
    }

    /// Tests values against a lone column in a bitmap, if that pays.
    fn test_members(&mut self, values: &[Word], found: &mut [bool]) -> Result<bool> {
        let [Part::Resident(run, blocks)] = &self.parts[..] else { return self.test_marked(&[], values, found) };
        self.tested += values.len() as u64;
        let pays = || SEARCH_COST as u64 * self.tested > run.cells() / 4 + run.bytes as u64 / 3;
        if self.members.is_none() && run.cells() <= self.workspace.most_member_cells() && pays() {
            self.members = Some(run.members(blocks)?);
        }
        Ok(self.members.as_ref().inspect(|members| members.test(values, found)).is_some())
    }

    fn entries_of(&mut self, key: &[Word]) -> Result<isize> {
        let mut entries = 0;
        for part in &mut self.parts {
            entries += match part {
                // A lone column is all one set, and its size is known without reading it.
                Part::Resident(run, _) | Part::Paged(run, _) if key.is_empty() => run.bytes / 3,
                _ => part.between(key, key).try_fold(0, |sum, index| {
                    let block = part.block(index)?;
                    Ok::<_, Error>(sum + block.entries_of(block.find(key)))
                })?,
            };
        }
        Ok(entries as isize)
    }
}

impl Cursor for Seeker<'_> {
    fn scan(&mut self, morsel: Morsel, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let mut filler = Filler::new(batch, consume, 0..depth);
        let (mut parts, mut before) = (&mut self.parts[..], 0);
        for (index, share) in blocks_of(morsel, parts.iter().map(Part::blocks).sum()) {
            while index - before >= parts[0].blocks() {
                before += parts[0].blocks();
                parts = &mut parts[1..];
            }
            filler.part(parts[0].block(index - before)?, share, true)?;
        }
        filler.flush()
    }

    fn seek_to_key(&mut self, probes: &Probes, depth: usize, batch: &mut Batch, consume: &mut Consumer) -> Result<()> {
        let (key_len, arity) = (probes.keys.len(), self.arity);
        let mut filler = Filler::new(batch, consume, key_len..depth);
        let folded_next = self.merge != Merge::Distinct && key_len + 1 == arity;
        if (probes.lower.is_some() || probes.upper.is_some()) && key_len < depth && !folded_next {
            range::seek(&mut self.parts, probes, &mut filler)?;
        } else {
            self.find(probes, key_len == depth, |hits| filler.hits(hits))?;
        }
        filler.flush()
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        if let ([values], 1, Merge::Distinct) = (probes.keys, self.arity, self.merge)
            && probes.len >= 64
            && self.test_members(&values[..probes.len], found)?
        {
            return Ok(());
        }
        if probes.keys.is_empty() {
            found.fill(!self.parts.is_empty());
            return Ok(());
        }
        found.fill(false);
        self.find(probes, true, |hits| {
            hits.iter().for_each(|hit| found[hit.probe as usize] = true);
            Ok(())
        })
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let whole_key = probes.keys.len() + 1 >= self.arity;
        if whole_key && self.merge == Merge::Distinct && probes.lower.is_some() {
            return range::sets(&mut self.parts, probes, consume);
        }
        let mut lend = |hit: &Hit| match whole_key {
            true => hit.block.try_pieces(hit.groups(), |set| consume(hit.probe as usize, set)),
            false => hit.groups().try_for_each(|group| consume(hit.probe as usize, hit.block.set(group))),
        };
        self.find(probes, false, |hits| hits.iter().try_for_each(&mut lend))
    }

    fn weigh(&mut self, probes: &Probes, sizes: &mut [usize]) -> Result<()> {
        sizes.fill(0);
        self.find(probes, false, |hits| {
            hits.iter().for_each(|hit| sizes[hit.probe as usize] += hit.block.weight_of(hit.groups()));
            Ok(())
        })
    }

    fn intersect(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<()> {
        if self.test_marked(key, values, found)? {
            return Ok(());
        }
        found.fill(false);
        self.sets_of(key, |set| {
            set.mark_members(values, found);
            Ok(())
        })
    }
}
