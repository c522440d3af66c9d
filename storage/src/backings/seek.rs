//! The cursor of the keyed backings, over the layers of one version, newest first.

use std::ops::Range;
use std::sync::Arc;

use draupnir_cursors::{Batch, Columns, Consumer, Cursor, Merge, Morsel, Probes, Result, Set, SetConsumer, Word};
use smallvec::SmallVec;

use super::filler::{Filler, Hit, blocks_of};
use crate::Workspace;
use crate::block::{Block, Pinned, Row};
use crate::collect::Marker;
use crate::run::Run;

/// How many probes are looked up before any is unpacked, so that their cache misses overlap.
const HITS: usize = 128;

/// One layer, as a cursor holds it.
pub enum Part<'a> {
    Head(Block<'a>),
    Resident(&'a Run, Arc<[Pinned]>),
    /// Only the block that was read last is pinned.
    Paged(&'a Run, Option<(usize, Pinned)>),
}

impl Part<'_> {
    fn blocks(&self) -> usize {
        match self {
            Self::Head(_) => 1,
            Self::Resident(run, _) | Self::Paged(run, _) => run.blocks.len(),
        }
    }

    #[inline]
    fn block(&mut self, index: usize) -> Result<&Block<'_>> {
        Ok(match self {
            Self::Head(block) => block,
            Self::Resident(_, blocks) => blocks[index].block(),
            Self::Paged(run, held) => {
                held.take_if(|(held, _)| *held != index);
                match held {
                    Some((_, pinned)) => pinned.block(),
                    None => held.insert((index, run.blocks[index].pin()?)).1.block(),
                }
            }
        })
    }

    /// Visits the blocks that may hold rows from `low` to `high`.
    #[inline]
    fn between(&mut self, low: &[Word], high: &[Word], mut visit: impl FnMut(&Block) -> Result<()>) -> Result<()> {
        match self {
            Self::Head(block) => visit(block),
            &mut (Self::Resident(run, _) | Self::Paged(run, _)) => {
                run.blocks_between(low, high).try_for_each(|index| visit(self.block(index)?))
            }
        }
    }
}

/// The set of the key that [`Cursor::intersect`] was last asked about.
struct Hot {
    key: Row,
    /// The values that were looked up in it, less those that marking it would cost.
    credit: isize,
    marker: Marker,
    marked: bool,
}

pub struct Seeker<'a> {
    pub parts: SmallVec<[Part<'a>; 1]>,
    workspace: &'a Workspace,
    arity: usize,
    merge: Merge,
    hot: Option<Box<Hot>>,
}

impl<'a> Seeker<'a> {
    pub fn new(workspace: &'a Workspace, arity: usize, merge: Merge) -> Self {
        Self { parts: SmallVec::new(), workspace, arity, merge, hot: None }
    }

    /// Visits the groups that start with `key`. It stops after a layer for which `visit` said so.
    #[inline]
    fn find(&mut self, key: &[Word], mut visit: impl FnMut(&Block, Range<usize>) -> Result<bool>) -> Result<()> {
        // A folded key is in force in the newest layer that has it.
        let newest_only = self.merge != Merge::Distinct && key.len() + 1 >= self.arity;
        let key = if newest_only { &key[..self.arity - 1] } else { key };
        let mut done = false;
        for part in &mut self.parts {
            part.between(key, key, |block| {
                let groups = block.find(key);
                done |= !groups.is_empty() && (visit(block, groups)? || newest_only);
                Ok(())
            })?;
            if done {
                break;
            }
        }
        Ok(())
    }

    /// The fast path of seeks by one column in memory, if these probes can take it.
    #[inline]
    fn find_leads(&self, probes: &Probes, mut take: impl FnMut(&[Hit]) -> Result<()>) -> Option<Result<()>> {
        let layered_fold = self.merge != Merge::Distinct && self.parts.len() > 1;
        let &[leads] = probes.keys else { return None };
        let unfit = |part: &Part| matches!(part, Part::Paged(..));
        if self.arity == 1 || layered_fold || self.parts.iter().any(unfit) {
            return None;
        }
        let mut hits = SmallVec::<[Hit; 2 * HITS]>::new();
        for (probe, &lead) in leads[..probes.len].iter().enumerate() {
            let mut note = |block, groups: Range<usize>| {
                if !groups.is_empty() {
                    hits.push(Hit { block, probe: probe as u32, start: groups.start as u16, end: groups.end as u16 });
                }
            };
            for part in &self.parts {
                match part {
                    Part::Resident(run, blocks) => {
                        let Some(mut index) = run.block_of_lead(lead) else { continue };
                        loop {
                            note(blocks[index].block(), blocks[index].block().find_lead(lead));
                            if !run.continues(index, lead) {
                                break;
                            }
                            index += 1;
                        }
                    }
                    Part::Head(block) => note(block, block.find_lead(lead)),
                    Part::Paged(..) => {}
                }
            }
            if hits.len() >= HITS {
                if let Err(error) = take(&hits) {
                    return Some(Err(error));
                }
                hits.clear();
            }
        }
        Some(take(&hits))
    }

