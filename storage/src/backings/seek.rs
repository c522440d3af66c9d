//! The cursor of the keyed backings, over the layers of one version, newest first.

use draupnir_cursors::{Batch, Columns, Consumer, Cursor, Merge, Morsel, Probes, Result, Set, SetConsumer, Word};
use smallvec::SmallVec;

use super::filler::{Filler, blocks_of};
use super::locate::{Hit, Part, Search};
use super::membership::Shortcuts;
use super::range;
use crate::Workspace;

pub struct Seeker<'a> {
    pub parts: SmallVec<[Part<'a>; 1]>,
    pub(super) workspace: &'a Workspace,
    arity: usize,
    merge: Merge,
    pub(super) shortcuts: Shortcuts,
}

impl<'a> Seeker<'a> {
    pub fn new(workspace: &'a Workspace, arity: usize, merge: Merge) -> Self {
        Self { parts: SmallVec::new(), workspace, arity, merge, shortcuts: Shortcuts::default() }
    }

    #[inline]
    pub(super) fn find(&mut self, probes: &Probes, any: bool, take: impl FnMut(&[Hit]) -> Result<()>) -> Result<()> {
        Search::new(probes, self.arity, self.merge != Merge::Distinct, any).run(&mut self.parts, take)
    }

    pub(super) fn sets_of(&mut self, key: &[Word], mut take: impl FnMut(Set) -> Result<()>) -> Result<()> {
        let keys: Columns = key.chunks(1).collect();
        let lend = |hits: &[Hit]| hits.iter().try_for_each(|hit| hit.block.try_pieces(hit.groups(), &mut take));
        self.find(&Probes::new(&keys, 1), false, lend)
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
        if (probes.lower.is_some() || probes.upper.is_some() || probes.end.is_some()) && key_len < depth && !folded_next
        {
            range::seek(&mut self.parts, probes, &mut filler)?;
        } else {
            self.find(probes, key_len == depth, |hits| filler.hits(hits))?;
        }
        filler.flush()
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        if let ([values], 1, Merge::Distinct) = (probes.keys, self.arity, self.merge)
            && probes.len >= 64
            && (self.test_members(&values[..probes.len], found)? || self.test_filtered(&values[..probes.len], found)?)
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