    fn seek_to_range(&mut self, probes: &Probes, filler: &mut Filler) -> Result<()> {
        let (key_len, mut low, mut high) = (probes.keys.len(), Row::new(), Row::new());
        for probe in 0..probes.len {
            let least = probes.lower.map_or(0, |lower| lower[probe]);
            let greatest = probes.upper.map_or(Word::MAX, |upper| upper[probe]);
            if least > greatest {
                continue;
            }
            gather(&mut low, probes, probe);
            high.clone_from(&low);
            low.push(least);
            high.push(greatest);
            let mut visit = |block: &Block| {
                let mut groups = block.find(&low[..key_len]);
                let Some(column) = block.keys.get(key_len) else {
                    return groups.try_for_each(|group| {
                        let set = block.set(group);
                        let inside = set.index_from(least / 64)..set.index_from(greatest / 64 + 1);
                        filler.set(block, group, set.slice(inside), probe)
                    });
                };
                let start = column.partition_point(groups.clone(), |word| word < least);
                filler.groups(block, start..column.gallop(start..groups.end, |word| word <= greatest), probe)
            };
            self.parts.iter_mut().try_for_each(|part| part.between(&low, &high, &mut visit))?;
        }
        Ok(())
    }
}

#[inline]
fn gather(key: &mut Row, probes: &Probes, probe: usize) {
    key.resize(probes.keys.len(), 0);
    key.iter_mut().zip(probes.keys).for_each(|(word, column)| *word = column[probe]);
}

/// Whether one of `groups`, which were found by `key`, holds the whole of it.
#[inline]
fn holds(block: &Block, groups: Range<usize>, key: &[Word], arity: usize) -> bool {
    key.len() < arity || block.pieces(groups).any(|set| set.contains(key[arity - 1]))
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
        let unpack = |hits: &[Hit]| match (depth, arity) {
            (2, 2) => filler.tails(hits),
            _ => hits.iter().try_for_each(|hit| filler.groups(hit.block, hit.groups(), hit.probe as usize)),
        };
        if (probes.lower.is_some() || probes.upper.is_some()) && key_len < depth && !folded_next {
            self.seek_to_range(probes, &mut filler)?;
        } else if let Some(result) = self.find_leads(probes, unpack) {
            result?;
        } else {
            let mut key = Row::new();
            for probe in 0..probes.len {
                gather(&mut key, probes, probe);
                self.find(&key, |block, groups| {
                    if key_len < depth {
                        filler.groups(block, groups, probe)?;
                    } else if holds(block, groups, &key, arity) {
                        filler.probe(probe)?;
                    }
                    Ok(false)
                })?;
            }
        }
        filler.flush()
    }

    fn contains(&mut self, probes: &Probes, found: &mut [bool]) -> Result<()> {
        found.fill(false);
        let note = |hits: &[Hit]| {
            hits.iter().for_each(|hit| found[hit.probe as usize] = true);
            Ok(())
        };
        if let Some(result) = self.find_leads(probes, note) {
            return result;
        }
        let (mut key, arity) = (Row::new(), self.arity);
        for (probe, found) in found[..probes.len].iter_mut().enumerate() {
            gather(&mut key, probes, probe);
            self.find(&key, |block, groups| {
                *found |= holds(block, groups, &key, arity);
                Ok(*found)
            })?;
        }
        Ok(())
    }

    fn sets(&mut self, probes: &Probes, consume: &mut SetConsumer) -> Result<()> {
        let mut lend =
            |probe: usize, block: &Block, groups| block.pieces(groups).try_for_each(|set| consume(probe, set));
        let lend_all = |hits: &[Hit]| hits.iter().try_for_each(|hit| lend(hit.probe as usize, hit.block, hit.groups()));
        if let Some(result) = self.find_leads(probes, lend_all) {
            return result;
        }
        let mut key = Row::new();
        for probe in 0..probes.len {
            gather(&mut key, probes, probe);
            self.find(&key, |block, groups| lend(probe, block, groups).map(|()| false))?;
        }
        Ok(())
    }

    /// A key that is asked about again and again has its set marked, after which each value costs one look.
    fn intersect(&mut self, key: &[Word], values: &[Word], found: &mut [bool]) -> Result<()> {
        let mut hot = self.hot.take().unwrap_or_else(|| {
            let marker = Marker::new(self.workspace.budget(), self.workspace.marker_bytes() / 2);
            Box::new(Hot { key: key.into(), credit: 0, marker, marked: false })
        });
        if !hot.key.iter().eq(key) {
            if std::mem::take(&mut hot.marked) {
                hot.marker.drain(|_| Ok(()))?;
            }
            (hot.key, hot.credit) = (key.into(), 0);
        }
        let keys: Columns = key.chunks(1).collect();
        let probes = Probes::new(&keys, 1);
        if !hot.marked && hot.credit > 0 {
            hot.marked = true;
            self.sets(&probes, &mut |_, set| if hot.marker.has_strays() { Ok(()) } else { hot.marker.unite(set) })?;
        }
        if hot.marked && !hot.marker.has_strays() {
            values.iter().zip(found).for_each(|(&value, found)| *found = hot.marker.has_bit(value));
        } else {
            let mut entries = 0;
            found.fill(false);
            self.sets(&probes, &mut |_, set: Set| {
                entries += set.entries();
                set.mark_members(values, found);
                Ok(())
            })?;
            // A search costs about as much as marking eight entries.
            hot.credit += 8 * values.len() as isize - if hot.credit == 0 { entries as isize } else { 0 };
        }
        self.hot = Some(hot);
        Ok(())
    }
}
